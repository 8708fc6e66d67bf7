package oracle

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// always passes over a revision that lacks what it reads, as every new object lacks its
// status, and says so. An object or a field that it needs and that is taken away breaks it.
func (j *judge) always(i *scenario.Invariant) {
	inputs := inputsOf(i, j.h.Kinds)
	held := map[types.UID]bool{}
	lost := map[types.UID]bool{}
	fakes := map[string]map[string]any{} // as they were before the entry
	var checked, passed int
	var missing string
	begun := false // what the set-up lacks is not worth a note
	for e, state := range j.h.Replay() {
		begun = begun || e.Step != nil
		selves, decides := inputs.subjectsOf(i, e, state)
		for _, self := range selves {
			vars, uid := expr.Vars{State: state, Self: self}, uidOf(self)
			if !j.applies(i, vars) {
				continue
			}
			holds, err := i.Always.Holds(vars)
			lacks := errors.Is(err, expr.ErrMissing)
			lost[uid] = lacks && (lost[uid] || held[uid] && takesAway(e, state, fakes))
			held[uid] = holds
			switch {
			case !decides:
			case err != nil && !lacks:
				j.noting(false, i.Always.Pos.Mistakef("%v", err))
				return
			case holds:
				checked++
			case !lacks || lost[uid]:
				j.violatef(i.Name, e.At, "%s%s", about(vars), i.Always.Explain(vars))
				return
			case !i.Always.Reads("oldSelf") || state.Previous(self) != nil:
				if passed == 0 {
					missing = about(vars) + i.Always.Explain(vars)
				}
				if begun {
					passed++
				}
			}
		}
		if e.Fake != nil {
			fakes[e.Fake.Name] = e.Fake.State
		}
	}
	if missing != "" && checked == 0 {
		j.doubtAbout(i.Name, "%s checked nothing, as what it reads never existed: %s", i.Name, missing)
	} else if passed > 0 {
		j.Notes = append(j.Notes, fmt.Sprintf("%s passed over %d of %d revisions, which lacked what it reads: %s", i.Name, passed, passed+checked, missing))
	}
}

// alwaysInputs is what an `always` and its `when` read beside the subject.
type alwaysInputs struct {
	kinds []schema.GroupKind
	fakes bool
	// ofWrites is set if they read the subject's status or last revision. A status must trail
	// what it reports, so it can be wrong only when it is written.
	ofWrites bool
}

func inputsOf(i *scenario.Invariant, catalog kinds.Catalog) (inputs alwaysInputs) {
	for _, e := range []*scenario.Expr{i.Always, i.When} {
		if e == nil {
			continue
		}
		for _, name := range e.Kinds() {
			kind, _ := catalog.Find(name)
			inputs.kinds = append(inputs.kinds, kind.GroupKind())
		}
		inputs.fakes = inputs.fakes || e.Reads("fakes")
		inputs.ofWrites = inputs.ofWrites || e.Reads("self.status") || e.Reads("oldSelf")
	}
	return inputs
}

// subjectsOf returns those for which an entry may change the answer, and whether a wrong answer then counts.
func (in alwaysInputs) subjectsOf(i *scenario.Invariant, e history.Entry, state *history.State) (selves []*unstructured.Unstructured, decides bool) {
	if self, ok := revisionOf(i, e, state); ok {
		return []*unstructured.Unstructured{self}, true
	}
	read := in.fakes && e.ChangesState()
	if e.Revision != nil {
		read = slices.Contains(in.kinds, history.IDOf(e.Revision.Object).GroupKind)
	}
	if !read {
		return nil, false
	}
	return subjects(i, state), !in.ofWrites
}

// takesAway reports whether an entry removes an object, a field, or a part of a fake's state.
func takesAway(e history.Entry, state *history.State, fakes map[string]map[string]any) bool {
	var changes []history.Change
	switch r := e.Revision; {
	case e.Fake != nil:
		changes = history.Diff(fakes[e.Fake.Name], e.Fake.State)
	case r == nil:
	case r.Deleted:
		return true
	case state.Previous(r.Object) != nil:
		changes = history.Changes(state.Previous(r.Object), r.Object, nil)
	}
	return slices.ContainsFunc(changes, func(c history.Change) bool { return c.To == nil })
}
