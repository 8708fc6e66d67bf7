package history

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// LeaderAnnotation has, on a ConfigMap or an Endpoints that serves as a lock, what a Lease has in its spec.
const LeaderAnnotation = "control-plane.alpha.kubernetes.io/leader"

// A Term is what a lock says of its leader.
type Term struct {
	Holder  string `json:"holderIdentity"`
	Seconds int64  `json:"leaseDurationSeconds"`
}

// Length is how long the lock is held unless it is renewed.
func (t Term) Length() time.Duration { return time.Duration(t.Seconds) * time.Second }

// TermOf reads a lock of any kind, or the body of a write to one.
func TermOf(lock any) (term Term) {
	if record, found := leaderRecord(lock); found {
		_ = json.Unmarshal([]byte(record), &term) // what cannot be read names no leader
		return term
	}
	fields, _ := lock.(map[string]any)
	term.Holder = untyped.Text(fields, "spec", "holderIdentity")
	term.Seconds, _, _ = unstructured.NestedInt64(fields, "spec", "leaseDurationSeconds")
	return term
}

func leaderRecord(object any) (record string, found bool) {
	fields, _ := object.(map[string]any)
	record, found, _ = unstructured.NestedString(fields, "metadata", "annotations", LeaderAnnotation)
	return record, found
}

// IsElection reports whether the request is part of leader election: it is for a Lease,
// or for a ConfigMap or an Endpoints that serves as a lock.
func (r *Request) IsElection() bool {
	if !r.ToAPI() {
		return false
	}
	if r.Group == "" && (r.Resource == "configmaps" || r.Resource == "endpoints") {
		_, writesRecord := leaderRecord(r.Object)
		return writesRecord || r.OfLock
	}
	return r.Group == "coordination.k8s.io" && r.Resource == "leases"
}

// IsElection reports whether the object is a lock for leader election.
func (r *Revision) IsElection() bool {
	if Is(r.Object, "ConfigMap") || Is(r.Object, "Endpoints") {
		_, hasRecord := leaderRecord(r.Object.Object)
		return hasRecord
	}
	return r.Object.GetKind() == "Lease" && strings.HasPrefix(r.Object.GetAPIVersion(), "coordination.k8s.io/")
}

// Claim is the identity under which the request takes or renews a lock, or "".
func (r *Request) Claim() string {
	if !r.IsElection() {
		return ""
	}
	return TermOf(r.Object).Holder
}

// locks has the objects that requests have used for leader election.
type locks map[lock]bool

type lock struct{ resource, namespace, name string }

// mark sets OfLock where only an earlier request shows that r is part of an election.
func (l locks) mark(r *Request) {
	target := lock{r.GroupResource().String(), r.Namespace, r.Name}
	if r.IsElection() {
		l[target] = true
	} else if r.Verb == "get" {
		r.OfLock = l[target]
	}
}
