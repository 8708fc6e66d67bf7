package tryout

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/finished"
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
	outcomes = lists.Keep(outcomes, func(o outcome) bool { return o.run != nil })
	for i, o := range outcomes {
		standsForIt := func(other outcome) bool { return other.obstacle == "" && other.GetKind() == o.GetKind() }
		if ctx.Err() == nil && o.lackedRoom() && !slices.ContainsFunc(outcomes, standsForIt) {
			c.makeRoom(o)
			outcomes[i] = b.runMending(ctx, c, o.Subject)
		}
	}
	return outcomes
}

// began reports whether the controller came up, so that the sample could be created.
func (o outcome) began() bool {
	h := o.run.History
	return o.run.BadFile() || h != nil && h.Start(0) < len(h.Entries)
}

func (b *bench) run(ctx context.Context, stub *load.Source, subject scaffold.Subject) outcome {
	objects := subject.Objects()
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
	for _, request := range h.Work() {
		o.written.Insert(request.Resource)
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
	if o.obstacle != "" && !hasLinesToCopy(o.obstacle) {
		o.obstacle = withMend(o.obstacle, r.Notes)
	}
	o.obstacle = redact.In(r.Source.Sample, h).Text(o.obstacle)
	return o
}

func hasLinesToCopy(text string) bool {
	return strings.Contains(text, "`") || strings.Contains(text, advice.ConfigFollows)
}

// withMend adds the first of a run's notes that has lines to copy.
func withMend(obstacle string, notes []string) string {
	i := slices.IndexFunc(notes, hasLinesToCopy)
	switch {
	case i < 0:
		return obstacle
	case strings.HasPrefix(notes[i], obstacle):
		return notes[i]
	}
	return obstacle + "; " + notes[i]
}

// isBug reports whether the sample, as it is written, shows what a hunt would report.
func (o outcome) isBug() bool { return o.run.Verdict() == oracle.Violated && !o.lacking && o.began() }

func (o outcome) isHalfAlive() bool {
	return o.run.History != nil && len(o.run.History.Unanswered()) > 0
}

func (o outcome) reach() int { return o.run.Reached.Len() + o.written.Len() }
