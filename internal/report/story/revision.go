package story

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// store gives an event the revision at an entry.
func (s *Story) store(event, entry int, previous *unstructured.Unstructured) {
	e, r := &s.Events[event], s.history.Entries[entry].Revision
	e.Revision, e.Object, e.stored = r, history.Label(r.Object), s.history.Entries[entry].At
	if previous != nil {
		e.Changes = s.telling(history.Changes(previous, r.Object, nil))
	}
	summary, isPod := summarize(e.Changes), r.Object.GetKind() == "Pod"
	switch {
	case r.Deleted:
		summary = "is gone"
	case previous == nil:
		summary = "created"
	case r.Object.GetDeletionTimestamp() != nil && previous.GetDeletionTimestamp() == nil:
		summary = "is being deleted"
	case isPod && podStatus(r.Object) != podStatus(previous):
		summary = podStatus(r.Object)
	}
	s.byEntry[entry], s.summaries[entry] = event, e.Object+" "+summary
	named := len(e.Changes) > 0 && s.names(e.Changes[0].Path) && s.concerns(e.Object)

	if e.Request != nil && e.Actor == history.Controller {
		if len(e.Changes) > 0 && e.Request.Verb != "delete" && e.Weight > Routine {
			e.Detail, e.key = ": "+summarize(e.Changes), e.Text+e.Changes[0].Path
			// Writes that differ only in prose or in a time are alike.
			if value := history.Show(e.Changes[0].To); len(value) < 22 {
				e.key += value
			}
		}
		if named {
			e.Weight = Cause
		}
		return
	}

	e.Text, e.Detail = s.summaries[entry], ""
	switch fields := r.Object.Object; {
	case r.Object.GetKind() == "Event":
		// The kubelet's warnings repeat its pod statuses, and the endpoints controller's are routine.
		e.Text, e.Detail = strings.ToLower(fmt.Sprint(fields["type"]))+" "+fmt.Sprint(fields["reason"]), fmt.Sprint(": ", fields["message"])
		if fields["type"] == "Warning" && r.Author == history.Kubernetes && !r.Deleted && !strings.Contains(e.Text, "Endpoint") {
			e.Weight = Cause
		}
	case r.Author == history.User || r.Author == history.Setup || r.Chatter():
	case r.Deleted && (isPod || len(r.Object.GetOwnerReferences()) == 0 || r.Author == history.Controller):
		e.Weight = Progress
	case isPod && previous == nil:
		e.Weight = Background
	case isPod && summary == podStatus(r.Object):
		if e.Weight = Cause; summary == "ContainerCreating" || summary == "PodInitializing" || summary == "Succeeded" || strings.HasPrefix(summary, "Pending") {
			e.Weight = Background
		}
	case named:
		e.Weight = Progress
	}
}

// names reports whether a violation speaks of a field.
func (s *Story) names(path string) bool {
	return slices.ContainsFunc(s.breaks, func(b Break) bool { return strings.Contains(b.Message, path+" ") })
}

func (s *Story) concerns(object string) bool {
	kind, name, _ := strings.Cut(object, "/")
	return slices.ContainsFunc(s.breaks, func(b Break) bool { return strings.Contains(b.Message, kind) && strings.Contains(b.Message, name) })
}

// telling puts first the changes that say most: those that a violation names, then
// plain fields before list items, and times and prose last.
func (s *Story) telling(changes []history.Change) []history.Change {
	dullness := make(map[string]int, len(changes))
	for _, c := range changes {
		text, _ := c.To.(string)
		_, notTime := time.Parse(time.RFC3339, text)
		switch {
		case s.names(c.Path):
			dullness[c.Path] = -1
		case notTime == nil || c.To == nil || len(text) > 40 || strings.HasSuffix(c.Path, "Generation"):
			dullness[c.Path] = 100
		case c.From == nil && slices.Contains([]string{"0", "false", `""`, "{}", "[]"}, history.Show(c.To)):
			dullness[c.Path] = 50
		default:
			dullness[c.Path] = strings.Count(c.Path, ".") + strings.Count(c.Path, "[")
		}
	}
	slices.SortStableFunc(changes, func(a, b history.Change) int { return cmp.Compare(dullness[a.Path], dullness[b.Path]) })
	return changes
}

// summaryWidth is what a line has room for, beside its time, actor and request.
const summaryWidth = 110

// summarize shows as many whole changes as fit, and at least one.
func summarize(changes []history.Change) (text string) {
	for i := range changes {
		next := history.Summarize(changes[i : i+1])
		if i == 0 {
			text = next
		} else if len(text)+len(next) > summaryWidth {
			return fmt.Sprintf("%s, %d more", text, len(changes)-i)
		} else {
			text += ", " + next
		}
	}
	return cmp.Or(text, "got a new version")
}
