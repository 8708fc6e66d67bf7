package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A weight says which lines of a story to keep when not all of them fit.
type weight int

const (
	background weight = iota
	progress
	cause
)

// A line is one event of a story, or several that are alike.
type line struct {
	at     time.Duration
	actor  history.Actor
	text   string
	detail string
	weight weight
	times  int
	// key is equal for lines that fold into one.
	key string
}

func (l *line) String() string {
	text := l.text
	if l.times > 1 {
		text += fmt.Sprintf(", %d times", l.times)
	}
	// A server's message may run over several lines.
	text = strings.Join(strings.Fields(text+l.detail), " ")
	return fmt.Sprintf("%5.2fs %-11s %s", l.at.Seconds(), l.actor, history.Shorten(text, 170))
}

// Story tells what led to the moment until, or to the end for 0, in at most limit lines.
func Story(h *history.History, until time.Duration, limit int) []string {
	t := teller{folded: map[string]*line{}, changes: h.ChangesByVersion(), causes: map[string]*history.Fault{}}
	for _, e := range h.Entries {
		if f := e.Fault; f != nil && f.State == history.Fired {
			t.causes[f.Name] = f
		}
	}
	begun := false
	for e, state := range h.Replay() {
		if until > 0 && e.At > until {
			break
		}
		if begun = begun || e.Step != nil; begun {
			t.tell(e, state)
		}
	}
	return t.fit(limit)
}

type teller struct {
	lines  []*line
	folded map[string]*line
	// changes has what each of the controller's writes changed, by the version that it made.
	changes map[uint64][]history.Change
	// causes has a strike of each fault.
	causes map[string]*history.Fault
}

func (t *teller) add(l line) {
	l.key = string(l.actor) + cmp.Or(l.key, l.text)
	if earlier := t.folded[l.key]; earlier != nil {
		earlier.times++
		return
	}
	l.times = 1
	t.lines, t.folded[l.key] = append(t.lines, &l), &l
}

func (t *teller) tell(e history.Entry, state *history.State) {
	if e.Disturbs() {
		clear(t.folded) // what follows is a new chapter
	}
	switch {
	case e.Step != nil && e.Step.Acts && !strings.HasPrefix(e.Step.Text, "inject "):
		t.add(line{at: e.At, actor: history.User, text: e.Step.Text, weight: cause})
	case e.Fault != nil && e.Fault.State == history.Fired && (e.Fault.Pod != "" || strings.HasPrefix(e.Fault.Target, "watch ")):
		t.add(faultLine(e.At, e.Fault, e.Fault.Target))
	case e.Process != nil && (e.Process.State == history.Started || e.Process.State == history.Panicked || e.Process.State == history.Exited):
		t.add(line{at: e.At, actor: history.Controller, text: string(e.Process.State), weight: cause})
	case e.Request != nil && e.Request.Actor == history.Controller:
		t.request(e.At, e.Request)
	case e.Revision != nil:
		t.revision(e.At, e.Revision, state.Previous(e.Revision.Object))
	}
}

func faultLine(at time.Duration, f *history.Fault, target string) line {
	return line{at: at, actor: history.Injected, text: f.Action + " " + target, detail: " (in production: " + f.Cause + ")", weight: cause}
}

func (t *teller) request(at time.Duration, r *history.Request) {
	text, answer := r.String()+callDetails(r), cmp.Or(r.Answer, &history.Answer{})
	if f := t.causes[r.Fault]; f != nil {
		l := faultLine(at, f, text)
		if answer.Injected && answer.Code != 0 {
			l.text += fmt.Sprintf(": answered %d", answer.Code)
		}
		if answer.Injected && answer.Changed {
			l.text += ", but applied"
		}
		t.add(l)
	}
	l := line{at: at, actor: history.Controller, text: text, weight: progress}
	switch {
	case r.Answer == nil || answer.Injected || (r.Chatter() && !r.Refused()):
		return
	case r.Refused():
		l.text, l.detail = fmt.Sprintf("%s refused %d", text, answer.Code), ": "+answer.Why()
		if body, _ := r.Object.(map[string]any); len(answer.Invalid) > 0 && r.Subresource == "status" {
			l.detail += "; it sent " + history.Show(body["status"])
		}
		if l.weight = cause; answer.Reason == "Conflict" || answer.Reason == "AlreadyExists" {
			l.weight = background
		}
	case r.Fake != "":
		l.text, l.weight = fmt.Sprintf("%s: answered %d", text, answer.Code), cause
	case !answer.Changed:
		return
	case len(t.changes[answer.Version]) > 0 && r.Verb != "delete":
		changes := telling(t.changes[answer.Version])
		l.detail, l.key = ": "+history.Summarize(changes), text+changes[0].Path
		// Writes that differ only in prose or in a time are one line.
		if value := history.Show(changes[0].To); len(value) < 22 {
			l.key += value
		}
	}
	t.add(l)
}

