package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Fingerprint is equal for states that differ only in noise, and in how they came about.
type Fingerprint [sha256.Size]byte

// Fingerprint returns that of the end of a history.
func (n Noise) Fingerprint(h *history.History) Fingerprint {
	s := Take(h, n.Names...)
	facts, sum := s.Facts(), sha256.New()
	for _, key := range slices.Sorted(maps.Keys(facts)) {
		d := Difference{Key: key}
		if d.IsCount() || len(n.Fields) > 0 && slices.Contains(n.Fields, d.General()) {
			continue
		}
		value := facts[key]
		if secret, ok := value.(Secret); ok {
			value = secret.value
		}
		fmt.Fprintln(sum, key, value)
	}
	fmt.Fprintln(sum, len(s.Pods), s.Trouble())
	return Fingerprint(sum.Sum(nil))
}
