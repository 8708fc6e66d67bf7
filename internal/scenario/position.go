package scenario

import (
	"cmp"
	"errors"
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

func (p Position) String() string { return place(Display(p.File), p.Line) }

func place(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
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

func (p Position) has(key string) bool { return p.value(key) != nil }

// value returns what is written under a key, or nil.
func (p Position) value(key string) *yaml.Node {
	for _, pair := range p.pairs {
		if pair.key.Value == key {
			return pair.value
		}
	}
	return nil
}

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
	// Shared files are decoded once for each scenario.
	seen, shown := map[string]bool{}, map[string]string{}
	for _, mistake := range sorted {
		file := mistake.Pos.File
		if shown[file] == "" {
			shown[file] = Display(file)
		}
		if line := place(shown[file], mistake.Pos.Line) + ": " + mistake.Message; !seen[line] {
			lines, seen[line] = append(lines, line), true
		}
	}
	return errors.New(strings.Join(lines, "\n"))
}
