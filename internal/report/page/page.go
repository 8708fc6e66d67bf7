// Package page draws report.html: one file that needs no network. Its text is there
// without scripts; the timelines are unpacked when they are looked at.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"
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
}

// A Run is one result.
type Run struct {
	Label, Name, Scenario, File, Description string
	Seconds                                  float64
	Violations                               []Violation
	Reasons, Conclusions, Notes              []string
	Replay, Story                            string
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

// A Finding has the Scenario name of its Run.
type Finding struct{ Name, Text string }

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	layout = template.Must(template.New("").Funcs(template.FuncMap{
		"text":   escape.Printable,
		"lower":  strings.ToLower,
		"style":  func() template.CSS { return template.CSS(style) },
		"script": func() template.JS { return template.JS(script) },
		"digest": func() string {
			sum := sha256.Sum256([]byte(script))
			return base64.StdEncoding.EncodeToString(sum[:])
		},
	}).Parse(markup))
)

// Write writes the file.
func (p Page) Write(w io.Writer) error { return layout.Execute(w, p) }

// RunOf is the index of a finding's run, or -1.
func (p Page) RunOf(f Finding) int {
	return slices.IndexFunc(p.Runs, func(r Run) bool { return r.Scenario == f.Name })
}
