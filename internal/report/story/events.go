// Package story turns a history into what a person would say happened.
package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Weight says which events to keep when not all of them fit.
type Weight int

// The weights, from the lightest.
const (
	// Routine events, such as reads, are shown only on request.
	Routine Weight = iota
	Background
	Progress
	Cause
)

// An Event is one thing that happened. A write and the revision that it made are one event.
type Event struct {
	At    time.Duration
	Actor history.Actor
	// Process is set where there are several.
	Process string
	// Text is the same for every attempt at the same thing. Detail goes on from it.
	Text, Detail string
	// Object is what it concerns, as Kind/name.
	Object string
	Weight Weight
	// Failed is set on a refusal, a crash or a failed step.
	Failed bool
	// Breaks names the invariants that broke with it.
	Breaks []string
	// Unseen is what the controller had not yet been shown.
	Unseen []Unseen

	Step     *history.Step
	Request  *history.Request
	Revision *history.Revision
	Changes  []history.Change
	// Fault is the strike that the event is, or that it met.
	Fault *history.Fault

	// entry is its index in the history; stored is when its revision came.
	entry  int
	stored time.Duration
	// key, if set, replaces Text in telling which events are alike.
	key string
}

// A Break is a violation, as far as a story needs it.
type Break struct {
	Invariant, Message string
	// At is zero for something that had to happen and never did.
	At time.Duration
}

// A Story is a run's events, in order.
type Story struct {
	Events []Event

	history *history.History
	breaks  []Break
	lags    map[string][]history.Lag
	// processes names those of the controllers.
	processes []string
	// byEntry has the event of each entry that is a revision, and summaries has what that revision did.
	byEntry   map[int]int
	summaries map[int]string
}

// Of reads a history. The fields that the violations name come first in each diff.
func Of(h *history.History, breaks []Break) *Story {
	s := &Story{history: h, breaks: breaks, lags: h.Lags(), byEntry: map[int]int{}, summaries: map[int]string{}}
	strikes := map[string]*history.Fault{}
	for _, e := range h.Entries {
		if f := e.Fault; f != nil && f.State == history.Fired {
			strikes[f.Name] = f
		} else if p := e.Process; p != nil {
			s.processes = lists.Add(s.processes, history.ProcessName(p.Name, p.Replica))
		}
	}
	writes := map[uint64]int{} // from a version to the event that made it
	begun, i := false, -1
	for entry, state := range h.Replay() {
		i++
		e := Event{At: entry.At, entry: i}
		switch {
		case entry.Step != nil:
			begun = true
			e.step(entry.Step)
		case entry.Fault != nil:
			e.fault(entry.Fault)
		case entry.Process != nil:
			e.process(entry.Process)
		case entry.Watch != nil:
			w := entry.Watch
			e.Actor, e.Process, e.Text = history.Controller, history.ProcessName(w.Controller, w.Replica), fmt.Sprintf("watch %s %s", w.Resource, w.State)
		case entry.Request != nil && entry.Request.Webhook != "" && entry.Request.Fault == "":
			continue // the write that it was part of says it better
		case entry.Request != nil:
			e.request(entry.Request, strikes[entry.Request.Fault], h)
			if a := entry.Request.Answer; a != nil && a.Changed && a.Version != 0 {
				writes[a.Version] = cmp.Or(writes[a.Version], len(s.Events)+1)
			}
		case entry.Revision != nil:
			previous := state.Previous(entry.Revision.Object)
			if n := writes[entry.Revision.Version()]; n > 0 {
				s.store(n-1, i, previous)
				continue
			}
			e.Actor, e.Object = entry.Revision.Author, history.Label(entry.Revision.Object)
		default:
			continue
		}
		if len(s.processes) < 2 {
			e.Process = ""
		}
		if s.Events = append(s.Events, e); entry.Revision != nil {
			s.store(len(s.Events)-1, i, state.Previous(entry.Revision.Object))
		}
		if last := &s.Events[len(s.Events)-1]; !begun && !last.Failed {
			last.Weight = Routine
		}
	}
	s.markBreaks()
	s.markUnseen()
	return s
}

func (e *Event) step(step *history.Step) {
	e.Actor, e.Step, e.Text = history.User, step, step.Text
	if step.Failed() {
		e.Text, e.Detail = cmp.Or(step.Text, "the last wait"), " failed: "+cmp.Or(step.Broken, step.Differs, step.Unmet, step.Declined)
		e.Failed, e.Weight = true, Cause
		e.key = e.Detail // or it would pass for a repeat of its start
	} else if step.Acts && !strings.HasPrefix(step.Text, "inject ") {
		e.Weight = Cause
	}
}

// fault leaves a strike on a request to be told with that request.
func (e *Event) fault(f *history.Fault) {
	e.Actor, e.Text = history.Injected, fmt.Sprintf("%s %s: %s %s", f.Name, f.State, f.Action, f.Target)
	if f.State == history.Fired && (f.Pod != "" || strings.HasPrefix(f.Target, "watch ") || !onRequests(f.Action)) {
		e.Text, e.Fault, e.Weight = f.Action+" "+f.Target, f, Cause
	}
}

func onRequests(action string) bool {
	return slices.Contains([]string{"reject", "lose-reply", "conflict", "delay", "hold", "crash-before", "crash-after", "respond", "stale-list"}, action)
}

