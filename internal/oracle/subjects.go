package oracle

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// subjects lists the objects that an invariant speaks of; with no `each`, one nil.
func subjects(i *scenario.Invariant, state *history.State) []*unstructured.Unstructured {
	if i.Each == "" {
		return []*unstructured.Unstructured{nil}
	}
	kind, _ := state.Kinds.Find(i.Each)
	return state.List(kind)
}

func (j *judge) applies(i *scenario.Invariant, vars expr.Vars) bool {
	if i.When == nil {
		return true
	}
	applies, err := i.When.Applies(vars)
	if err != nil {
		err = i.When.Pos.Mistakef("%v", err)
	}
	return j.noting(applies, err)
}

// about opens a message with the subject's name.
func about(vars expr.Vars) string {
	if vars.Self == nil {
		return ""
	}
	return vars.State.Label(vars.Self) + " "
}

func uidOf(self *unstructured.Unstructured) types.UID {
	if self == nil {
		return ""
	}
	return self.GetUID()
}

// revisionOf returns the subject that an entry gives an invariant to look at, and whether there is one.
func revisionOf(i *scenario.Invariant, e history.Entry, state *history.State) (self *unstructured.Unstructured, ok bool) {
	if i.Each == "" || e.Revision == nil {
		return nil, i.Each == "" && e.ChangesState()
	}
	kind, _ := state.Kinds.Find(i.Each)
	return e.Revision.Object, !e.Revision.Deleted && !history.IsRootCA(e.Revision.Object) && history.IDOf(e.Revision.Object).GroupKind == kind.GroupKind()
}
