package oracle

import (
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func noRace(j *judge) *Violation {
	for _, e := range j.h.Entries {
		if p := e.Process; p != nil && p.State == history.Raced {
			return &Violation{Message: fmt.Sprintf("the controller %s has a data race: %s; its log has the stacks", history.ProcessName(p.Name, p.Replica), p.Detail), At: e.At, Cause: p.Detail}
		}
	}
	return nil
}
