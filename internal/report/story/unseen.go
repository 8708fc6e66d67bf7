package story

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// usualLag is longer than a watch takes when nothing is wrong.
	usualLag  = 200 * time.Millisecond
	maxUnseen = 5
)

// An Unseen is a change that had happened, and that a controller had not been shown.
// Shown means that the proxy sent the watch event or a list. It cannot see when the controller's cache took that in.
type Unseen struct {
	At   time.Duration
	Text string
	// Late is set if a fault held it back, or it took unusually long.
	Late bool
}

func (s *Story) markUnseen() {
	next, open, faulted := map[string]int{}, map[string][]history.Lag{}, map[string]bool{}
	for i := range s.Events {
		e := &s.Events[i]
		if f := s.history.Entries[e.entry].Fault; f != nil && f.State == history.Ended {
			delete(faulted, f.Name)
		} else if e.Fault != nil && e.Fault.OnWatch() {
			faulted[e.Fault.Name] = true
		}
		r := e.Request
		if r == nil || r.Actor != history.Controller || !r.IsWrite() || r.Chatter() {
			continue
		}
		process := history.ProcessName(r.Controller, r.Replica)
		if process == "" && len(s.processes) == 1 { // a fake cannot tell who calls
			process = s.processes[0]
		}
		lags := s.lags[process]
		for ; next[process] < len(lags) && lags[next[process]].From <= e.At && lags[next[process]].Entry < e.entry; next[process]++ {
			open[process] = append(open[process], lags[next[process]])
		}
		open[process] = slices.DeleteFunc(open[process], func(l history.Lag) bool { return l.Until <= e.At })
		for _, l := range open[process][:min(len(open[process]), maxUnseen)] {
			late := len(faulted) > 0 || min(l.Until, s.history.End)-l.From >= usualLag
			e.Unseen = append(e.Unseen, Unseen{s.history.Entries[l.Entry].At, s.summaries[l.Entry], late})
		}
	}
}

// Silence says, of an object that never came right, what the controller knew and did not act on.
// It is "" if the controller did go on writing to it.
func (s *Story) Silence() string {
	final := s.history.Final()
	for _, b := range s.breaks {
		if b.Invariant == string(scenario.LeavesNothing) {
			continue // it was to be deleted, whatever has happened to it
		}
		label, _, _ := strings.Cut(b.Message, " ")
		objects := final.All()
		if i := slices.IndexFunc(objects, func(o *unstructured.Unstructured) bool { return history.Label(o) == label }); i >= 0 && b.At == 0 {
			return s.silenceOn(objects[i], final)
		}
	}
	return ""
}

func (s *Story) silenceOn(subject *unstructured.Unstructured, final *history.State) string {
	label, since := history.Label(subject), 0
	text := "The controller never wrote to " + label
	for _, e := range s.Events {
		if r := e.Request; r != nil && r.Actor == history.Controller && r.IsWrite() && e.Object == label && r.Answer != nil {
			if since, text = e.entry, fmt.Sprintf("The controller last wrote to %s at %.2fs", label, e.At.Seconds()); !r.Answer.Changed && r.Answer.Code/100 != 2 {
				text = ""
			}
		}
	}
	// Of what has happened to the object and to its dependents since, the weightiest, and of those the last.
	news := -1
	for i, entry := range s.history.Entries {
		r := entry.Revision
		if i > since && r != nil && r.Author != history.Controller && (r.Object.GetUID() == subject.GetUID() || final.Owns(subject.GetUID(), r.Object)) &&
			(news < 0 || s.Events[s.byEntry[i]].Weight >= s.Events[s.byEntry[news]].Weight) {
			news = i
		}
	}
	if text == "" || news < 0 {
		return ""
	}
	entry := s.history.Entries[news]
	kind, _ := s.history.Kinds.ForObject(entry.Revision.Object)
	what := fmt.Sprintf("%s (%.2fs)", s.summaries[news], entry.At.Seconds())
	if !slices.ContainsFunc(s.history.Entries, func(e history.Entry) bool { return e.Watch != nil && e.Watch.Resource == kind.Resource }) {
		return fmt.Sprintf("%s. It does not watch %s, so it was not shown: %s.", text, kind.Resource, what)
	}
	if slices.ContainsFunc(s.history.Deliveries, func(d history.Delivery) bool { return d.Version == entry.Revision.Version() }) {
		return fmt.Sprintf("%s, though its watch then delivered: %s.", text, what)
	}
	return fmt.Sprintf("%s. No watch event showed it: %s.", text, what)
}
