package report

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/cover"
)

// profileFile is for `go tool cover` and coverage services. codeFile adds the functions' names, to merge shards by.
const (
	profileFile = "coverage.out"
	codeFile    = "coverage.json"
)

// shownFunctions is how many of those that were not reached the console lists.
const shownFunctions = 5

type savedProfile struct {
	FormatVersion int `json:"formatVersion"`
	cover.Profile
}

// SetProfile says which of the controllers' code has run.
func (h *Hunt) SetProfile(p cover.Profile) {
	if h.Profile = p; len(p.Code) > 0 {
		h.Code = new(p.Summary())
	}
}

// readProfile leaves a hunt whose profile is gone with its summary. The hunt may be nil.
func (h *Hunt) readProfile(dir string) {
	var saved savedProfile
	if h != nil && h.Code != nil && readVersioned(filepath.Join(dir, codeFile), FormatVersion, &saved) == nil {
		h.Profile = saved.Profile
	}
}

func (o *Output) saveProfile(h *Hunt) error {
	if h == nil || len(h.Profile.Code) == 0 {
		return nil
	}
	return errors.Join(
		writeText(filepath.Join(o.dir, profileFile), h.Profile.String()),
		writeJSON(filepath.Join(o.dir, codeFile), savedProfile{FormatVersion, h.Profile}, ""),
	)
}

// codeLines say how much of the code was reached, and name the largest functions that were not.
func (h *Hunt) codeLines() []string {
	if h.Code == nil {
		return nil
	}
	reached := "Code reached: " + h.Code.All.String()
	if h.Code.Reconciler.Statements > 0 {
		reached = fmt.Sprintf("Code reached: %s in the reconciler, %s in all", h.Code.Reconciler, h.Code.All)
	}
	var names []string
	for _, f := range h.Code.Unreached[:min(len(h.Code.Unreached), shownFunctions)] {
		names = append(names, fmt.Sprintf("%s (%s:%d)", f.Name[strings.LastIndex(f.Name, ".")+1:], path.Base(f.File), f.Line))
	}
	if len(names) == 0 {
		return []string{reached}
	}
	return []string{reached, "Never called: " + strings.Join(names, ", ")}
}
