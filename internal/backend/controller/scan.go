package controller

import (
	"debug/buildinfo"
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

const detailLimit = 400

var (
	// rustPanic ends only its thread.
	rustPanic = regexp.MustCompile(`^thread '.*'( \(\d+\))? panicked at `)

	// machineFault fits the last words of a program that its surroundings have failed.
	machineFault = regexp.MustCompile(`(?i)address already in use|no space left on device`)

	raceAccess = regexp.MustCompile(`^(?:Previous )?(?i:((?:atomic )?(?:read|write))) at 0x`)
	raceFrame  = regexp.MustCompile(`^\s+(\S.*\.go:\d+)`)
)

// A scanner reads one process's log for the failures that a program survives.
type scanner struct {
	found func(state history.ProcessState, detail string)

	// child is set once the process is known. It stays nil for a controller that is no child of ours.
	child atomic.Pointer[process.Process]

	panicked, raced bool
	// accesses has the first race's two sides; access is the one whose place is still to come.
	accesses []string
	access   string
	inReport bool
}

// scan reports only the first of each, so that a flood of them costs nothing.
func (s *scanner) scan(line string) {
	if !s.panicked && (reportsPanic(line) || rustPanic.MatchString(line) && s.mayRun(isNotGo)) {
		s.panicked = true
		s.found(history.Panicked, history.Shorten(describePanic(line), detailLimit))
	}
	if line == "WARNING: DATA RACE" {
		s.inReport = !s.raced && s.mayDetectRaces()
	} else if s.inReport && !s.raced {
		s.scanRace(line)
	}
}

// mayRun reports false if no part of the controller is of a sort, so that
// what only that sort prints must have been copied from elsewhere, such as a pod's log.
func (s *scanner) mayRun(sort func(goBuild *buildinfo.BuildInfo) bool) bool {
	child := s.child.Load()
	if child == nil {
		return true
	}
	paths := child.Executables()
	return len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool {
		build, err := buildinfo.ReadFile(path)
		return errors.As(err, new(*fs.PathError)) || sort(build) // it may have ended
	})
}

// mayDetectRaces asks the program that was started too: it may have replaced itself since it wrote the line.
func (s *scanner) mayDetectRaces() bool {
	if s.mayRun(detectsRaces) {
		return true
	}
	build, _ := buildinfo.ReadFile(s.child.Load().Program()) // nil if it is not Go
	return detectsRaces(build)
}

func isNotGo(build *buildinfo.BuildInfo) bool { return build == nil }

func detectsRaces(build *buildinfo.BuildInfo) bool {
	// Bazel's builds have no settings.
	return build != nil && (len(build.Settings) == 0 || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}))
}

func (s *scanner) scanRace(line string) {
	if m := raceAccess.FindStringSubmatch(line); m != nil {
		s.access = strings.ToLower(m[1])
	} else if m := raceFrame.FindStringSubmatch(line); m != nil && s.access != "" && !strings.Contains(m[1], "/runtime/") {
		s.accesses, s.access = append(s.accesses, "a "+s.access+" at "+filepath.Base(m[1])), ""
	}
	if len(s.accesses) == 2 || len(s.accesses) == 1 && strings.HasPrefix(line, "==========") {
		s.raced = true
		s.found(history.Raced, strings.Join(s.accesses, " and "))
	}
}
