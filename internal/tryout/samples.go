package tryout

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// An outcome is what came of creating one sample.
type outcome struct {
	scaffold.Subject
	run *finished.Run
	// obstacle is "" if it became healthy. lacking is set if the obstacle lies in the set-up.
	obstacle string
	lacking  bool
	// written has the resources that the controller wrote to once the sample was there.
	written sets.Set[string]
}

// runAll tries the first sample alone, as what keeps a controller from starting would fail them all. It mends the plan as it goes.
func (b *bench) runAll(ctx context.Context, c *Choice, subjects []scaffold.Subject) []outcome {
	first := b.runMending(ctx, c, subjects[0])
	if ctx.Err() != nil {
		return nil
	}
	stub, err := b.load(c.Plan)
	if err != nil || !first.began() {
		return []outcome{first}
	}
	outcomes := make([]outcome, len(subjects))
	outcomes[0] = first
	var running errgroup.Group
	running.SetLimit(b.pool.Size())
	for i := 1; i < len(subjects); i++ {
		running.Go(func() error {
			if o := b.run(ctx, stub, subjects[i]); ctx.Err() == nil {
				outcomes[i] = o
			}
			return nil
		})
	}
	_ = running.Wait() // none fails
	return lists.Keep(outcomes, func(o outcome) bool { return o.run != nil })
}

// began reports whether the controller came up, so that the sample could be created.
func (o outcome) began() bool {
	h := o.run.History
	return o.run.BadFile() || h != nil && h.Start(0) < len(h.Entries)
}

func (b *bench) run(ctx context.Context, stub *load.Source, subject scaffold.Subject) outcome {
	var objects scenario.Objects
	for _, o := range append(slices.Clone(subject.References), subject.Object) {
		objects = append(objects, scenario.Object{Unstructured: o.Unstructured})
	}
	var r *finished.Run
	// On the real clock, the timers' turn cannot be waited for.
	for _, wait := range []scenario.Step{oracle.Rest(stub.Sample), {Settle: &scenario.Settle{}}} {
		source, err := stub.Derive(scenario.Scenario{Name: "sample", Steps: []scenario.Step{{Apply: &objects}, wait}}, subject.Path)
		if err != nil {
			return judge(subject, runner.Job{Source: stub}.Unmade(err))
		}
		if r = b.pool.Run(ctx, runner.Job{Source: source.WithTiming(load.Timing{Restless: restless}), Hasty: true}); r.Skip == "" {
			break
		}
	}
	return judge(subject, r)
}

func judge(subject scaffold.Subject, r *finished.Run) outcome {
	o := outcome{Subject: subject, run: r, written: sets.New[string]()}
	h := r.History
	if h == nil {
		o.obstacle = r.Skip
		if r.Err != nil {
			o.obstacle = r.Err.Error()
		}
		return o
	}
	for _, e := range h.Entries[h.Start(0):] {
		if q := e.Request; q != nil && q.Actor == history.Controller && (q.IsWrite() && !q.Chatter() || !q.ToAPI()) {
			o.written.Insert(q.Resource)
		}
	}
	o.obstacle = oracle.NotHuntable(h)
	if o.obstacle == "" && r.Verdict() == oracle.Pass {
		return o
	}
	lacking := oracle.Lacking(h, r.Logs)
	switch {
	case lacking != "":
		o.obstacle, o.lacking = lacking, len(h.Unanswered()) == 0
	case r.Err != nil:
		o.obstacle = r.Err.Error()
	case r.Verdict() == oracle.Violated:
		o.obstacle = "it breaks " + r.Failures()[0].Invariant + " as it is written"
	}
	// Of the run's notes, the first with lines to copy.
	if i := slices.IndexFunc(r.Notes, func(note string) bool { return strings.Contains(note, "`") }); i >= 0 && o.obstacle != "" && !strings.Contains(o.obstacle, "`") {
		o.obstacle += "; " + r.Notes[i]
	}
	o.obstacle = redact.In(r.Source.Sample, h).Text(o.obstacle)
	return o
}

// isBug reports whether the sample, as it is written, shows what a hunt would report.
func (o outcome) isBug() bool { return o.run.Verdict() == oracle.Violated && !o.lacking && o.began() }

func (o outcome) reach() int { return o.run.Reached.Len() + o.written.Len() }

// weigh says how far a plan got. If it may choose, it also prefers for each kind the healthy samples that reach the most.
func (c *Choice) weigh(dir string, outcomes []outcome, mayChoose bool) {
	c.Reconciles = slices.ContainsFunc(outcomes, func(o outcome) bool { return o.written.Len() > 0 || o.isBug() })
	if c.Reconciles {
		c.Controllers = lists.Map(c.Controllers, func(known scaffold.Controller) scaffold.Controller {
			known.Guessed = false
			return known
		})
	}
	taken := reachingMost(lists.Keep(outcomes, func(o outcome) bool { return o.obstacle == "" }))
	if len(taken) == 0 {
		furthest := slices.MaxFunc(outcomes, func(a, b outcome) int { return a.written.Len() - b.written.Len() })
		c.Obstacle, c.lacking = furthest.obstacle, furthest.lacking
		if furthest.began() {
			c.Obstacle = scenario.Display(furthest.Path) + ": " + c.Obstacle
		}
		return
	}
	for _, o := range taken {
		c.Healthy = lists.Add(c.Healthy, scenario.Display(o.Path))
	}
	if !mayChoose {
		return
	}
	// A kind with no healthy sample keeps its plainest, so that a hunt says what that lacks.
	for _, o := range outcomes {
		if o.isBug() || !slices.ContainsFunc(taken, func(other outcome) bool { return other.GetKind() == o.GetKind() }) {
			taken = append(taken, o)
		}
	}
	chosen := lists.Map(taken, func(o outcome) scaffold.Subject { return o.Subject })
	c.Prefer(dir, append(chosen, ofUntriedKinds(c.Subjects, outcomes)...))
}

// ofUntriedKinds keeps the kinds for which there was no time in the config, or no later hunt would see them.
func ofUntriedKinds(plainest []scaffold.Subject, outcomes []outcome) []scaffold.Subject {
	return lists.Drop(plainest, func(s scaffold.Subject) bool {
		return slices.ContainsFunc(outcomes, func(o outcome) bool { return o.GetKind() == s.GetKind() })
	})
}

// reachingMost takes the best of each kind, and the next few if they reach code that those before them did not.
func reachingMost(healthy []outcome) (taken []outcome) {
	slices.SortStableFunc(healthy, func(a, b outcome) int { return cmp.Compare(b.reach(), a.reach()) })
	for _, o := range healthy {
		var reached cover.Blocks
		ofKind := lists.Keep(taken, func(other outcome) bool { return other.GetKind() == o.GetKind() })
		for _, other := range ofKind {
			reached = reached.With(other.run.Reached)
		}
		isNamesake := slices.ContainsFunc(ofKind, func(other outcome) bool { return other.GetName() == o.GetName() })
		if len(ofKind) == 0 || len(ofKind) < scaffold.PerKind && !isNamesake && o.run.Reached.Exceeds(reached) {
			taken = append(taken, o)
		}
	}
	return taken
}
