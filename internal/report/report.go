// Package report presents results: on the console, and as files. Nothing that it
// returns or writes holds a secret.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// FormatVersion is the version of report.json.
const FormatVersion = 1

// A Report is report.json. Empty fields may be absent, and times within a run are nanoseconds since it began.
type Report struct {
	FormatVersion int     `json:"formatVersion"`
	Seconds       float64 `json:"seconds"`
	// Runs is how many were executed.
	Runs         int           `json:"runs"`
	Results      []Result      `json:"results"`
	Explorations []Exploration `json:"explorations,omitempty"`
	Hunt         *Hunt         `json:"hunt,omitempty"`
	// NotRun is how many runs --fail-fast left out.
	NotRun      int  `json:"notRun,omitempty"`
	Interrupted bool `json:"interrupted,omitempty"`
}

// A Result is one run in a Report.
type Result struct {
	Scenario string `json:"scenario"`
	// ID has the scenario's folder too.
	ID          string            `json:"id,omitempty"`
	File        string            `json:"file"`
	Line        int               `json:"line,omitempty"`
	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Verdict     oracle.Verdict    `json:"verdict"`
	Seconds     float64           `json:"seconds"`
	Violations  []Violation       `json:"violations"`
	// Reasons explain a verdict of inconclusive, error or skipped.
	Reasons []string `json:"reasons,omitempty"`
	// Doubts would have made the run inconclusive, but for its violations.
	Doubts []string `json:"doubts,omitempty"`
	// About has, for each of those that is about one invariant, its name.
	About        map[string]string `json:"about,omitempty"`
	Notes        []string          `json:"notes,omitempty"`
	KnownFailure *KnownFailure     `json:"knownFailure,omitempty"`
	// BadFile is set if the error is a mistake in the scenario.
	BadFile bool `json:"badFile,omitempty"`
	// Forced is set if the scenario was not run for lack of user namespaces or of a movable clock.
	Forced bool `json:"forced,omitempty"`
	// Seed is that of --jitter.
	Seed   uint64 `json:"seed,omitempty"`
	Replay string `json:"replay,omitempty"`
	// Story is what the console shows of a run that did not pass.
	Story string `json:"story,omitempty"`
	// Issue is a finding's Markdown for the controller's tracker.
	Issue string `json:"issue,omitempty"`
	// Dir holds the run's history and logs. In the file it is relative to the report.
	Dir string `json:"dir,omitempty"`
	// Processes names the logs in Dir.
	Processes []string `json:"processes,omitempty"`
	// Compared is set if Dir also has the history of a reference run.
	Compared bool `json:"compared,omitempty"`
}

// A Violation is a broken invariant or assertion.
type Violation struct {
	Invariant   string `json:"invariant"`
	Message     string `json:"message"`
	Description string `json:"description,omitempty"`
	// At is when it broke. It is zero for something that had to happen and never did.
	At time.Duration `json:"at,omitempty"`
}

// A KnownFailure is a scenario's own word that it fails.
type KnownFailure struct {
	Link string `json:"link"`
	// Invariants, if any, are the only ones that may break.
	Invariants []string `json:"invariants,omitempty"`
}

// Name is how the result is called wherever it is shown.
func (r Result) Name() string { return cmp.Or(r.ID, r.Scenario) }

// Broken names the invariants that the run broke.
func (r Result) Broken() (names []string) {
	for _, v := range r.Violations {
		names = append(names, v.Invariant)
	}
	return names
}

// unexpected names the broken invariants that no known failure covers.
func (r Result) unexpected() []string {
	return slices.DeleteFunc(r.Broken(), func(name string) bool {
		known := r.KnownFailure
		return known != nil && (len(known.Invariants) == 0 || slices.Contains(known.Invariants, name))
	})
}

// Known reports whether the run failed only as its scenario says that it does.
func (r Result) Known() bool {
	return r.Verdict == oracle.Violated && r.KnownFailure != nil && len(r.unexpected()) == 0
}

