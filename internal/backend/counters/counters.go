// Package counters builds Go programs that count which of their code runs, and reads the counts from outside.
// Go itself writes them out only at a clean exit, and a controller is killed.
package counters

import (
	"cmp"
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/cover"
)

// A Meter knows the programs that it has built, and all that they have reached. The zero value is ready, and safe for concurrent use.
type Meter struct {
	mu       sync.Mutex
	programs []*program
	profile  cover.Profile
	failure  error
}

type program struct {
	path string
	// folders has those of its own packages, by their import paths.
	folders map[string]string
	// from and to enclose its counters in memory.
	from, to uint64
	// first has, by package and function, the index of the first block in the profile. It is -1 for generated code.
	first [][]int
}

// Build compiles the Go package or file at source into the file output, beside which the program will write what it needs to.
func (m *Meter) Build(ctx context.Context, source, output string, flags ...string) error {
	if runtime.GOOS != "linux" {
		m.fail(errors.New("it can be read only on Linux"))
		return controller.Build(ctx, source, output, flags...)
	}
	if err := controller.Build(ctx, source, output, append([]string{"-cover", "-covermode=count"}, flags...)...); err != nil {
		return err
	}
	listed, err := controller.Go(ctx, source, append([]string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}} {{.Dir}}{{end}}"}, flags...)...)
	if err != nil {
		return err
	}
	p := &program{path: output, folders: map[string]string{}}
	for line := range strings.Lines(string(listed)) {
		name, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
		p.folders[name] = folder
	}
	m.fail(p.locate())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.programs = append(m.programs, p)
	return os.MkdirAll(p.metaDir(), 0o700)
}

func (p *program) metaDir() string { return p.path + "-cover" }

// locate finds the counters, which the linker puts together.
func (p *program) locate() error {
	file, err := elf.Open(p.path)
	if err != nil {
		return err
	}
	defer file.Close()
	symbols, _ := file.Symbols() // then neither is found
	for _, symbol := range symbols {
		switch symbol.Name {
		case "runtime.covctrs":
			p.from = symbol.Value
		case "runtime.ecovctrs":
			p.to = symbol.Value
		}
	}
	if p.to <= p.from || file.Type != elf.ET_EXEC {
		p.to = 0
		return errors.New("its build flags or GOFLAGS strip the program, or make it position-independent")
	}
	return nil
}

func (m *Meter) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.failure = cmp.Or(m.failure, err)
}

func (m *Meter) find(path string) int {
	return slices.IndexFunc(m.programs, func(p *program) bool { return p.path == path })
}

// Env has what a program needs in its environment, if it was built here.
func (m *Meter) Env(path string) map[string]string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := m.find(path); i >= 0 {
		return map[string]string{"GOCOVERDIR": m.programs[i].metaDir()}
	}
	return nil
}

// Readings gather what some processes have reached. The zero value is ready.
type Readings struct {
	mu sync.Mutex
	// counts has those of each process when it was last read.
	counts  map[*process.Process][]uint32
	reached cover.Blocks
}

// Take returns what has been reached since it was last called.
func (r *Readings) Take() cover.Blocks {
	r.mu.Lock()
	defer r.mu.Unlock()
	reached := r.reached
	r.reached = cover.Blocks{}
	return reached
}

// Read adds what a process has run since it was last read. One that has ended, or has not begun its main, adds nothing.
func (m *Meter) Read(child *process.Process, into *Readings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := m.find(child.Program())
	if i < 0 || m.programs[i].to == 0 {
		return
	}
	p := m.programs[i]
	counts, err := p.counts(child.Pid())
	if err == nil && p.first == nil {
		err = p.describe(&m.profile.Code)
	}
	if err != nil {
		m.failure = err
		return
	}
	into.mu.Lock()
	defer into.mu.Unlock()
	if into.counts == nil {
		into.counts = map[*process.Process][]uint32{}
	}
	ran := cover.Of(p.ran(counts, into.counts[child])...)
	into.counts[child] = counts
	into.reached = into.reached.With(ran)
	m.profile.Reached = m.profile.Reached.With(ran)
}

// Profile has all that has been reached so far. If that has no code though a program was built, the error says why.
func (m *Meter) Profile() (cover.Profile, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.profile.Code) == 0 {
		return cover.Profile{}, m.failure
	}
	return m.profile, nil
}

// Source returns the path on this machine of a block's File, or "".
func (m *Meter) Source(file string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.programs {
		if source := p.source(file); source != "" {
			return source
		}
	}
	return ""
}

// source takes a file by its package's import path or, if it was built by itself, by its own.
func (p *program) source(file string) string {
	if filepath.IsAbs(file) {
		return file
	} else if folder := p.folders[path.Dir(file)]; folder != "" {
		return filepath.Join(folder, path.Base(file))
	}
	return ""
}

func (p *program) counts(pid int) ([]uint32, error) {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	raw := make([]byte, p.to-p.from)
	if _, err := memory.ReadAt(raw, int64(p.from)); err != nil {
		return nil, err
	}
	counts := make([]uint32, len(raw)/4)
	_, err = binary.Decode(raw, binary.NativeEndian, counts)
	return counts, err
}

// ran lists the blocks whose counts have grown. A function that has been called has its
// number of blocks, its package's number from 1 and its own, and then a count for each block.
func (p *program) ran(counts, before []uint32) (blocks []int) {
	const header = 3
	for i := 0; i+header < len(counts); i++ {
		size, pkg, function := int(counts[i]), int(counts[i+1])-1, int(counts[i+2])
		if size == 0 {
			continue
		}
		if pkg >= 0 && pkg < len(p.first) && function < len(p.first[pkg]) && p.first[pkg][function] >= 0 {
			for n := range min(size, len(counts)-i-header) {
				if at := i + header + n; counts[at] != 0 && (before == nil || counts[at] != before[at]) {
					blocks = append(blocks, p.first[pkg][function]+n)
				}
			}
		}
		i += header + size - 1
	}
	return blocks
}

// describe adds what the program has said of its code.
func (p *program) describe(code *cover.Code) error {
	files, _ := filepath.Glob(filepath.Join(p.metaDir(), "covmeta.*")) // the folder is our own
	if len(files) == 0 {
		return errors.New("the program did not describe its code")
	}
	text, err := os.ReadFile(files[0])
	if err != nil {
		return err
	}
	packages, err := readMeta(text)
	if err != nil {
		return err
	}
	generated := map[string]bool{}
	p.first = make([][]int, len(packages))
	for i, functions := range packages {
		for _, blocks := range functions {
			first := -1
			if len(blocks) > 0 && !p.isGenerated(blocks[0].File, generated) {
				first = len(*code)
				*code = append(*code, blocks...)
			}
			p.first[i] = append(p.first[i], first)
		}
	}
	return nil
}

// isGenerated keeps its answers in known. Each field of a spec has code of its own to copy it, which is nothing new.
func (p *program) isGenerated(file string, known map[string]bool) bool {
	if _, ok := known[file]; !ok {
		top, err := parser.ParseFile(token.NewFileSet(), p.source(file), nil, parser.PackageClauseOnly|parser.ParseComments)
		known[file] = err == nil && ast.IsGenerated(top)
	}
	return known[file]
}
