package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// restartTakes covers a start, and the wait for the old process's lease. What comes later is the work of a timer.
const restartTakes = 45 * time.Second

// restIsRest finds a child that the controller rewrites though it has no reason to: after a restart, as time passes, or again and again.
func restIsRest(run *trace) ruling {
	t := resting{run}
	spans, none := t.restingSpans()
	if len(spans) == 0 {
		return notJudged(none)
	}
	if before := t.before(spans[0].from); !before.HasWork() && len(before.Children) == 0 {
		return notJudged("the controller has made nothing that it could change")
	}
	var departures []Departure
	for _, span := range spans {
		began, rewrites := t.h.Entries[t.h.Start(span.from)].At, t.rewrites(span)
		explained := sync.OnceValue(func() string { return t.explanation(span) })
		for _, d := range rewrites[:min(len(rewrites), maxDifferences)] {
			first := d.Differences[0]
			d.Outcome = rewriteOutcome(first)
			switch t.check {
			case scenario.RestartChangesNothing:
				if d.At-began > restartTakes {
					continue
				}
				d.Excuse = cmp.Or(d.Excuse, when(t.rewrittenWhileIdle(span.from, first.Key), byItself))
			case scenario.IdleChangesNothing:
				d.Message += fmt.Sprintf(", %s into the wait", history.Span(d.At-began))
				d.Excuse = cmp.Or(d.Excuse, t.asksForTime())
			default:
				again := slices.DeleteFunc(slices.Clone(rewrites), func(other Departure) bool { return other.Differences[0].Key != first.Key })
				if len(again) < 2 {
					continue // it may be the last step of some work
				}
				_, counts := first.Have.(int64)
				d.Message += fmt.Sprintf(", and rewrites that %d times with the same input", len(again))
				d.Excuse = cmp.Or(d.Excuse, when(counts, "it may be going a step at a time"))
			}
			d.Excuse = cmp.Or(d.Excuse, explained())
			departures = append(departures, d)
		}
	}
	return t.broken(departures...)
}

// resting is a run in which the controller had nothing to do for a while.
type resting struct{ *trace }

// A span goes from the start of one step to that of another.
type span struct{ from, to int }

// restingSpans lists those that a check is about, or says why there is none.
func (t resting) restingSpans() (spans []span, none string) {
	for i, step := range t.steps {
		switch {
		case !t.restsBefore(i):
		case t.check == scenario.RestartChangesNothing && isRestart(step):
			spans = append(spans, span{i, t.nextDisturbance(i + 1)})
		case t.check == scenario.IdleChangesNothing && step.Advance > 0:
			spans = append(spans, span{i, i + 1})
		case t.check == scenario.Deterministic && t.nextDisturbance(i) == len(t.steps) && len(spans) == 0:
			spans = append(spans, span{i, len(t.steps)})
		}
	}
	return spans, map[scenario.Check]string{
		scenario.RestartChangesNothing: "no `controller: restart` comes straight after a `settle` or an `advance`",
		scenario.IdleChangesNothing:    "no `advance` comes straight after a `settle` or another `advance`",
		scenario.Deterministic:         "no step follows the wait after the user's last write, to make the controller look again",
	}[t.check]
}

// nextDisturbance returns the first step, from a given one on, that gives the controller a reason to act.
// Waiting does not, nor does a restart, nor an edit to a child's metadata.
func (t resting) nextDisturbance(step int) int {
	for ; step < len(t.steps); step++ {
		s := t.steps[step]
		nudges := s.Patch != nil && len(s.Patch.Merge) == 1 && s.Patch.Merge["metadata"] != nil &&
			t.lastWrite(func(w userWrite) bool { return w.step == step && w.input }) == nil
		if s.Acts() && s.Advance == 0 && !nudges && !isRestart(s) {
			break
		}
	}
	return step
}

func isRestart(s scenario.Step) bool {
	return s.Controller != nil && s.Controller.Do == scenario.Restart
}