func (e *Event) process(p *history.Process) {
	e.Actor, e.Process, e.Text, e.Weight = history.Controller, history.ProcessName(p.Name, p.Replica), string(p.State), Cause
	switch p.State {
	case history.Killed:
		e.Text, e.Weight = "was killed", Background
	case history.Raced:
		e.Text, e.Failed = "had a data race", true
	case history.GaveUp:
		e.Text = "exited, and is started again"
	case history.Deposed:
		e.Text = "lost its lease and exited, as it should"
	case history.Exited, history.Panicked:
		e.Failed = true
	case history.Started:
	}
	if first, _, _ := strings.Cut(p.Detail, "\n"); e.Failed && first != "" {
		e.Detail = ": " + strings.TrimSuffix(first, " Its last log lines:")
	}
}

func (e *Event) request(r *history.Request, strike *history.Fault, h *history.History) {
	e.Actor, e.Request, e.Fault, e.Text = r.Actor, r, strike, r.String()+callDetails(r)
	if r.Controller != "" {
		e.Process = history.ProcessName(r.Controller, r.Replica)
	}
	if kind, ok := h.Kinds.Find(r.Resource + "." + r.Group); ok && r.Name != "" {
		e.Object = kind.Name + "/" + r.Name
	} else if r.Fake != "" {
		e.Object = strings.TrimSuffix(r.Fake+"/"+r.Name, "/")
	}
	answer := cmp.Or(r.Answer, &history.Answer{})
	switch {
	case r.Answer == nil:
		e.Detail = ": no answer yet"
	case answer.Injected && r.Protocol == history.TCP:
		e.Text += ": the connection was cut"
	case answer.Injected && answer.Code != 0:
		e.Text += fmt.Sprintf(": answered %d", answer.Code)
	case answer.Injected:
		e.Text += ": no reply"
	case r.Protocol != "" && r.Op == "":
		e.Text, e.Weight = strings.TrimSuffix(r.Asked()+" of "+r.Name, " of ")+": "+answer.Message, Progress
		if r.Unanswered && r.Protocol != history.TLS {
			e.Text = strings.TrimSuffix(e.Text, answer.Message) + "no fake answers it"
		}
	case r.Protocol == history.Exec || r.Protocol == history.Logs || r.Protocol == history.TCP:
		e.Text, e.Weight = e.Text+outcome(r), Progress
	case r.Refused() || answer.Code == 403:
		e.Text, e.Detail, e.Failed, e.Weight = fmt.Sprintf("%s refused %d", e.Text, answer.Code), ": "+answer.Why(), true, Cause
		if len(answer.Invalid) > 0 && r.Subresource == "status" {
			e.Detail += "; it sent " + history.Show(untyped.At(r.Object, "status"))
		}
		if answer.Reason == "Conflict" || answer.Reason == "AlreadyExists" {
			e.Failed, e.Weight = false, Background
		}
	case r.Fake != "":
		if e.Text, e.Weight = fmt.Sprintf("%s: answered %d", e.Text, answer.Code), Progress; r.IsWrite() {
			e.Weight = Cause
		}
	case answer.Changed && !r.Chatter():
		e.Weight = Progress
	case r.IsWrite() && !answer.Changed:
		e.Detail = ": changed nothing"
	}
	if answer.Injected && answer.Changed {
		e.Text += ", but applied"
	}
	if strike != nil {
		e.Text, e.Weight = strike.Action+" "+e.Text, Cause
		if strike.Action == "hold" && r.Answer != nil { // the steps in between came before the answer
			e.Detail += fmt.Sprintf("; held until %.2fs", answer.At.Seconds())
		}
	} else if r.Actor != history.Controller {
		e.Weight, e.Failed = Routine, false // a step or a revision says it better
	}
}

// outcome is how a call ended that has no status.
func outcome(r *history.Request) string {
	switch r.Protocol {
	case history.Exec:
		return fmt.Sprintf(": exit %v", untyped.At(r.Answer.Reply, "exit"))
	case history.Logs:
		return " (its log)"
	}
	return ""
}

// callDetails shows the prefix of a generated name, or the short values that a call to a fake carried.
func callDetails(r *history.Request) string {
	if prefix := untyped.Text(r.Object, "metadata", "generateName"); r.Verb == "create" && r.Name == "" && prefix != "" {
		return " " + prefix + "*"
	}
	if r.Protocol == history.Exec && r.Fake != "" && r.Op != "" {
		return " (" + history.Shorten(strings.Join(strings.Fields(strings.Join(r.Command, " ")), " "), 60) + ")"
	}
	if r.Fake == "" || !r.IsWrite() {
		return ""
	}
	var values []string
	for name, value := range r.Query {
		values = append(values, name+"="+value)
	}
	for name, value := range untyped.Map(r.Object) {
		if text, ok := value.(string); ok {
			values = append(values, name+"="+text)
		}
	}
	values = slices.DeleteFunc(values, func(v string) bool { return len(v) > 24 || strings.HasSuffix(v, "=true") })
	if slices.Sort(values); len(values) == 0 {
		return ""
	}
	return " (" + strings.Join(values[:min(len(values), 3)], " ") + ")"
}

func (s *Story) markBreaks() {
	for _, b := range s.breaks {
		best := -1
		for i, e := range s.Events {
			// Entries share a time where a revision was recorded late.
			if b.At > 0 && (e.At == b.At || e.stored == b.At) && (best < 0 || e.suspicion(b) >= s.Events[best].suspicion(b)) {
				best = i
			}
		}
		if best >= 0 {
			e := &s.Events[best]
			e.Breaks, e.Weight = append(e.Breaks, b.Invariant), Cause
		}
	}
}

func (e *Event) suspicion(b Break) (n int) {
	if e.Request != nil && strings.Contains(b.Message, e.Request.String()) {
		n += 20
	}
	if e.Object != "" && strings.HasPrefix(b.Message, e.Object+" ") {
		n += 10
	}
	return n + int(e.Weight)
}