// FailsBuild reports whether the result alone makes a command exit with a code other than 0.
func (r Result) FailsBuild() bool {
	return r.Verdict != oracle.Pass && r.Verdict != oracle.Skipped && !r.Known()
}

// Label is the verdict in one word.
func (r Result) Label() string {
	if r.Known() {
		return "KNOWN"
	}
	return cmp.Or(map[oracle.Verdict]string{oracle.Violated: "FAIL", oracle.Skipped: "SKIP"}[r.Verdict], strings.ToUpper(string(r.Verdict)))
}

// findings are the violations, or else the reasons.
func (r Result) findings() []string {
	findings := slices.Clone(r.Reasons)
	for _, v := range r.Violations {
		findings = append(findings, v.Invariant+": "+v.Message)
	}
	return findings
}

// Headline is the first line of the first finding.
func (r Result) Headline() string {
	line, _, _ := strings.Cut(strings.Join(r.findings(), "\n"), "\n")
	return line
}

// Likeness is equal for results that need their story told only once.
func (r Result) Likeness() string {
	if r.Verdict == oracle.Error {
		return fmt.Sprint(r.File, r.Name(), r.Reasons)
	}
	return fmt.Sprint(r.File, r.Name(), r.Verdict, r.Broken())
}

// Fixed has a result for each known failure that passed in all of its runs.
func (r Report) Fixed() (fixed []Result) {
	settled := map[string]bool{}
	for _, result := range r.Results {
		settled[result.File+result.Name()] = settled[result.File+result.Name()] || result.Verdict != oracle.Pass
	}
	for _, result := range r.Results {
		if key := result.File + result.Name(); result.KnownFailure != nil && !settled[key] {
			fixed, settled[key] = append(fixed, result), true
		}
	}
	return fixed
}

func (r Result) fixedNotice() string {
	return fmt.Sprintf("passes, but is marked as a known failure (%s). Remove knownFailure from %s", r.KnownFailure.Link, r.File)
}

// Tally counts the verdicts, as in "3 passed, 1 failed".
func (r Report) Tally() string {
	n := map[string]int{}
	for _, result := range r.Results {
		n[result.Label()]++
	}
	text := fmt.Sprintf("%d passed, %d failed", n["PASS"], n["FAIL"])
	add := func(count int, part string) {
		if count > 0 {
			text += ", " + part
		}
	}
	add(n["KNOWN"], Count(n["KNOWN"], "known failure"))
	add(n["INCONCLUSIVE"], fmt.Sprint(n["INCONCLUSIVE"], " inconclusive"))
	add(n["ERROR"], Count(n["ERROR"], "error"))
	forced := r.forcedSkips()
	add(n["SKIP"]-forced, fmt.Sprint(n["SKIP"]-forced, " skipped"))
	add(forced, r.ForcedSkips())
	add(r.NotRun, fmt.Sprint(r.NotRun, " not run"))
	return text
}

// Gaps says why the results are not all that was asked for.
func (r Report) Gaps() (gaps []string) {
	if r.Interrupted {
		gaps = append(gaps, "Interrupted, so these results are incomplete")
	}
	for _, e := range r.Explorations {
		if missing := e.MissingShards(); len(missing) > 0 {
			gaps = append(gaps, fmt.Sprintf("Missing: shard %s of %s", strings.Join(missing, ", "), e.File))
		}
	}
	if missing := r.Hunt.MissingShards(); len(missing) > 0 {
		gaps = append(gaps, fmt.Sprintf("Missing: shard %s of the hunt", strings.Join(missing, ", ")))
	}
	for _, doubt := range r.Hunt.Doubts() {
		gaps = append(gaps, "Inconclusive, for all shards together: "+doubt)
	}
	return gaps
}

// worstFirst keeps the order within each verdict.
func (r Report) worstFirst() []Result {
	order := []string{"FAIL", "ERROR", "INCONCLUSIVE", "KNOWN", "SKIP", "PASS"}
	return slices.SortedStableFunc(slices.Values(r.Results), func(a, b Result) int {
		return slices.Index(order, a.Label()) - slices.Index(order, b.Label())
	})
}

// Seconds is a duration as reports give it.
func Seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
