package scenario

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A Position is where something stands in a file.
type Position struct {
	File string
	Line int
	// pairs are the keys and values of the mapping that stands there, if one does.
	pairs []pair
}

type pair struct{ key, value *yaml.Node }

func (p Position) String() string {
	if p.Line == 0 {
		return Display(p.File)
	}
	return fmt.Sprintf("%s:%d", Display(p.File), p.Line)
}

// Of is the position of a key, or p if the key is absent.
func (p Position) Of(key string) Position {
	for _, pair := range p.pairs {
		if pair.key.Value == key {
			return Position{File: p.File, Line: pair.key.Line}
		}
	}
	return p
}

// KeysBut lists the keys that were written, other than the given ones.
func (p Position) KeysBut(but ...string) (keys []string) {
	for _, pair := range p.pairs {
		if !slices.Contains(but, pair.key.Value) {
			keys = append(keys, pair.key.Value)
		}
	}
	return keys
}

func (p Position) has(key string) bool { return slices.Contains(p.KeysBut(), key) }

// Display shortens a path that lies under the working directory.
func Display(path string) string {
	wd, _ := os.Getwd() // without one, the path stays as it is
	if relative, err := filepath.Rel(wd, path); err == nil && filepath.IsLocal(relative) {
		return relative
	}
	return path
}

// A Mistake is something wrong in a file that the user wrote.
type Mistake struct {
	Pos     Position
	Message string
}

func (m *Mistake) Error() string { return m.Pos.String() + ": " + m.Message }

// Mistakef returns a *Mistake at p.
func (p Position) Mistakef(format string, args ...any) error {
	return &Mistake{p, fmt.Sprintf(format, args...)}
}

// mistakes collects everything that is wrong, so that all of it is reported at once.
type mistakes []*Mistake

func (m *mistakes) addf(at Position, format string, args ...any) {
	*m = append(*m, &Mistake{at, fmt.Sprintf(format, args...)})
}

func (m *mistakes) err() error {
	if len(*m) == 0 {
		return nil
	}
	sorted := slices.SortedStableFunc(slices.Values(*m), func(a, b *Mistake) int {
		return cmp.Or(strings.Compare(a.Pos.File, b.Pos.File), a.Pos.Line-b.Pos.Line)
	})
	var lines []string
	for _, mistake := range sorted {
		// Shared files are read once for each scenario.
		if !slices.Contains(lines, mistake.Error()) {
			lines = append(lines, mistake.Error())
		}
	}
	return fmt.Errorf("%s", strings.Join(lines, "\n"))
}
