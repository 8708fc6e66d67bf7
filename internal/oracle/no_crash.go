package oracle

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func noCrash(j *judge) *Violation {
	for _, e := range j.h.Entries {
		if p := e.Process; p != nil && (p.State == history.Panicked || p.State == history.Exited) {
			return &Violation{Message: fmt.Sprintf("the controller %s %s: %s", history.ProcessName(p.Name, p.Replica), p.State, p.Detail), At: e.At, Cause: crashCause(p.Detail)}
		}
	}
	return nil
}

// sourceLine fits the frame of a stack that a panic's report ends with.
var sourceLine = regexp.MustCompile(`\S+\.go:\d+$`)

// crashCause tells one panic from another by its place or, without one, by its words.
func crashCause(detail string) string {
	line, _, _ := strings.Cut(detail, "\n")
	return cmp.Or(sourceLine.FindString(line), gist(strings.ReplaceAll(line, `"`, "")))
}