// callDetails shows the prefix of a generated name, or the short values that a call to a fake carried.
func callDetails(r *history.Request) string {
	body, _ := r.Object.(map[string]any)
	if prefix, _, _ := unstructured.NestedString(body, "metadata", "generateName"); r.Verb == "create" && r.Name == "" && prefix != "" {
		return " " + prefix + "*"
	}
	if r.Fake == "" || !r.IsWrite() {
		return ""
	}
	var values []string
	for name, value := range r.Query {
		values = append(values, name+"="+value)
	}
	for name, value := range body {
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

// telling puts first the changes that say most: plain fields before list items, and times and prose last.
func telling(changes []history.Change) []history.Change {
	dullness := func(c history.Change) int {
		text, _ := c.To.(string)
		if _, err := time.Parse(time.RFC3339, text); err == nil || c.To == nil || len(text) > 40 {
			return 100
		}
		if c.From == nil && slices.Contains([]string{"0", "false", `""`, "{}", "[]"}, history.Show(c.To)) {
			return 50
		}
		return strings.Count(c.Path, ".") + strings.Count(c.Path, "[")
	}
	return slices.SortedStableFunc(slices.Values(changes), func(a, b history.Change) int { return dullness(a) - dullness(b) })
}

func (t *teller) revision(at time.Duration, r *history.Revision, previous *unstructured.Unstructured) {
	label := history.Label(r.Object)
	switch kind := r.Object.GetKind(); {
	case kind == "Event":
		// The kubelet's warnings repeat its pod statuses, and the endpoints controller's are routine.
		fields := r.Object.Object
		if fields["type"] == "Warning" && r.Author == history.Kubernetes && !r.Deleted && !strings.Contains(fmt.Sprint(fields["reason"]), "Endpoint") {
			t.add(line{at: at, actor: r.Author, text: fmt.Sprint("warning ", fields["reason"]), detail: fmt.Sprint(": ", fields["message"]), weight: cause})
		}
	case r.Deleted && (kind == "Pod" || len(r.Object.GetOwnerReferences()) == 0) && r.Author != history.User:
		t.add(line{at: at, actor: r.Author, text: label + " is gone", weight: progress})
	case kind == "Pod" && r.Author == history.Kubelet:
		if status := podStatus(r.Object); previous == nil || status != podStatus(previous) {
			l := line{at: at, actor: r.Author, text: label + " " + status, weight: cause}
			if status == "ContainerCreating" || status == "PodInitializing" || status == "Succeeded" {
				l.weight = background
			}
			t.add(l)
		}
	}
}

// fit leaves out the lightest lines, earliest first, until the rest fit.
func (t *teller) fit(limit int) (story []string) {
	dropped := 0
	for len(t.lines)+min(dropped, 1) > limit {
		// The last lines lead up to the failure, whatever they are.
		candidates := t.lines[1 : len(t.lines)-min(3, limit/2)]
		i := 1 + slices.Index(candidates, slices.MinFunc(candidates, func(a, b *line) int { return cmp.Compare(a.weight, b.weight) }))
		t.lines, dropped = slices.Delete(t.lines, i, i+1), dropped+1
	}
	for _, l := range t.lines {
		story = append(story, l.String())
	}
	if dropped > 0 {
		story = append(story, fmt.Sprintf("(%d lesser events are only in the history)", dropped))
	}
	return story
}
