package history

import (
	"cmp"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// attribute names the author of each revision. A write is known by the version
// that it returned. One that removes the object may return none, and is known by its target.
func attribute(entries []Entry, catalog kinds.Catalog) []Entry {
	type target struct {
		resource        schema.GroupResource
		namespace, name string
	}
	writes, deleters, latest := map[uint64][]*Request{}, map[target]Actor{}, map[types.UID]*unstructured.Unstructured{}
	for _, e := range entries {
		if r := e.Request; r != nil && r.Answer != nil && r.Answer.Changed {
			writes[r.Answer.Version] = append(writes[r.Answer.Version], r)
			if r.Verb == "delete" || r.Subresource == "eviction" || (r.Verb != "create" && r.Answer.Version == 0) {
				deleters[target{r.GroupResource(), r.Namespace, r.Name}] = r.Actor
			}
			for _, name := range r.Deletes {
				deleters[target{r.GroupResource(), r.Namespace, name}] = r.Actor
			}
		}
		if r := e.Revision; r != nil {
			kind, _ := catalog.ForObject(r.Object)
			t := target{kind.GroupResource(), r.Object.GetNamespace(), r.Object.GetName()}
			var author Actor
			// A patch that changes nothing returns the latest version, which may be of another's write to the status.
			if i := slices.IndexFunc(writes[r.Version()], func(w *Request) bool {
				return w.Subresource != "" || !kind.BuiltIn() || !onlyStatus(latest[r.Object.GetUID()], r.Object)
			}); i >= 0 {
				author = writes[r.Version()][i].Actor
			}
			latest[r.Object.GetUID()] = r.Object
			if r.Deleted || r.Object.GetDeletionTimestamp() != nil {
				author = cmp.Or(author, deleters[t])
				delete(deleters, t)
			}
			if r.Author == "" { // or else another history may share it
				r.Author = cmp.Or(author, Kubernetes)
			}
		}
	}
	return entries
}

// onlyStatus reports whether a revision changes a status, and nothing else.
func onlyStatus(before, after *unstructured.Unstructured) bool {
	return before != nil && !reflect.DeepEqual(before.Object["status"], after.Object["status"]) && len(Changes(before, after, Ignored{"status"})) == 0
}
