// Package cover says which of a Go program's code has run.
package cover

import (
	"cmp"
	"fmt"
	"math/big"
	"math/bits"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// largest is how many of the functions that were not reached a Summary lists.
const largest = 10

// A Block is a stretch of code with no branch in it.
type Block struct {
	// File begins with its package's import path.
	File, Function                   string
	Line, Column, EndLine, EndColumn int
	Statements                       int
}

// Code is the blocks of some programs. Blocks refers to them by their index.
type Code []Block

const blockFormat = "%q %q %d %d %d %d %d\n"

// MarshalText gives each block a line.
func (c Code) MarshalText() (text []byte, err error) {
	for _, b := range c {
		text = fmt.Appendf(text, blockFormat, b.File, b.Function, b.Line, b.Column, b.EndLine, b.EndColumn, b.Statements)
	}
	return text, nil
}

// UnmarshalText reads what MarshalText wrote.
func (c *Code) UnmarshalText(text []byte) error {
	for line := range strings.Lines(string(text)) {
		var b Block
		if _, err := fmt.Sscanf(line, blockFormat, &b.File, &b.Function, &b.Line, &b.Column, &b.EndLine, &b.EndColumn, &b.Statements); err != nil {
			return err
		}
		*c = append(*c, b)
	}
	return nil
}

// Blocks is a set. The zero value is empty, and no method changes one.
type Blocks struct{ bits *big.Int }

// Of returns the set of some indexes.
func Of(indexes ...int) Blocks {
	b := Blocks{new(big.Int)}
	for _, i := range indexes {
		b.bits.SetBit(b.bits, i, 1)
	}
	return b
}

func (b Blocks) number() *big.Int { return cmp.Or(b.bits, new(big.Int)) }

// Has reports whether a block is among them.
func (b Blocks) Has(index int) bool { return b.number().Bit(index) == 1 }

// With returns the union.
func (b Blocks) With(other Blocks) Blocks { return Blocks{new(big.Int).Or(b.number(), other.number())} }

// Shared returns the blocks that are in both.
func (b Blocks) Shared(other Blocks) Blocks {
	return Blocks{new(big.Int).And(b.number(), other.number())}
}

// Without returns the blocks that another set lacks.
func (b Blocks) Without(other Blocks) Blocks {
	return Blocks{new(big.Int).AndNot(b.number(), other.number())}
}

// Exceeds reports whether it has a block that another lacks.
func (b Blocks) Exceeds(other Blocks) bool { return b.Without(other).number().Sign() != 0 }

// MarshalText writes it in hexadecimal.
func (b Blocks) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%#x", b.number()), nil }

// UnmarshalText reads what MarshalText wrote.
func (b *Blocks) UnmarshalText(text []byte) error {
	b.bits = new(big.Int)
	return b.bits.UnmarshalText(text)
}

// A Profile is some code, and what of it has run.
type Profile struct {
	Code    Code   `json:"code"`
	Reached Blocks `json:"reached"`
}

// With adds what another profile has reached, and its code if this has none.
func (p Profile) With(other Profile) Profile {
	if len(p.Code) == 0 {
		return other
	}
	reached := sets.New[Block]()
	for i, b := range other.Code {
		if other.Reached.Has(i) {
			reached.Insert(b)
		}
	}
	var more []int
	for i, b := range p.Code {
		if reached.Has(b) {
			more = append(more, i)
		}
	}
	return Profile{p.Code, p.Reached.With(Of(more...))}
}

// String is the profile as `go test -coverprofile` writes one.
func (p Profile) String() string {
	var text strings.Builder
	text.WriteString("mode: set\n")
	for i, b := range p.Code {
		count := 0
		if p.Reached.Has(i) {
			count = 1
		}
		fmt.Fprintf(&text, "%s:%d.%d,%d.%d %d %d\n", b.File, b.Line, b.Column, b.EndLine, b.EndColumn, b.Statements, count)
	}
	return text.String()
}

// A Share is how many of some statements were reached.
type Share struct {
	Reached    int `json:"reached"`
	Statements int `json:"statements"`
}

func (s Share) String() string {
	return fmt.Sprintf("%d%% of %d statements", 100*s.Reached/max(1, s.Statements), s.Statements)
}

func (s *Share) add(b Block, reached bool) {
	s.Statements += b.Statements
	if reached {
		s.Reached += b.Statements
	}
}

// A Function is one that was never called.
type Function struct {
	Name       string `json:"name"`
	File       string `json:"file"`
	Line       int    `json:"line"`
	Statements int    `json:"statements"`
}

// A Summary is what a report says of a profile.
type Summary struct {
	// Reconciler is the files with methods of a type whose Reconcile was called. It has no statements if there is no such type.
	Reconciler Share `json:"reconciler"`
	All        Share `json:"all"`
	// Unreached has the largest of the reconciler's functions or, without one, of all.
	Unreached []Function `json:"unreached"`
}

// Summary sums the profile up.
func (p Profile) Summary() (s Summary) {
	reconciler := p.reconcilerFiles()
	called, sizes := sets.New[[2]string](), map[[2]string]*Function{}
	for i, b := range p.Code {
		s.All.add(b, p.Reached.Has(i))
		if reconciler.Has(b.File) {
			s.Reconciler.add(b, p.Reached.Has(i))
		} else if len(reconciler) > 0 {
			continue
		}
		key := [2]string{b.File, b.Function}
		if sizes[key] == nil {
			sizes[key] = &Function{Name: b.Function, File: b.File, Line: b.Line}
		}
		sizes[key].Statements += b.Statements
		if p.Reached.Has(i) {
			called.Insert(key)
		}
	}
	for key, f := range sizes {
		if !called.Has(key) {
			s.Unreached = append(s.Unreached, *f)
		}
	}
	slices.SortFunc(s.Unreached, func(a, b Function) int {
		return cmp.Or(b.Statements-a.Statements, cmp.Compare(a.File, b.File), a.Line-b.Line)
	})
	s.Unreached = s.Unreached[:min(len(s.Unreached), largest)]
	return s
}

func (p Profile) reconcilerFiles() sets.Set[string] {
	types, files := sets.New[string](), sets.New[string]()
	for i, b := range p.Code {
		if strings.HasSuffix(b.Function, ".Reconcile") && p.Reached.Has(i) {
			types.Insert(b.receiver())
		}
	}
	for _, b := range p.Code {
		if types.Has(b.receiver()) {
			files.Insert(b.File)
		}
	}
	return files
}

// receiver names the type of a method, with its package.
func (b Block) receiver() string {
	name, _, _ := strings.Cut(strings.TrimPrefix(b.Function, "*"), ".")
	return b.File[:strings.LastIndex(b.File, "/")+1] + name
}

// Len is the number of blocks in the set.
func (b Blocks) Len() (n int) {
	for _, word := range b.number().Bits() {
		n += bits.OnesCount(uint(word))
	}
	return n
}
