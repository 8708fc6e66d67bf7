package controller

import (
	"path/filepath"
	"regexp"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

var (
	// panicLine fits what Go's runtime, controller-runtime, client-go, net/http and
	// Rust print. A recovered panic leaves no other trace.
	panicLine = regexp.MustCompile(`^panic: |^fatal error: |Observed a panic|panic: .*\[recovered\]|http2?: panic serving|^thread '.*'.* panicked at`)

	// machineFault fits the last words of a program that its surroundings have failed.
	machineFault = regexp.MustCompile(`(?i)address already in use|no space left on device`)

	raceAccess = regexp.MustCompile(`^(?:Previous )?(?i:((?:atomic )?(?:read|write))) at 0x`)
	raceFrame  = regexp.MustCompile(`^\s+(\S.*\.go:\d+)`)
)

// A scanner reads one process's log for the failures that a program survives.
type scanner struct {
	found func(state history.ProcessState, detail string)

	panicked, raced bool
	// accesses has the first race's two sides; access is the one whose place is still to come.
	accesses []string
	access   string
	inReport bool
}

// scan reports only the first of each, so that a flood of them costs nothing.
func (s *scanner) scan(line string) {
	if !s.panicked && (strings.Contains(line, "panic") || strings.HasPrefix(line, "fatal")) && panicLine.MatchString(line) {
		s.panicked = true
		s.found(history.Panicked, history.Shorten(line, 400))
	}
	if line == "WARNING: DATA RACE" {
		s.inReport = true
	} else if s.inReport && !s.raced {
		s.scanRace(line)
	}
}

func (s *scanner) scanRace(line string) {
	if m := raceAccess.FindStringSubmatch(line); m != nil {
		s.access = strings.ToLower(m[1])
	} else if m := raceFrame.FindStringSubmatch(line); m != nil && s.access != "" && !strings.Contains(m[1], "/runtime/") {
		s.accesses, s.access = append(s.accesses, "a "+s.access+" at "+filepath.Base(m[1])), ""
	}
	if len(s.accesses) == 2 || strings.HasPrefix(line, "==========") {
		s.raced = true
		s.found(history.Raced, strings.Join(s.accesses, " and "))
	}
}
