package convert

import (
	"net/http"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	// streamed subresources reach into a container, or through the cluster's network.
	streamed = []string{"attach", "exec", "log", "portforward", "proxy"}
)

// A write is one of the command's requests for a change, to one object.
type write struct {
	at time.Duration
	*history.Request
	kind kinds.Kind
	id   history.ObjectID
	// before and after are the stored object, where it exists and is known.
	before, after *unstructured.Unstructured
}

func (w write) label() string { return w.kind.Name + "/" + w.id.Name }

func (w write) accepted() bool { return w.Answer != nil && w.Answer.Code/100 == 2 }

func (w write) stored() bool { return w.accepted() && !w.DryRun }

func (w write) creates() bool { return w.Subresource == "" && (w.Verb == "create" || w.Creates) }

func (w write) deletes() bool { return w.Verb == "delete" }

// removes is also true of taking the finalizers off what is being deleted.
func (w write) removes() bool {
	return w.stored() && (w.deletes() || w.before != nil && w.before.GetDeletionTimestamp() != nil && len(w.finalizersAfter()) < len(w.before.GetFinalizers()))
}

func (w write) finalizersAfter() []string {
	if w.after == nil {
		return nil
	}
	return w.after.GetFinalizers()
}

// home is the namespace that the write is in, or to.
func (w write) home() string {
	if w.id.GroupKind == namespaceKind {
		return w.id.Name
	}
	return w.id.Namespace
}

// writesIn lists the writes that bear on a replay.
func writesIn(h *history.History, past *timeline) (writes []write) {
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.User || !r.ToAPI() || slices.Contains(streamed, r.Subresource) || idle(r) {
			continue
		}
		kind, known := h.Kinds.Find(r.Resource + "." + r.Group)
		if !known {
			kind = kinds.Kind{Group: r.Group, Name: r.Resource, Resource: r.Resource}
		}
		effects := r.Effects()
		if r.Creates || r.Subresource == "eviction" {
			effects = effects[1:] // the first is the same write under its own name
		}
		for _, effect := range effects {
			w := write{at: e.At, Request: effect, kind: kind}
			w.id = history.ObjectID{GroupKind: kind.GroupKind(), NamespacedName: types.NamespacedName{Namespace: r.Namespace, Name: effect.Name}}
			if w.stored() && !w.deletes() {
				w.before, w.after = past.around(w.id, w.Answer.Version)
			}
			if w.after == nil {
				w.before = past.at(w.id, w.at)
			}
			writes = append(writes, w)
		}
	}
	return withoutRetries(writes)
}

// idle reports whether a request changed nothing, and tested nothing either.
func idle(r *history.Request) bool {
	switch a := r.Answer; {
	case a == nil, r.DryRun, r.Subresource == "token":
		return false
	case a.Code == http.StatusNotFound, a.Code == http.StatusConflict, a.Code == http.StatusTooManyRequests:
		return true
	default:
		return a.Code/100 == 2 && !a.Changed
	}
}

// withoutRetries keeps only the last of several tries at the same write.
func withoutRetries(writes []write) (kept []write) {
	next := map[history.ObjectID]write{}
	for _, w := range slices.Backward(writes) {
		later, again := next[w.id]
		if next[w.id] = w; w.stored() || !again || later.deletes() != w.deletes() || !reflect.DeepEqual(later.Object, w.Object) {
			kept = append(kept, w)
		}
	}
	slices.Reverse(kept)
	return kept
}
