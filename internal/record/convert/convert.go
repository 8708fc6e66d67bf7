// Package convert turns a recorded session into scenarios. It is a pure function of the session.
package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Session is what a command did to a cluster, and what came of it.
type Session struct {
	// History has the command's writes, as the user's.
	History *history.History
	// Calls has its reads too, which no history does.
	Calls []Call
	// Vars has the values that the run's variables had, by name, other than NAMESPACE.
	Vars map[string]string
	// Program is the command's name. Its arguments may hold secrets.
	Program string
	// Deadline is the config's.
	Deadline time.Duration
}

// A Call is one of the command's requests.
type Call struct {
	// From and Until are far apart for a watch.
	From, Until time.Duration
	Verb        string
	Resource    schema.GroupResource
	Subresource string
	// Name is also set on a list or a watch that selects one object.
	Namespace, Name string
	// Selector is that of labels.
	Selector string
	// As is the user whom it impersonated, if any.
	As string
}

// A Draft is a scenario that has yet to be replayed.
type Draft struct {
	// Name is fit for a file, and differs from that of the session's other drafts.
	Name string
	// Scenario has no steps if the test wrote nothing that can be replayed.
	Scenario scenario.Scenario
	// Omitted names what the test did and the scenario cannot.
	Omitted []string
	// LongestWait is the most time that the controller took over anything that the command waited for.
	LongestWait time.Duration
}

// Scenarios returns a draft for each of a session's tests, in the order in which they began.
func Scenarios(s Session) (drafts []Draft) {
	past := timelineOf(s.History)
	tests := split(s, past)
	for i, name := range namesOf(tests) {
		t := tests[i]
		b := builder{test: t, past: past, kinds: s.History.Kinds, renamer: renamer{namespace: t.namespace, vars: s.Vars}}
		b.renamer.anywhere = t.namespace == s.History.Namespace || t.namesNothingElse()
		b.build(s.History.End)
		value := scenario.Scenario{Description: "Recorded from " + s.Program + ".", Steps: b.steps, Comment: b.comments}
		if t.namespace != "" && t.namespace != s.History.Namespace {
			value.Description = fmt.Sprintf("Recorded from %s, in the namespace %s.", s.Program, t.namespace)
		}
		if b.renamer.escaped {
			value.Vars = scenario.Vars{dollarVar: new("$")}
		}
		if needed := 2 * b.longestWait; needed > s.Deadline {
			value.Deadline = scenario.Duration(needed.Truncate(10*time.Second) + 10*time.Second)
		}
		if !slices.ContainsFunc(b.steps, func(step scenario.Step) bool { return step.Writes() }) {
			value.Steps = nil
		}
		if len(value.Steps)+len(b.omitted) > 0 {
			drafts = append(drafts, Draft{name, value, b.omitted, b.longestWait})
		}
	}
	return drafts
}

// build takes the test's writes in order, with what the command waited for between them.
func (b *builder) build(end time.Duration) {
	kept, cleanUp := b.cutCleanUp()
	var since time.Duration
	for i := range kept {
		b.wait(since, kept[i].at, &kept[i])
		b.write(kept[i])
		since = kept[i].at
	}
	var names []string
	for _, w := range cleanUp {
		names, end = append(names, w.label()), min(end, w.at)
	}
	b.wait(since, min(end, b.until), nil)
	if b.omitCalls(end, forever); len(b.pending) > 0 {
		b.comments = append(b.comments, b.takeComment())
	}
	if len(names) > 0 {
		b.comments = append(b.comments, "Left out as clean-up: deleting "+strings.Join(slices.Compact(names), ", ")+".")
	}
}

// cutCleanUp parts the deletions at the end from the rest. One of them is part of the test if the command
// then looked at what came of it, if it struck at the controller's own work, or if it never completed.
func (b *builder) cutCleanUp() (kept, cleanUp []write) {
	start := len(b.writes)
	for start > 0 && b.writes[start-1].removes() {
		start--
	}
	tail, cut, ownersStand := b.writes[start:], start, true
	for i, w := range tail {
		next := b.until
		if i+1 < len(tail) {
			next = tail[i+1].at
		}
		looked := slices.ContainsFunc(b.calls, func(c Call) bool {
			return c.looks() && w.at < c.Until && c.Until <= next &&
				!slices.ContainsFunc(tail, func(w write) bool { return w.kind.GroupResource() == c.Resource })
		})
		ownersStand = ownersStand && w.before != nil && !b.past.madeByUser(w.before)
		if looked || ownersStand || b.past.stuck(w.id, w.before) {
			cut = start + i + 1
		}
	}
	return b.writes[:cut], b.writes[cut:]
}

func byTime(a, b write) int { return cmp.Compare(a.at, b.at) }
