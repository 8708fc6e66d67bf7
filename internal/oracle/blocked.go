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
		note := fmt.Sprintf("the %s's %s of %s was refused, as no fake can answer it and the API server reaches only loopback; what depends on it was not tested",
			r.Actor, r.Verb, strings.TrimSuffix(r.Resource+"/"+r.Subresource, "/"))
		if !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	return notes
}
