package oracle

import (
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func noCrash(j *judge) *Violation {
	for _, e := range j.h.Entries {
		if p := e.Process; p != nil && (p.State == history.Panicked || p.State == history.Exited) {
			return &Violation{Message: fmt.Sprintf("the controller %s %s: %s", history.ProcessName(p.Name, p.Replica), p.State, p.Detail), At: e.At}
		}
	}
	return nil
}
