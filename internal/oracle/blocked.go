package oracle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Blocked notes the requests that failed because the API server would have had to call beyond
// loopback. What lies behind them was not tested, whatever the verdict. h may be nil.
func Blocked(h *history.History) (notes []string) {
	if h == nil {
		return nil
	}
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
