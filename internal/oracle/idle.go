package oracle

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// idleFaults doubts a run in which a fault did not do what it was for.
func (j *judge) idleFaults() {
	armed, fired, conflicted := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range j.h.Entries {
		if f := e.Fault; f != nil {
			armed[f.Name], fired[f.Name] = true, fired[f.Name] || f.State == history.Fired
		}
		if r := e.Request; r != nil && r.Answer != nil && r.Answer.Code == http.StatusConflict {
			conflicted[r.Fault] = true
		}
	}
	for _, step := range j.s.Steps {
		switch f := step.Inject; {
		case f == nil || !armed[f.Name]:
		case !fired[f.Name]:
			j.doubtf("the fault %q never fired: %s", f.Name, cmp.Or(j.unknownResource(&f.Match), whyUnfired(f)))
		case cmp.Or(f.Then, f.Do) == scenario.Conflict && !conflicted[f.Name]:
			j.doubtf("the fault %q caused no conflict: %s", f.Name, j.whyNoConflict())
		}
	}
	for _, e := range j.s.Experiments() {
		if !e.OnPods() && armed[e.Name()] && !fired[e.Name()] {
			j.doubtf("the experiment %q never fired: nothing fitted %s while it was on", e.Name(), &e.Faults[0].Match)
		}
	}
}

func whyUnfired(f *scenario.Fault) string {
	why := "nothing fitted " + f.Match.String()
	if f.Skip > 0 {
		why += fmt.Sprintf(" beyond the %d to skip", f.Skip)
	}
	if f.After != nil {
		why += " after " + f.After.String()
	}
	if f.Do == scenario.StaleList {
		why += " as a list with resourceVersion=0; that takes a restart, and a client that does not stream its lists"
	}
	if f.Do == scenario.Conflict {
		why += " with a resource version, which a conflict needs"
	}
	return why
}

func (j *judge) whyNoConflict() string {
	for _, e := range j.h.Entries {
		if r := e.Request; r != nil && r.Actor == history.Injected && r.Refused() {
			return "the rival's write was refused: " + r.Answer.Why()
		}
	}
	return "the write that it struck did not get a 409"
}

// idleInvariants doubts a run in which an invariant had nothing to look at.
func (j *judge) idleInvariants() {
	seen := map[schema.GroupKind]bool{}
	for _, e := range j.h.Entries {
		if e.Revision != nil && !history.IsRootCA(e.Revision.Object) {
			seen[history.IDOf(e.Revision.Object).GroupKind] = true
		}
	}
	for _, i := range j.s.Invariants {
		switch kind, known := j.h.Kinds.Find(i.Each); {
		case i.Each == "":
		case !known:
			j.doubtAbout(i.Name, "%s: the cluster has no kind %q%s", i.Name, i.Each, suggest.Hint(i.Each, j.h.Kinds.Names()))
		case !seen[kind.GroupKind()]:
			j.doubtAbout(i.Name, "%s checked nothing: no %s appears in the history", i.Name, kind.Name)
		// Included invariants serve many scenarios, and some of those rightly end with a delete.
		case i.Eventually != nil && i.Pos.File == j.s.Pos.File && len(j.final.List(kind)) == 0:
			j.doubtAbout(i.Name, "%s checked nothing, as no %s was left at the end; put an `assert` before the delete in its place", i.Name, i.Each)
		}
		for _, m := range []*scenario.Match{i.After, i.Never, i.FollowedBy} {
			if unknown := j.unknownResource(m); unknown != "" {
				j.doubtAbout(i.Name, "%s: %s", i.Name, unknown)
			}
		}
	}
}

func (j *judge) unknownResource(m *scenario.Match) string {
	if m == nil || m.Resource == "" {
		return ""
	}
	resource, _, _ := strings.Cut(m.Resource, "/")
	if _, known := j.h.Kinds.Find(resource); known {
		return ""
	}
	return fmt.Sprintf("the cluster has no resource %q%s", resource, suggest.Hint(resource, j.h.Kinds.Resources()))
}
