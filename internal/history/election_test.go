package history

import (
	"testing"
	"time"
)

func TestIsElection(t *testing.T) {
	record := map[string]any{"metadata": map[string]any{"annotations": map[string]any{
		LeaderAnnotation: `{"holderIdentity": "one", "leaseDurationSeconds": 15}`,
	}}}
	spec := map[string]any{"spec": map[string]any{"holderIdentity": "one", "leaseDurationSeconds": int64(15)}}
	log := NewLog("run", nil)
	// In order: a get is known by the writes before it.
	for _, test := range []struct {
		request Request
		want    bool
		claim   string
	}{
		{Request{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Name: "lock", Object: spec}, true, "one"},
		{Request{Verb: "get", Resource: "configmaps", Name: "lock"}, false, ""},
		{Request{Verb: "create", Resource: "configmaps", Name: "lock", Object: record}, true, "one"},
		{Request{Verb: "get", Resource: "configmaps", Name: "lock"}, true, ""},
		{Request{Verb: "get", Resource: "configmaps", Name: "lock", Namespace: "other"}, false, ""},
		{Request{Verb: "get", Resource: "endpoints", Name: "lock"}, false, ""},
		{Request{Verb: "update", Resource: "endpoints", Name: "lock", Object: record}, true, "one"},
		{Request{Verb: "update", Resource: "configmaps", Name: "settings", Object: spec}, false, ""},
		{Request{Verb: "update", Resource: "secrets", Name: "lock", Object: record}, false, ""},
		{Request{Verb: "update", Group: "example.com", Resource: "leases", Name: "lock", Object: spec}, false, ""},
	} {
		r := log.Arrived(test.request)
		if r.IsElection() != test.want || r.Chatter() != test.want || r.Claim() != test.claim {
			t.Errorf("%s: IsElection is %t and the claim %q, want %t and %q", &r, r.IsElection(), r.Claim(), test.want, test.claim)
		}
		if length := TermOf(r.Object).Length(); test.claim != "" && length != 15*time.Second {
			t.Errorf("%s: the term is %v", &r, length)
		}
	}
}
