// Package page draws report.html: one file that needs no network. Its text is there
// without scripts; the timelines are unpacked when they are looked at.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// A Page is all that the file shows.
type Page struct {
	Tally        string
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
	Name, Summary string
	Findings      []Finding
	Grid          Grid
}

var (
	//go:embed page.html
	markup string
	//go:embed hunt.html
	huntMarkup string
	//go:embed page.css
	style string
	//go:embed clock.js
	clockScript string
	//go:embed page.js
	pageScript string

	script = `"use strict";` + "\n" + clockScript + pageScript

	layout = template.Must(template.New("").Funcs(template.FuncMap{
		"text":   escape.Printable,
		"lower":  strings.ToLower,
		"count":  count,
		"runID":  RunID,
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"digest": func() string {
			sum := sha256.Sum256([]byte(script))
			return base64.StdEncoding.EncodeToString(sum[:])
		},
	}).Parse(markup + strings.TrimSpace(huntMarkup)))
)

// Write writes the file.
func (p Page) Write(w io.Writer) error { return layout.Execute(w, p) }

// RunID is that of the section of Runs[i].
func RunID(i int) string { return fmt.Sprint("run-", i) }

// First is the ID of the section to show when the address names none.
func (p Page) First() string {
	switch {
	case p.Hunt != nil:
		return "hunt"
	case len(p.Explorations) > 0 && (len(p.Runs) == 0 || p.Runs[0].Label != "FAIL"):
		return "exploration-0"
	}
	return RunID(0)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
