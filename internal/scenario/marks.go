package scenario

import (
	"crypto/sha256"
	"encoding/json"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Mark is equal for scenarios that are the same up to some step.
type Mark [sha256.Size]byte

// Marks has one for the start, and one after each step. What bears only on the verdict is left out.
func (s *Scenario) Marks() []Mark {
	settings := s.Settings
	settings.Mask = nil
	settings.Disable = lists.Keep(s.Disable, func(b BuiltIn) bool { return b == Settles || b == NoCrash })
	if len(settings.Disable) == 0 {
		settings.Disable = nil
	}
	// These values were read from YAML, so they marshal.
	vars, _ := json.Marshal(s.Vars)
	world, _ := json.Marshal([]any{settings, s.StartsOn})
	marks := []Mark{sha256.Sum256(append(vars, world...))}
	for i, step := range s.Steps {
		step.MayBeRefused = false
		text, _ := json.Marshal(step)
		marks = append(marks, sha256.Sum256(append(text, marks[i][:]...)))
	}
	return marks
}
