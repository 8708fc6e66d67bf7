package oracle

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// always passes over a revision that lacks what it reads, as every new object lacks its
// status, and says so. A field that it needs and that is taken away breaks it.
func (j *judge) always(i *scenario.Invariant) {
	held, checked, passed, missing := map[types.UID]bool{}, 0, 0, ""
	for e, state := range j.h.Replay() {
		self, ok := revisionOf(i, e, state)
		vars := expr.Vars{State: state, Self: self}
		if !ok || !j.applies(i, vars) {
			continue
		}
		holds, err := i.Always.Holds(vars)
		lacks := errors.Is(err, expr.ErrMissing)
		switch {
		case err != nil && !lacks:
			j.noting(false, i.Always.Pos.Mistakef("%v", err))
			return
		case holds:
			checked++
		case !lacks || held[uidOf(self)] && removesField(e, state):
			j.violatef(i.Name, e.At, "%s%s", about(vars), i.Always.Explain(vars))
			return
		case !i.Always.Reads("oldSelf") || state.Previous(self) != nil:
			if passed++; missing == "" {
				missing = about(vars) + i.Always.Explain(vars)
			}
		}
		held[uidOf(self)] = holds
	}
	if passed > 0 && checked == 0 {
		j.doubtAbout(i.Name, "%s checked nothing, as what it reads never existed: %s", i.Name, missing)
	} else if passed > 0 {
		j.Notes = append(j.Notes, fmt.Sprintf("%s passed over %d of %d revisions, which lacked what it reads: %s", i.Name, passed, passed+checked, missing))
	}
}

func removesField(e history.Entry, state *history.State) bool {
	if e.Revision == nil || state.Previous(e.Revision.Object) == nil {
		return false
	}
	return slices.ContainsFunc(history.Changes(state.Previous(e.Revision.Object), e.Revision.Object, nil), func(c history.Change) bool { return c.To == nil })
}
