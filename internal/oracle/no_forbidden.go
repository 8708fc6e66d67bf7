package oracle

import (
	"cmp"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// noForbidden finds a request that the controller's roles do not allow. Any other 403, as of a webhook or a quota, is an answer to handle.
func noForbidden(j *judge) *Violation {
	for _, e := range j.h.Entries {
		if r := e.Request; r != nil && r.Actor == history.Controller && r.Answer != nil && r.Answer.Cause == history.RBAC {
			message := fmt.Sprintf("%s was refused with 403: %s", r, cmp.Or(r.Answer.Message, "its roles do not allow that"))
			return &Violation{Message: message, At: e.At, Cause: r.Action(), Outcome: requestOutcome("Controller lacks the right to %s", r, j.h)}
		}
	}
	return nil
}
