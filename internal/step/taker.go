package step

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A World is what steps act on.
type World struct {
	Scenario *scenario.Scenario
	Log      *history.Log
	Wait     *wait.Waiter
	Faults   *fault.Engine

	Controllers  Controllers
	SetPace      func(*scenario.Kubelet)
	ChangeFake   func(*scenario.FakeChange) error
	PauseManager func(paused bool)
	LoseNode     func(ctx context.Context, name string, lost bool) error

	// As reaches the API server as an actor, whose writes are recorded.
	As func(history.Actor) *rest.Config
	// FollowCRD returns once the kind that a new CRD defines is served and recorded.
	FollowCRD func(context.Context, *unstructured.Unstructured) error
	// Real reaches a cluster with nodes of its own, if the run is on one, and ChaosMesh is set if that has it.
	Real      *rest.Config
	ChaosMesh bool

	// Seed picks an experiment's pods. Patient and Evidence are those of runner.Job.
	Seed     uint64
	Patient  bool
	Evidence oracle.Evidence
	// Abort ends the run, from any goroutine.
	Abort func(error)
}

// Controllers are the processes under test.
type Controllers interface {
	Control(*scenario.Control) error
	Upgrade(context.Context, *scenario.Upgrade) error
	// Release puts in the manifests and the controllers of a config.
	Release(context.Context, *scenario.Config) error
	// Mutates reports whether they have a webhook that may change what is written.
	Mutates() bool
	// AnyStopped reports whether a step is keeping one down.
	AnyStopped() bool
	// ThroughWebhooks makes a write of the user's once the webhooks that it may call are up. It returns the name of a controller whose are not.
	ThroughWebhooks(ctx context.Context, kind kinds.Kind, deletes bool, write func() error) (down string, err error)
}

// A Taker takes the steps of one run.
type Taker struct {
	World
	cursor *cursor
	user   *user
	chaos  *chaos
	nodes  *nodes
	// index is that of the present step, and first that of the first to take.
	index, first  int
	managerPaused bool
	// cutShort is set once the controller has made a wait pointless.
	cutShort bool
}

// NewTaker prepares the steps.
func NewTaker(world World) (*Taker, error) {
	t := &Taker{World: world}
	client, err := dynamic.NewForConfig(world.As(history.Injected))
	if err != nil {
		return nil, err
	}
	t.cursor = newCursor(world.Log, versionsIn(client))
	t.chaos = &chaos{log: t.Log, wait: t.Wait, faults: t.Faults, client: client, mesh: t.ChaosMesh, seed: t.Seed, abort: t.Abort,
		due: map[string]time.Duration{}, handedOver: map[string]func() error{}}
	t.nodes = &nodes{client: client, log: t.Log, wait: t.Wait, lose: t.LoseNode, cordoned: sets.New[string](), lost: sets.New[string]()}
	t.user, err = newUser(world.As(history.User), t.cursor, t.Controllers, t.FollowCRD)
	return t, err
}

// TakeNext prepares the steps of another scenario, of which those before first count as taken.
func (t *Taker) TakeNext(s *scenario.Scenario, evidence oracle.Evidence, first int) {
	t.Scenario, t.Evidence, t.first = s, evidence, first
	t.cutShort, t.user.notes = false, nil
}

// Take stops at the first step that fails. It reports whether the run is still to be brought to its end.
func (t *Taker) Take(ctx context.Context) (goOn bool, err error) {
	t.cursor.skip()
	steps := t.Scenario.Steps
	for t.index = t.first; t.index < len(steps); t.index++ {
		step := &steps[t.index]
		entry := history.Step{Where: step.Pos.String(), Text: step.String()}
		t.Log.Add(history.Entry{Step: &history.Step{Where: entry.Where, Text: entry.Text, Acts: step.Acts()}})
		err := table[step.Key()](ctx, t, step)
		if ctx.Err() != nil {
			return false, ctx.Err()
		}
		if t.interrupted(entry) {
			return true, nil
		}
		abandons := func() bool {
			return slices.ContainsFunc(steps[t.index:], func(s scenario.Step) bool { return s.Writes() || s.Fake != nil || s.Switches() })
		}
		switch err := err.(type) { //nolint:errorlint // steps return these bare
		case nil:
			// An assertion sees every state since the write or the assertion before it.
			if step.Assert == nil && !step.Writes() {
				t.cursor.skip()
			}
			continue
		case broken:
			entry.Broken, goOn = string(err), true
		case differs:
			entry.Differs, goOn = string(err), true
		case declined:
			entry.Declined, entry.Abandons = string(err), true
			// The run ends here. If a webhook refused by panicking, only its log will tell, and that may not have been read yet.
			t.Wait.Quiet(ctx, wait.Reacted, t.Wait.Now()+wait.PacedLimit)
		case restless:
			entry.Unmet, entry.Abandons, goOn = string(err), abandons(), true
		case unmet:
			entry.Unmet, entry.Abandons, goOn = string(err), abandons(), !abandons()
		default:
			return false, err
		}
		t.Log.Add(history.Entry{Step: &entry})
		return goOn, nil
	}
	return true, nil
}

// interrupted records it if the last wait was cut short. The run still comes to its end, which shows whether the controller ever stops.
func (t *Taker) interrupted(step history.Step) bool {
	what := t.Wait.Interruption()
	if what == "" {
		return false
	}
	t.cutShort = true
	step.Unmet = "the wait was cut short: " + what
	step.Abandons = true
	t.Log.Add(history.Entry{Step: &step})
	return true
}

// Finish puts right everything that the steps left wrong, permanent faults aside.
func (t *Taker) Finish(ctx context.Context) error {
	// The controller may not yet have come to what the last step set in motion.
	if t.Faults.Pending() && !t.cutShort {
		t.Wait.Quiet(ctx, wait.Settled, t.Wait.Deadline(t.Wait.Now(), 0)().At)
	}
	if !t.cutShort {
		t.Wait.Pass(ctx, max(t.Faults.RunsOut(), t.chaos.runsOut()))
		t.interrupted(history.Step{Where: t.Scenario.Pos.String()})
	}
	t.Faults.HealTransient()
	for _, e := range t.Scenario.Experiments() {
		if err := t.chaos.heal(e.Name()); err != nil {
			return err
		}
	}
	if len(t.nodes.cordoned)+len(t.nodes.lost) > 0 {
		t.Log.Add(history.Entry{Step: &history.Step{Where: t.Scenario.Pos.String(), Text: "bring back the nodes", Acts: true}})
		if err := t.RestoreNodes(ctx); err != nil {
			return err
		}
	}
	if !t.managerPaused && !t.Controllers.AnyStopped() {
		return nil
	}
	// As a step, so that the deadline starts from here.
	t.Log.Add(history.Entry{Step: &history.Step{Where: t.Scenario.Pos.String(), Text: "start what was left stopped", Acts: true}})
	t.pauseManager(false)
	return t.Controllers.Control(&scenario.Control{Do: scenario.Start})
}

// Notes are what the user should know of their own writes.
func (t *Taker) Notes() []string { return t.user.notes }

func (t *Taker) unsettled(h *history.History) string {
	return t.Evidence.Unsettled(h, t.Scenario, t.index)
}

func (t *Taker) pauseManager(paused bool) {
	t.managerPaused = paused
	t.PauseManager(paused)
}