// rewrites lists the controller's changes to a child's spec or data, and to which children there are.
func (t resting) rewrites(during span) (found []Departure) {
	before, start, i := t.before(during.from), t.h.Start(during.from), -1
	for e, world := range t.h.Until(t.h.Start(during.to)).Replay() {
		i++
		r := e.Revision
		if i < start || r == nil || r.Author != history.Controller || r.Chatter() {
			continue
		}
		o, label := r.Object, t.end.Label(r.Object)
		add := func(d state.Difference, did, excuse string) {
			found = append(found, Departure{Violation: Violation{Message: "the controller " + did, Cause: causeOf(d, t.end), Differences: []state.Difference{d}, At: e.At}, Excuse: excuse})
		}
		wasThere := before.Children.Any(func(child state.Object) bool { return history.IDOf(child) == history.IDOf(o) }) ||
			history.Is(o, "Pod") && before.Now(o) != nil && before.Maker(o) != history.User
		switch previous := world.Previous(o); {
		case previous == nil && !r.Deleted:
			if !wasThere && !t.end.KeepsForItself(o) {
				isTask := len(before.Children.OfKind(o.GetKind())) == 0 || t.end.Now(o) == nil
				add(state.Difference{Key: label, Have: state.Exists}, "makes another "+o.GetKind()+", "+label, when(isTask, "it may be a task that is run from time to time"))
			}
		case !wasThere:
		case r.Deleted || o.GetDeletionTimestamp() != nil:
			add(state.Difference{Key: label, Want: state.Exists}, "deletes "+label, when(o.GetKind() == "Job" || state.IsFinished(o), "it had finished"))
		default:
			for _, change := range history.Changes(previous, o, history.Ignored{"metadata", "status"}) {
				if d := differenceOf(label, o, change); !t.masked(d) {
					add(d, describeRewrite(d), t.harmless(change))
				}
			}
		}
	}
	after, expected := t.before(during.to), state.Expected{States: []*state.State{before}, Noise: t.Noise, Masks: masksOf(t.s)}
	for _, d := range expected.Compare(after) {
		if d.InFake() {
			found = append(found, Departure{Violation: Violation{
				Message: "the controller " + describeRewrite(d), Cause: causeOf(d, after), Differences: []state.Difference{d}, At: t.h.Entries[start].At,
			}})
		}
	}
	return found
}

// differenceOf expects the value from before a change.
func differenceOf(label string, o state.Object, change history.Change) state.Difference {
	if history.Is(o, "Secret") && strings.HasPrefix(change.Path, "data") {
		return state.Difference{Key: label + " " + change.Path, Have: "<another secret>", Want: state.Secret{}}
	}
	return state.Difference{Key: label + " " + change.Path, Have: change.To, Want: change.From}
}

func describeRewrite(d state.Difference) string {
	if _, isSecret := d.Want.(state.Secret); isSecret {
		return "replaces " + d.Key
	}
	change := fmt.Sprintf("from %s to %s%s", history.Show(d.Want), history.Show(d.Have), history.Parting(d.Want, d.Have))
	return fmt.Sprintf("changes %s %s%s", d.Key, change, when(inPodTemplate(d.Path()), ", which replaces the pods"))
}

func inPodTemplate(path string) bool { return strings.HasPrefix(path, "spec.template.") }

func (t *trace) harmless(change history.Change) string {
	from, isText := t.end.Value(change.From).(string)
	return cmp.Or(
		when(isText && from == t.end.Value(change.To) && !inPodTemplate(change.Path), "only a time has changed"),
		when(strings.HasSuffix(change.Path, "caBundle"), "it may be the controller's own certificate"))
}

// rewrittenWhileIdle reports whether a field was still changing in the wait just before a step.
func (t resting) rewrittenWhileIdle(step int, key string) bool {
	calm := t.h.Entries[t.h.Start(step-1)].At + time.Minute
	first := slices.IndexFunc(t.h.Entries[:t.h.Start(step)], func(e history.Entry) bool { return e.At >= calm })
	return first >= 0 && t.before(step).Facts()[key] != t.take(t.h.Until(first)).Facts()[key]
}

// asksForTime names a field or a setting that may ask for things to happen by themselves, or is "".
func (t resting) asksForTime() string {
	var settings []string
	for _, input := range t.end.Inputs {
		for _, leaf := range history.Diff(nil, input.Object["spec"]) {
			settings = append(settings, fmt.Sprint("spec.", leaf.Path, "=", leaf.To))
		}
	}
	for _, c := range t.s.Config.Controllers {
		settings = slices.Concat(settings, c.Command, c.Args)
		for _, name := range slices.Sorted(maps.Keys(c.Env)) {
			settings = append(settings, name+"="+c.Env[name])
		}
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if hint.Timed.MatchString(name) && value != "false" && !strings.Contains(name, "/") && !hint.Election.MatchString(name) {
			return name + " may ask for that"
		}
	}
	return ""
}

// explanation quotes what the controller says of its own accord in a span. Any new words explain what a timer does,
// but after a restart or a nudge they must speak of time.
func (t resting) explanation(during span) string {
	before, after := t.before(during.from), t.before(during.to)
	said := after.Says(t.h.Start(during.from))
	news := said.Without(before.EverSaid())
	if timed := said.Without(before.Says(len(t.h.Entries))).Fitting(hint.Timed); len(timed) > 0 || t.check != scenario.IdleChangesNothing {
		news = timed
	}
	for _, subject := range before.Subjects {
		for _, change := range history.Changes(subject, cmp.Or(after.Now(subject), subject), t.s.Ignore) {
			if hint.Timed.MatchString(change.Path) || !strings.HasPrefix(change.Path, "status") {
				return cmp.Or(news.Quote(), fmt.Sprintf("%s %s changes with it", before.Label(subject), change.Path))
			}
		}
	}
	return news.Quote()
}
