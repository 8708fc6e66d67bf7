package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

const (
	// A chain ends at either of these, which bound its memory.
	mostLinks, mostChainEntries = 100, 20_000
	// clearingLimit is the real time in which what one link has made must be gone for the next.
	clearingLimit = 10 * time.Second
)

// errSpoiled says that a run cannot be taken up by the next job.
var errSpoiled = errors.New("what an earlier run left could not be undone")

// A Link lets a job take up a run that an earlier one left going, with its controllers and perhaps its objects, and
// leave it to the next. That is several times cheaper, but what the controllers remember comes along.
type Link struct {
	// Steps are the scenario's, with its variables standing.
	Steps []scenario.Step
	// Marks are the scenario's. With only the first, all of its steps are taken.
	Marks []scenario.Mark
}

// A chain is a run that serves one job after another.
type chain struct {
	*run
	links int
	// judged is the length of the log at the end of the last link.
	judged int
	// start is the moment before any step, and moments those at which the run has been at rest.
	start   *moment
	moments map[scenario.Mark]*moment
	// present has the marks of the moments that the world is as it was at. Of those, last is the one that it is really at.
	present sets.Set[scenario.Mark]
	last    *moment
	// taken has the steps that were really taken since the world was last empty.
	taken []scenario.Step
}

// A moment is a history up to a step.
type moment struct {
	mark    scenario.Mark
	steps   int
	history *history.History
	state   state.Fingerprint
}

// mayLink reports whether a job's run may be one of a chain. Some steps cannot be undone.
func (p *Pool) mayLink(job Job) bool {
	s := job.Source.Sample
	lasts := slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		bringsClass := step.Apply != nil && slices.ContainsFunc(step.Apply.Unstructured(), cluster.ReplacesDefaultClass)
		return bringsClass || step.Fake != nil || step.Switches() || step.Chaos != nil
	})
	return job.Link != nil && !lasts && p.Backend.Real == nil && p.Backend.OnFailure == nil && !hasExternal(s.Config) && !readsLeases(s, s.Kinds)
}

// suits reports whether a job could take the chain up. A nil chain suits none.
func (c *chain) suits(job Job) bool {
	if c == nil || job.Link == nil {
		return false
	}
	mine, theirs := c.job.Source, job.Source
	return job.Link.Marks[0] == c.start.mark && mine.Sample.Config.Pos.File == theirs.Sample.Config.Pos.File && mine.Timing() == theirs.Timing()
}

// readiness is the greater the less a job has to do, or to undo. The chain may be nil.
func (c *chain) readiness(job Job) int {
	switch {
	case c == nil:
		return 0
	case !c.suits(job):
		return -1
	}
	return 1 + cmp.Or(c.furthest(job), c.start).steps
}

// furthest returns the latest moment of a job's that the world is at, or nil.
func (c *chain) furthest(job Job) *moment {
	for _, mark := range slices.Backward(job.Link.Marks) {
		if c.present.Has(mark) {
			return c.moments[mark]
		}
	}
	return nil
}

// begin makes the first link, which may be the only one.
func (c *chain) begin(ctx context.Context) *finished.Run {
	result := c.run.perform(ctx, c.setUp)
	if c.job.Link != nil {
		c.note(result, 0)
	}
	return result
}

// perform makes the next link.
func (c *chain) perform(ctx context.Context, job Job) *finished.Run {
	from, arrived := cmp.Or(c.furthest(job), c.start), false
	c.job = job
	result := c.run.perform(ctx, func(ctx context.Context) error {
		if err := c.goBack(ctx, from); err != nil {
			return err
		}
		err := c.bind()
		c.steps.TakeNext(c.scenario, job.Evidence, from.steps)
		arrived = err == nil
		return err
	})
	if arrived {
		c.note(result, from.steps)
	}
	result.Resumed, result.Taken = true, slices.Clone(c.taken)
	return result
}

func (c *chain) goBack(ctx context.Context, to *moment) error {
	if to == c.last {
		return nil
	}
	err := c.undo(ctx)
	if err == nil && to == c.start {
		err = c.clear(ctx)
	}
	entries, _ := c.log.Since(c.judged)
	if slices.ContainsFunc(entries, func(e history.Entry) bool { return e.Process != nil && e.Process.State == history.Panicked }) {
		return fmt.Errorf("the controller panicked, or %w", controller.ErrExited) // which must be judged, and not rewound
	}
	if err != nil {
		return errSpoiled
	}
	if to == c.start {
		c.taken = nil
	}
	c.log.Rewind(to.history)
	return nil
}

// undo ends what the last link left on.
func (c *chain) undo(ctx context.Context) error {
	c.node.faults.Close()
	c.node.setting.Store(c.scenario.Kubelet)
	return c.steps.Finish(ctx)
}

// clear empties the world. The user's own objects go first and as a user would delete them, so that the controller lets go of them.
func (c *chain) clear(ctx context.Context) error {
	c.node.brisk.Store(true)
	limited, cancel := context.WithTimeout(ctx, clearingLimit)
	defer cancel()
	err := c.removeAll(limited, c.scenario)
	c.fleet.reached() // by no job
	h := c.log.History(history.Quiet)
	if err != nil || !sameObjects(c.start.history, h) || c.fingerprint(h) != c.start.state {
		return errSpoiled
	}
	return nil
}

