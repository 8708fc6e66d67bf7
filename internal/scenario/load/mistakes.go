package load

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

type (
	position = scenario.Position
	pair     = scenario.Pair
)

func mistakeAt(at position, message string) *scenario.Mistake {
	return &scenario.Mistake{Pos: at, Message: message}
}

// mistakes collects everything that is wrong, so that all of it is reported at once.
type mistakes []*scenario.Mistake

func (m *mistakes) addf(at position, format string, args ...any) {
	*m = append(*m, mistakeAt(at, fmt.Sprintf(format, args...)))
}

func (m *mistakes) err() error {
	if len(*m) == 0 {
		return nil
	}
	sorted := slices.SortedStableFunc(slices.Values(*m), func(a, b *scenario.Mistake) int {
		return cmp.Or(strings.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line)
	})
	var lines []string
	// Shared files are decoded once for each scenario.
	seen := map[string]bool{}
	for _, mistake := range sorted {
		if line := mistake.Error(); !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
