package controller

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Leases follows the leader election of one replica.
type Leases struct {
	Controller string
	Replica    int
	Log        *history.Log
	Client     coordinationv1.LeasesGetter
}

// requests lists what the replica has asked of Leases since a time, and the answers.
func (l Leases) requests(since time.Duration) (found []history.Entry) {
	entries, _ := l.Log.Since(0)
	for _, e := range entries {
		if r := e.Request; r != nil && e.At >= since && r.Resource == "leases" && r.Controller == l.Controller && r.Replica == l.Replica {
			found = append(found, e)
		}
	}
	return found
}

// Lost reports whether the replica has led since a time, and has then failed to renew.
func (l Leases) Lost(since time.Duration) bool {
	var renewed bool
	var due time.Duration
	sent := map[int]time.Duration{}
	for _, e := range l.requests(since) {
		switch r := e.Request; {
		case r.Fault != "":
			renewed = false
		case r.Answer == nil:
			sent[r.ID] = e.At
		case r.Claim() != "" && r.Answer.Changed:
			// A starved leader gives up too, with no request refused.
			seconds, _, _ := unstructured.NestedInt64(r.Object.(map[string]any), "spec", "leaseDurationSeconds")
			renewed, due = true, sent[r.ID]+time.Duration(seconds)*time.Second/2
		case r.Answer.Code == 0 || r.Answer.Code >= http.StatusBadRequest:
			renewed = false
		case r.IsWrite() && renewed && e.At <= due:
			due = 0 // it gave the lease up of its own accord
		}
	}
	return due > 0 && (!renewed || l.Log.Now() > due)
}

// Release frees the leases that a dead process holds. In a cluster they would
// expire, to the same effect, but a run would spend 15 s on each crash.
func (l Leases) Release(ctx context.Context, since time.Duration) {
	holders := map[types.NamespacedName]string{}
	for _, e := range l.requests(since) {
		if r := e.Request; r.Claim() != "" {
			holders[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] = r.Claim()
		}
	}
	for lease, holder := range holders {
		patch, _ := json.Marshal([]map[string]string{
			{"op": "test", "path": "/spec/holderIdentity", "value": holder},
			{"op": "replace", "path": "/spec/holderIdentity", "value": ""},
		})
		// It fails if another has the lease by now, which is as good.
		_, _ = l.Client.Leases(lease.Namespace).Patch(ctx, lease.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	}
}