func (c *chain) removeAll(ctx context.Context, before *scenario.Scenario) error {
	for _, o := range slices.Backward(scenario.ObjectsAfter(c.taken, before.Kinds)) {
		if scenario.IsCustom(o.Unstructured) {
			deletion := &scenario.Delete{Ref: scenario.RefTo(o.Unstructured, before.Kinds)}
			c.taken = append(c.taken, scenario.Step{Delete: deletion}, scenario.Step{Settle: &scenario.Settle{}})
		}
	}
	for _, o := range slices.Backward(scenario.ObjectsAfter(before.Steps, before.Kinds)) {
		if !scenario.IsCustom(o.Unstructured) {
			continue
		}
		if err := c.remove(ctx, o.Unstructured); err != nil {
			return err
		}
	}
	keep := uidsIn(c.start.history)
	err := c.worker.recorder.Clear(ctx, func(o *unstructured.Unstructured) bool {
		routine := (&history.Revision{Object: o}).Chatter() || history.IsRootCA(o)
		ownNamespace := slices.Contains([]string{c.log.Namespace(), metav1.NamespaceDefault}, o.GetNamespace())
		return !keep.Has(o.GetUID()) && (!routine || !ownNamespace)
	})
	if err == nil && !c.wait.Quiet(ctx, wait.Settled, c.log.Now()+clearingLimit) {
		return errSpoiled
	}
	return err
}

// remove deletes one of the user's objects, and waits until it has gone.
func (c *chain) remove(ctx context.Context, o *unstructured.Unstructured) error {
	kind, _ := c.log.Kinds().ForObject(o)
	namespace := cmp.Or(o.GetNamespace(), c.log.Namespace())
	if !kind.Namespaced {
		namespace = ""
	}
	isGone := func() (gone bool) {
		c.log.View(func(world *history.State) { gone = world.Find(kind, namespace, o.GetName()) == nil })
		return gone
	}
	if isGone() {
		return nil
	}
	user, err := dynamic.NewForConfig(c.stage.API.As(history.User))
	if err == nil {
		err = kind.Client(user, namespace).Delete(ctx, o.GetName(), metav1.DeleteOptions{})
	}
	if err := client.IgnoreNotFound(err); err != nil {
		return err
	}
	if gone, _ := c.wait.Until(ctx, c.wait.Deadline(c.log.Now(), 0), isGone); !gone {
		return errSpoiled
	}
	return nil
}

// uidsIn has those of the objects at the end of a history that are not going.
func uidsIn(h *history.History) sets.Set[types.UID] {
	uids := sets.New[types.UID]()
	for _, o := range h.Final().All() {
		if o.GetDeletionTimestamp() == nil && !history.Is(o, "Event") {
			uids.Insert(o.GetUID())
		}
	}
	return uids
}

func sameObjects(a, b *history.History) bool { return uidsIn(a).Equal(uidsIn(b)) }

func (c *chain) fingerprint(h *history.History) state.Fingerprint {
	return c.job.Evidence.Noise.Fingerprint(h)
}

// note learns from a link which moments the next could begin at. from is the first step that it took.
func (c *chain) note(result *finished.Run, from int) {
	h, link := result.History, c.job.Link
	taken, failure := h.Failure()
	c.links++
	c.taken = append(c.taken, link.Steps[from:max(from, min(taken, len(link.Steps)))]...)
	c.judged = c.log.Len()
	if !c.goesOn(result) {
		return
	}
	momentAt := func(steps int) *moment {
		part := h.Until(h.Start(steps))
		return &moment{mark: link.Marks[steps], steps: steps, history: part, state: c.fingerprint(part)}
	}
	if c.start == nil {
		c.start = momentAt(0)
		c.moments = map[scenario.Mark]*moment{}
	}
	// What is still on at a moment, such as a fault, could not be brought back.
	undisturbed := true
	for i, step := range link.Steps[:min(taken, len(link.Marks)-1)] {
		undisturbed = undisturbed && (!step.Acts() || step.Writes() || step.Advance > 0)
		if undisturbed && step.Settle != nil && i >= from {
			c.moments[link.Marks[i+1]] = momentAt(i + 1)
		}
	}
	if c.last != nil && c.moments[c.last.mark] == c.last {
		delete(c.moments, c.last.mark)
	}
	c.last, c.present = nil, sets.New[scenario.Mark]()
	now := c.fingerprint(h)
	for mark, m := range c.moments {
		if m.state == now {
			c.present.Insert(mark)
		}
	}
	if end := link.Marks[len(link.Marks)-1]; failure == nil && taken == len(link.Marks)-1 && !undisturbed {
		c.last = &moment{mark: end, steps: taken}
		c.moments[end] = c.last
		c.present.Insert(end)
	}
}

// goesOn reports whether the run is fit for another link.
func (c *chain) goesOn(result *finished.Run) bool {
	sound := result.Err == nil && result.Skip == "" && len(result.Violations) == 0 && result.History.Ending != history.Restless
	return sound && c.life.Err() == nil && c.links < mostLinks && c.log.Len() < mostChainEntries
}
