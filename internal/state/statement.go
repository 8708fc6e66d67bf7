package state

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Statement is something that a controller says to its user: a text or a flag in a status, or an Event.
type Statement struct {
	// Where is the field, or the Event's reason.
	Where, Text    string
	Event, Warning bool
}

// Statements are what a controller says at one time, or over a run.
type Statements []Statement

var digits = regexp.MustCompile(`\d+`)

// Gist leaves out what differs from one run, or one moment, to the next.
func (s Statement) Gist() string {
	if s.Event {
		return s.Where
	}
	return digits.ReplaceAllString(s.Where+" "+s.Text, "#")
}

// Complains reports whether it seems to tell of a failure.
func (s Statement) Complains() bool {
	condition, isStatus := strings.CutSuffix(s.Where, "].status")
	return s.Warning || hint.Failure.MatchString(s.Text) || isStatus && s.Text == "True" && hint.BadIfTrue.MatchString(condition)
}

// Without returns those that are not among others.
func (all Statements) Without(others ...Statements) Statements {
	known := sets.New[string]()
	for _, s := range slices.Concat(others...) {
		known.Insert(s.Gist())
	}
	return all.Such(func(s Statement) bool { return !known.Has(s.Gist()) })
}

// Such returns those that fit.
func (all Statements) Such(fits func(Statement) bool) Statements {
	return slices.DeleteFunc(slices.Clone(all), func(s Statement) bool { return !fits(s) })
}

// Replacing returns them as they would be said of an object with another name.
func (all Statements) Replacing(name, other string) Statements {
	all = slices.Clone(all)
	for i := range all {
		all[i].Text = strings.ReplaceAll(all[i].Text, name, other)
	}
	return all
}

// Fitting returns those that fit a hint.
func (all Statements) Fitting(words *regexp.Regexp) Statements {
	return all.Such(func(s Statement) bool { return words.MatchString(s.Where + " " + s.Text) })
}

// Quote words the fullest of them as the reason for a note, or is "".
func (all Statements) Quote() string {
	if len(all) == 0 {
		return ""
	}
	s := slices.MaxFunc(all, func(a, b Statement) int { return len(a.Text) - len(b.Text) })
	if s.Event {
		s.Where = "the Event " + s.Where
	}
	return fmt.Sprintf("%s says %q", s.Where, shorten(s.Text))
}

// Says lists what the subjects' statuses say now, and the controller's Events since an entry of the history.
func (s *State) Says(since int) (all Statements) {
	for _, subject := range s.Subjects {
		all = append(all, s.StatusOf(subject)...)
	}
	for _, e := range s.History.Entries[min(since, len(s.History.Entries)):] {
		r := e.Revision
		if r == nil || r.Author != history.Controller || !history.Is(r.Object, "Event") || r.Deleted {
			continue
		}
		event := r.Object.Object
		if reason := untyped.Text(event, "reason"); reason != "LeaderElection" {
			all = append(all, Statement{reason, untyped.Text(event, "message"), true, untyped.Text(event, "type") == corev1.EventTypeWarning})
		}
	}
	// Any controller meets a conflict, and gets over it.
	return all.Such(func(s Statement) bool { return !strings.Contains(s.Text, "the object has been modified") })
}

// EverSaid lists all that the controller has said of the user's objects so far.
func (s *State) EverSaid() Statements {
	all := s.Says(0)
	for _, e := range s.History.Entries {
		if e.Revision != nil && s.Maker(e.Revision.Object) == history.User {
			all = append(all, s.StatusOf(e.Revision.Object)...)
		}
	}
	return all
}

// StatusOf lists what one object's status says. Counts and times say nothing by themselves.
func (s *State) StatusOf(o Object) (all Statements) {
	for _, leaf := range history.Diff(nil, map[string]any{"status": o.Object["status"]}) {
		switch value := s.Value(leaf.To).(type) {
		case string, bool:
			if value != "" && value != SomeTime && !strings.HasSuffix(leaf.Path, "].type") {
				all = append(all, Statement{Where: s.Name(leaf.Path), Text: fmt.Sprint(value)})
			}
		}
	}
	return all
}

var longWord = regexp.MustCompile(`([\w.-]{24})[\w.-]{24,}`)

// shorten cuts the long names in a message, and then the message.
func shorten(message string) string {
	return history.Abridge(longWord.ReplaceAllString(message, "$1..."), 240)
}
