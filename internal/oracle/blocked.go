package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// blocked notes the requests that failed because the API server would have had to call beyond
// loopback. What lies behind them was not tested, whatever the verdict.
func blocked(h *history.History) (notes []string) {
	for _, e := range h.Entries {
		r := e.Request
		if r == nil || r.Answer == nil || !r.Answer.Blocked {
			continue
		}
		note := fmt.Sprintf("the %s's %s of %s was refused, as the API server reaches no node, pod or address beyond loopback; what depends on it was not tested",
			r.Actor, r.Verb, strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/"))
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}

// unmatched lists the calls that no fake had an answer for.
func unmatched(h *history.History) (notes []string) {
	const most = 20
	for _, e := range h.Entries {
		if r := e.Request; r != nil && r.Fake != "" && r.Op == "" && len(notes) < most {
			if note := fmt.Sprintf("the fake %s refused %s %s, which it has no route for", r.Fake, r.Method, r.Path); !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}
