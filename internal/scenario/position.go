package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
)

// A Position is where something stands in a file.
type Position struct {
	File string
	Line int
	// Pairs are the keys and values of the mapping that stands there, if one does.
	Pairs []Pair
}

// A Pair is a key and its value, as they are written.
type Pair struct{ Key, Value *yaml.Node }

func (p Position) String() string {
	if p.Line == 0 {
		return Display(p.File)
	}
	return fmt.Sprintf("%s:%d", Display(p.File), p.Line)
}

// Of is the position of a key, or p if the key is absent.
func (p Position) Of(key string) Position {
	for _, pair := range p.Pairs {
		if pair.Key.Value == key {
			return Position{File: p.File, Line: pair.Key.Line}
		}
	}
	return p
}

// KeysBut lists the keys that were written, other than the given ones.
func (p Position) KeysBut(but ...string) (keys []string) {
	for _, pair := range p.Pairs {
		if !slices.Contains(but, pair.Key.Value) {
			keys = append(keys, pair.Key.Value)
		}
	}
	return keys
}

// Has reports whether a key is written.
func (p Position) Has(key string) bool { return p.Value(key) != nil }

// Value returns what is written under a key, or nil.
func (p Position) Value(key string) *yaml.Node {
	for _, pair := range p.Pairs {
		if pair.Key.Value == key {
			return pair.Value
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

// Absolute is the opposite of Display. Without a working directory it gives "", and reading that reports it.
func Absolute(path string) string {
	path, _ = filepath.Abs(path)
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
