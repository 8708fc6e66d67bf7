package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// passingRefusals are 403s that Kubernetes gives to a sound controller, for a moment.
var passingRefusals = []string{"because it is being terminated", "error looking up service account", "custom resource definition is terminating"}

// noForbidden finds a 403 that no fault caused, which as a rule is a gap in the controller's RBAC.
func noForbidden(h *history.History) *Violation {
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.Controller || r.Fake != "" || r.Answer == nil || r.Answer.Injected || r.Answer.Code != http.StatusForbidden {
			continue
		}
		if !slices.ContainsFunc(passingRefusals, func(text string) bool { return strings.Contains(r.Answer.Message, text) }) {
			return &Violation{Message: fmt.Sprintf("%s was refused with 403: %s", r, cmp.Or(r.Answer.Message, "its roles do not allow that")), At: e.At}
		}
	}
	return nil
}

// singleLeader finds a replica that writes after every lease that it held has gone to another.
func singleLeader(h *history.History) *Violation {
	// claims has, for each process, the identity under which it took each lease.
	claims, holders := map[string]map[string]string{}, map[string]string{}
	for _, e := range h.Entries {
		switch r := e.Request; {
		case e.Process != nil && e.Process.State == history.Started:
			claims[history.ProcessName(e.Process.Name, e.Process.Replica)] = map[string]string{}
		case e.Revision != nil && e.Revision.Object.GetKind() == "Lease":
			lease := e.Revision.Object
			holders[lease.GetNamespace()+"/"+lease.GetName()], _, _ = unstructured.NestedString(lease.Object, "spec", "holderIdentity")
		case r == nil || r.Replica == 0 || !r.IsWrite() || r.DryRun:
		case r.Claim() != "":
			if own := claims[history.ProcessName(r.Controller, r.Replica)]; own != nil && r.Answer != nil && r.Answer.Changed {
				own[r.Namespace+"/"+r.Name] = r.Claim()
			}
		case !r.Chatter() && !strings.HasSuffix(r.Resource, "reviews"):
			name := history.ProcessName(r.Controller, r.Replica)
			leases := slices.Sorted(maps.Keys(claims[name]))
			if len(leases) > 0 && !slices.ContainsFunc(leases, func(lease string) bool { return holders[lease] == "" || holders[lease] == claims[name][lease] }) {
				return &Violation{Message: fmt.Sprintf("%s sent %s after another replica had taken the lease %s", name, r, leases[0]), At: e.At}
			}
		}
	}
	return nil
}

// watchedElsewhere doubts a run in which the controller can have seen none of the user's
// objects, as when its Deployment confines it to its own namespace.
func watchedElsewhere(h *history.History) (doubt string) {
	watched, written := map[string][]string{}, []*history.Request{}
	for _, e := range h.Entries {
		switch r := e.Request; {
		case r == nil:
		case r.Actor == history.User:
			written = append(written, r)
		case r.Verb == "watch":
			watched[r.Resource] = append(watched[r.Resource], r.Namespace)
		}
	}
	for _, r := range written {
		namespaces := watched[r.Resource]
		if slices.Contains(namespaces, "") || slices.Contains(namespaces, r.Namespace) {
			return ""
		}
		if len(namespaces) > 0 {
			doubt = fmt.Sprintf("the controller watches %s only in the namespace %s, so it saw nothing of the scenario; put the objects there, or give it ${NAMESPACE}", r.Resource, namespaces[0])
		}
	}
	return doubt
}
