package hunt

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search"
	"github.com/unsettle-k8s/unsettle/internal/search/moves"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

// learnSample makes the plain run of a sample, as every shard does, and plans the stories for its subjects.
func (h *hunt) learnSample(t *task) (done bool) {
	t.Story = recreated(t.Story, t.Story.Subject, nil, t.Source.Sample.Kinds, t.plain.Rest())
	r := h.lookAtBoth(t.Trial)
	if r.Err != nil && h.search.Stopped() {
		return false
	}
	if t.plain.Patience > 0 && r.History != nil && (r.History.RealClock != "" || r.Skip != "") {
		h.books.remark("the clock could not be moved (" + cmp.Or(r.History.RealClock, r.Skip) + "), so no story lets time pass")
		t.plain.Patience = 0
		return h.learnSample(t)
	}
	if h.takeSampleOfBase(t, r) {
		return h.learnSample(t)
	}
	t.Other.Unfit = whyUnfit(t.Story.Subject, r.OnBase)
	outcome, why := h.judgePlain(t, r)
	h.expectHealth(t, r)
	saved := *t
	saved.family = coverage.Inputs
	h.books.record(&saved, r, outcome)
	switch {
	case (outcome == coverage.Suspect || outcome == coverage.Noted) && h.disableBroken(t, r.Failures()[0]):
		return h.learnSample(t)
	case why == "":
		h.learnSubjects(t, r)
	case outcome == coverage.Passed && h.widen(t, why):
		return h.learnSample(t)
	default:
		h.leaveOut(t, r, cmp.Or(t.firstWhy, why))
		h.replace(t)
	}
	return true
}

// lookAtBoth makes a run that is no trial, and one on the base if there is one.
func (h *hunt) lookAtBoth(t search.Trial) *finished.Run {
	onBase := h.search.Beside(t)
	r := h.search.Look(t, nil)
	r.OnBase = onBase()
	return r
}

// recreated returns the story that creates another subject among the same samples, and perhaps more.
func recreated(s story.Story, subject scenario.Object, more scenario.Objects, catalog kinds.Catalog, waits []scenario.Step) story.Story {
	base := s.Scenario()
	if len(more) > 0 {
		base.Steps = slices.Insert(base.Steps, 0, story.Apply(more...))
	}
	return story.Creating(base, subject, catalog, waits...)
}

// judgePlain says why a sample cannot be hunted, if that is so. A failure that comes of the set-up is no suspect, unless the base does well with that.
func (h *hunt) judgePlain(t *task, r *finished.Run) (outcome coverage.Outcome, why string) {
	if r.Verdict() != oracle.Pass && r.History != nil && !isWell(r.OnBase) {
		if lacking := oracle.Lacking(r.History, r.Logs); lacking != "" {
			return coverage.Undecided, withAdvice(lacking, r)
		}
	}
	switch outcome = h.search.Weigh(t.Trial, r); {
	case outcome == coverage.Suspect || outcome == coverage.Noted:
		return outcome, "it breaks " + r.Failures()[0].Invariant + " as it is written"
	case outcome != coverage.Passed:
		return outcome, whyUndecided(r)
	case t.stage == plainRun && oracle.NotHuntable(r.History) != "":
		return outcome, withAdvice(oracle.NotHuntable(r.History), r)
	}
	return outcome, ""
}

// withAdvice adds the notes of a run, and what it was run on.
func withAdvice(why string, r *finished.Run) string {
	notes := slices.DeleteFunc(slices.Clone(r.Notes), func(note string) bool { return note == why })
	return strings.Join(slices.Concat([]string{why}, notes, []string{advice.SetUp(r.Source.Sample.Config)}), "; ")
}

// leaveOut notes why a sample cannot be hunted.
func (h *hunt) leaveOut(t *task, r *finished.Run, why string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t.sample.Why = redact.In(r.Source.Sample, r.History).Text(t.Label + ": " + why)
	t.sample.Named = t.sample.Named || isWell(r.OnBase)
	if r.Forced {
		h.skipped = append(h.skipped, r)
	}
}

// runOwn runs a scenario of the user's as it is written, and then tries faults in it: sooner if it made the controller do something new.
func (h *hunt) runOwn(t *task) (done bool) {
	r := h.lookAtBoth(t.Trial)
	if r.Err != nil && h.search.Stopped() {
		return false
	}
	outcome, why := h.judgePlain(t, r)
	h.books.record(t, r, outcome)
	if why != "" {
		h.leaveOut(t, r, why)
		return true
	}
	h.mu.Lock()
	t.sample.Hunted = true
	h.mu.Unlock()
	next := task{Trial: t.Trial, subject: t.subject, stage: learningPoints, family: coverage.Faults}
	if !h.memory.isNewSample(t, r) {
		next.rank = later
	}
	h.memory.enqueue(next)
	return true
}

// disableBroken stops judging by an invariant that the plain run breaks, if the controller survives that. It need not stand in the way of the rest.
func (h *hunt) disableBroken(t *task, v oracle.Violation) bool {
	base, builtIn := &t.Story.Base, scenario.BuiltIn(v.Invariant)
	others := slices.DeleteFunc(slices.Clone(base.Invariants), func(i scenario.Invariant) bool { return i.Name == v.Invariant })
	switch {
	case len(others) < len(base.Invariants):
		base.Invariants = others
	case builtIn.Rule() != "" && builtIn != scenario.NoCrash && builtIn != scenario.Settles && !slices.Contains(base.Disable, builtIn):
		base.Disable = append(slices.Clip(base.Disable), builtIn)
	default:
		return false
	}
	h.books.remark(fmt.Sprintf("%s breaks %s as it is written, so its stories were not judged by that", t.Label, v.Invariant))
	return true
}

