package oracle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// singleLeader finds a replica that writes after every lease that it held has gone to another.
func singleLeader(j *judge) *Violation {
	// claims has, for each process, the identity under which it took each lease.
	claims, holders := map[string]map[string]string{}, map[string]string{}
	for _, e := range j.h.Entries {
		switch r := e.Request; {
		case e.Process != nil && e.Process.State == history.Started:
			claims[history.ProcessName(e.Process.Name, e.Process.Replica)] = map[string]string{}
		case e.Revision != nil && e.Revision.IsElection():
			lease := e.Revision.Object
			holders[lease.GetNamespace()+"/"+lease.GetName()] = history.TermOf(lease.Object).Holder
		case r == nil || r.Replica == 0 || !r.IsWrite() && (!r.Streams() || r.Verb == "get"):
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
