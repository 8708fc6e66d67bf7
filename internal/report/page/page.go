// Package page draws report.html: one file that needs no network. Its text is there
// without scripts; the timelines are unpacked when they are looked at.
package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// A Page is all that the file shows.
type Page struct {
	// Headline says what was found, and how much was covered.
	Headline     string
	Seconds      float64
	Executed     int
	Warnings     []string
	Runs         []Run
	Explorations []Exploration
	Hunt         *Hunt
}

// A Run is one result.
type Run struct {
	Label, Name, File, Description string
	Seconds                        float64
	Violations                     []Violation
	Reasons, Conclusions, Notes    []string
	Replay, Story, Issue           string
	// Unlisted runs are reached only from the hunt.
	Unlisted bool
	// Changes are those that an input made, and MoreChanges counts the rest.
	Changes     []coverage.Difference
	MoreChanges int
	// Link is the address of a known failure.
	Link string
	// Data is what Pack returned, and Missing says why there is none.
	Data    []string
	Missing string
}

// A Violation is a broken invariant.
type Violation struct{ Invariant, Message, Description string }

// An Exploration is one search.
type Exploration struct {
	Label, Name, File string
	// Reasons say why it proves too little.
	Reasons, Remarks []string
	Findings         []Finding
	Grid             Grid
}

var (
	//go:embed *.html
	markup embed.FS
	//go:embed page.css
	style string
	//go:embed clock.js
	clockScript string
	//go:embed lanes.js
	lanesScript string
	//go:embed page.js
	pageScript string

	script = `"use strict";` + "\n" + clockScript + lanesScript + pageScript

	layout = template.Must(template.New("page.html").Funcs(template.FuncMap{
		"text":      escape.Printable,
		"lower":     strings.ToLower,
		"count":     count,
		"runID":     RunID,
		"trim":      strings.TrimPrefix,
		"percent":   percent,
		"stretches": stretches,
		"kind":      func(object string) string { return strings.Split(object, "/")[0] },
		"style":     func() template.CSS { return template.CSS(style) },
		"script":    func() template.JS { return template.JS(script) },
		"digest": func() string {
			sum := sha256.Sum256([]byte(script))
			return base64.StdEncoding.EncodeToString(sum[:])
		},
	}).ParseFS(markup, "*.html"))
)

// Write writes the file.
func (p Page) Write(w io.Writer) error { return layout.Execute(w, p) }

// RunID is that of the section of Runs[i].
func RunID(i int) string { return fmt.Sprint("run-", i) }

// First is the ID of the section to show when the address names none.
func (p Page) First() string {
	failed := slices.IndexFunc(p.Explorations, func(e Exploration) bool { return e.Label != "PASS" })
	switch {
	case p.Hunt != nil:
		return "hunt"
	case failed >= 0:
		return fmt.Sprint("exploration-", failed)
	case len(p.Explorations) > 0 && (len(p.Runs) == 0 || p.Runs[0].Label == "PASS" || p.Runs[0].Label == "SKIP"):
		return "exploration-0"
	}
	return RunID(0)
}

// HasChoice reports whether there is more to show than one run.
func (p Page) HasChoice() bool { return p.Hunt != nil || len(p.Runs)+len(p.Explorations) > 1 }

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
