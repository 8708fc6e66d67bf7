package step

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// failedByCountedFault reports whether the user's last write failed because a fault struck
// its webhook, and that fault strikes only so many times. The user then writes again.
func failedByCountedFault(entries []history.Entry) bool {
	for _, e := range slices.Backward(entries) {
		if r := e.Request; r != nil && r.Actor == history.User && r.Answer != nil {
			return r.Answer.Injected && slices.ContainsFunc(entries, func(e history.Entry) bool {
				return e.Fault != nil && e.Fault.Name == r.Fault && e.Fault.Times > 0
			})
		}
	}
	return false
}