// widen adds the other samples, once, as the subject may need one that it does not name.
func (h *hunt) widen(t *task, why string) bool {
	more := slices.DeleteFunc(slices.Clone(h.Spare), func(o scenario.Object) bool {
		return o.GetKind() == t.Story.Subject.GetKind() || t.Story.Samples.Index(o.Unstructured) >= 0
	})
	if len(more) == 0 || len(more) > mostSpare || t.firstWhy != "" || !slices.Contains(h.FromSamples, t.Source) {
		return false
	}
	t.firstWhy = why
	t.Story = recreated(t.Story, t.Story.Subject, more, t.Source.Sample.Kinds, nil)
	return true
}

// learnSubjects makes a second plain run, to see what the controller makes up, and plans the first stories for each subject of the two.
func (h *hunt) learnSubjects(t *task, first *finished.Run) {
	trial, pace, catalog := t.Trial, t.plain.Pace, t.Source.Sample.Kinds
	pace.Slowness = slownessIn(first.History)
	if base := first.OnBase; base != nil && base.History != nil && base.Err == nil {
		pace.Slowness, trial.Other.Healthy = max(pace.Slowness, slownessIn(base.History)), base.History
	}
	if base := first.OnBase; base != nil && !isWell(base) {
		h.books.remark(fmt.Sprintf("on the base, %s does not do well: %s", t.Label, redact.In(first.Source.Sample, base.History).Text(whyUnwell(base))))
	}
	trial.Story = recreated(t.Story, t.Story.Subject, nil, catalog, pace.Pause())
	trial.Healthy = first.History
	if pace.Patience == 0 {
		trial.Quick.Restless = realWait + 2*pace.Slowness
	}
	if second, outcome := h.search.Try(trial); outcome == coverage.Passed {
		trial.Noise = trial.Noise.Learn(first.History, second.History)
		if isWell(first.OnBase) && isWell(second.OnBase) {
			trial.Noise = trial.Noise.Learn(first.OnBase.History, second.OnBase.History)
		}
		if second.OnBase != nil {
			h.contrast(trial, second)
		}
	}
	end := state.Take(first.History, trial.Noise.Names...)
	isNew := h.memory.isNewSample(t, first)
	for _, o := range t.Story.Samples {
		own := &subject{sample: t.sample, weight: 1, reached: first.Reached}
		trial.Label, trial.Story = history.Label(o.Unstructured)+t.suffix, recreated(t.Story, o, nil, catalog, pace.Pause())
		if !slices.Contains(end.Subjects, moves.Live(end, o)) || !h.addSubject(trial.Label, o.GetKind(), t.sample) {
			continue
		}
		if isNew && !moves.IsReferred(trial.Story) {
			own.weight = t.weight
		} else if isNew {
			own.weight = max(1, t.weight/2)
		}
		everyday := lists.Keep(values.Surroundings{}.Edits(o, catalog), func(e values.Edit) bool { return e.Everyday })
		own.plain = moves.World{Story: trial.Story, State: end, Pace: pace, Everyday: everyday}
		trial.Chained = true
		trial.Recall = h.fresh.recalling(own, trial, trial.Healthy)
		trial.Other.Recall = h.freshOnBase.recalling(own, trial, trial.Other.Healthy)
		from := task{Trial: trial, subject: own}
		h.queue.add(task{Trial: trial, subject: own, stage: asking, family: coverage.Inputs, rank: -1})
		h.extend(&from, own.plain, 0)
		if !moves.IsReferred(trial.Story) {
			h.plan(&from, lifeOf(&from))
		}
		if h.OnBase != nil {
			h.planFirstUpgrades(&from, first.OnBase)
		}
	}
}

// addSubject reports whether a label is new.
func (h *hunt) addSubject(label, kind string, of *coverage.Sample) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	of.Hunted = true
	h.samples = lists.Add(h.samples, of) // a reserve counts only once it is hunted
	h.kinds.Insert(kind)
	if slices.Contains(h.subjects, label) {
		return false
	}
	h.subjects = append(h.subjects, label)
	return true
}

// slownessIn is twice the time after which the controller did nothing new in a plain run, if it needed its timers for that.
func slownessIn(h *history.History) scenario.Duration {
	var created, last time.Duration
	waited, seen, end := false, sets.New[string](), state.Take(h)
	for e, world := range h.Replay() {
		if e.Request != nil && e.Request.Actor == history.User {
			created = e.At
		}
		r := e.Revision
		if r == nil || r.Author != history.Controller || r.Chatter() {
			continue
		}
		news := []string{r.Object.GetKind()}
		if previous := world.Previous(r.Object); previous != nil {
			for _, change := range history.Changes(previous, r.Object, nil) {
				news = append(news, r.Object.GetKind()+change.Path)
			}
			for _, said := range end.StatusOf(r.Object) {
				news = append(news, said.Gist())
			}
		} else if r.Object.GetKind() != "Job" {
			news = append(news, end.Label(r.Object))
		}
		if !seen.HasAll(news...) {
			seen.Insert(news...)
			waited = waited || h.Skips.Between(created, e.At) > 0 || h.RealClock != "" && e.At-max(last, created) > time.Second/2
			last = e.At
		}
	}
	slowness, unit := 2*(last-created), time.Second
	switch {
	case !waited:
		return 0
	case h.RealClock == "" && slowness >= time.Minute:
		slowness, unit = min(slowness, scenario.DefaultPatience), time.Minute
	}
	return scenario.Duration(slowness.Truncate(unit) + unit)
}
