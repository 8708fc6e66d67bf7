package history

import (
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// Restore completes a history that was read from a file: with the schemas of the built-in
// kinds, which are not saved, and with the fields that earlier releases had only as text.
func (h *History) Restore() {
	h.Kinds = h.Kinds.WithSchemas(kinds.BuiltIn())
	for _, e := range h.Entries {
		if f := e.Fault; f != nil && f.Watch == "" {
			if words := strings.Fields(f.Target); len(words) > 1 && words[0] == "watch" {
				f.Watch = words[1]
			}
		}
		if r := e.Request; r != nil && r.Answer != nil && r.ToAPI() && !r.Answer.Injected && r.Answer.Cause == "" {
			r.Answer.Cause = CauseOf(r.Answer.Code, r.Answer.Message)
			if r.Deletes == nil {
				r.Learn(*r.Answer)
			}
		}
	}
}
