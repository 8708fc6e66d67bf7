package runner

import (
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// Identify builds the controllers of some scenarios, and returns a digest of all that their verdicts depend on. That is
// "" if it cannot be known: a program other than one compiled by Go may load any file, and a real cluster may have changed.
func (p *Pool) Identify(ctx context.Context, sources []*load.Source) string {
	self, err := os.Executable()
	if err != nil || p.Backend.Real != nil {
		return ""
	}
	sum, files := sha256.New(), sets.New(self)
	fmt.Fprintln(sum, p.Backend.Binaries, p.Backend.APIServerFlags)
	for _, source := range sources {
		s, config := source.Sample, *source.Sample.Config
		config.Accept = nil
		if json.NewEncoder(sum).Encode([]any{s, config, config.Install.Digest}) != nil || hasExternal(&config) {
			return ""
		}
		for _, program := range p.programsOf(s) {
			command, err := p.command(ctx, program)
			if err != nil || !isCompiledGo(locate(config.Dir, command[0])) {
				return ""
			}
			for _, word := range slices.Concat(command, program.Args, slices.Collect(maps.Values(program.Env))) {
				files.Insert(locate(config.Dir, word[strings.LastIndex(word, "=")+1:]))
			}
			for _, file := range program.Files {
				_ = filepath.WalkDir(file.Abs, func(path string, _ fs.DirEntry, _ error) error { // what cannot be read has another digest
					files.Insert(path)
					return nil
				})
			}
		}
		if slices.ContainsFunc(s.Fakes, func(f scenario.Fake) bool { return f.Program != nil }) {
			return ""
		}
	}
	var digests []string
	for file := range files {
		digests = append(digests, digestOf(file))
	}
	fmt.Fprintln(sum, slices.Sorted(slices.Values(digests)))
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// locate returns the file that a word of a command would mean, if it means one.
func locate(dir, word string) string {
	if filepath.IsAbs(word) {
		return word
	}
	if _, err := os.Stat(filepath.Join(dir, word)); err == nil {
		return filepath.Join(dir, word)
	}
	onPath, _ := exec.LookPath(word)
	return onPath
}

func isCompiledGo(path string) bool {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return false
	}
	// One that is no client of Kubernetes, such as `go` itself, starts the real controller.
	for _, dependency := range info.Deps {
		if dependency.Path == "k8s.io/client-go" {
			return true
		}
	}
	return false
}

// digestOf is "" for anything but a file.
func digestOf(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	sum := sha256.New()
	_, _ = io.Copy(sum, file) // a file that cannot be read has another digest
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// LinksClient builds a Go program, and reports whether it has a client of Kubernetes in it.
func (p *Pool) LinksClient(ctx context.Context, program scenario.Program) (bool, error) {
	command, err := p.command(ctx, program)
	return err == nil && isCompiledGo(command[0]), err
}
