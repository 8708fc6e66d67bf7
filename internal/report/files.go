package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/check"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// FormatVersion is the version of report.json.
const FormatVersion = 1

// A Report is report.json.
type Report struct {
	FormatVersion int     `json:"formatVersion"`
	Seconds       float64 `json:"seconds"`
	// Runs is how many were executed.
	Runs         int           `json:"runs"`
	Results      []Result      `json:"results"`
	Explorations []Exploration `json:"explorations,omitempty"`
	Interrupted  bool          `json:"interrupted,omitempty"`
}

// A Result is one run in a Report.
type Result struct {
	Scenario   string            `json:"scenario"`
	File       string            `json:"file"`
	Verdict    runner.Verdict    `json:"verdict"`
	Seconds    float64           `json:"seconds"`
	Violations []check.Violation `json:"violations"`
	// Reasons explain a verdict of inconclusive or error.
	Reasons []string `json:"reasons,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// BadFile is set if the error is a mistake in the scenario.
	BadFile bool `json:"badFile,omitempty"`
	// Seed is that of --jitter.
	Seed uint64 `json:"seed,omitempty"`
	// Dir holds the run's history and logs, relative to the report.
	Dir string `json:"dir,omitempty"`
}

// An Output is the folder that --out names. It overwrites its own files, and removes none.
type Output struct{ dir string }

// NewOutput creates the folder.
func NewOutput(dir string) (*Output, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	return &Output{dir}, err
}

var unsafeInPath = regexp.MustCompile(`[^\pL\pN_-]+`)

// RunDir is the folder for the nth run of an invocation.
func (o *Output) RunDir(n int, source *scenario.Source) string {
	return filepath.Join(o.dir, "runs", fmt.Sprintf("%03d-%s", n, fileName(source.ID(), 60)))
}

func fileName(text string, limit int) string {
	name := []rune(unsafeInPath.ReplaceAllString(text, "-"))
	return string(name[:min(len(name), limit)])
}

// SaveRun writes a run's history beside its logs, and returns its entry for the report.
func (o *Output) SaveRun(r *runner.Result) (Result, error) {
	result := Result{
		Scenario: r.Source.Sample.Name, File: scenario.Display(r.Source.File()), Verdict: r.Verdict(), Seconds: Seconds(r.Took),
		Violations: append([]check.Violation{}, r.Violations...), Notes: slices.Concat(Unmatched(r.History), r.Notes),
		BadFile: r.BadFile(), Seed: r.Seed,
	}
	if r.Err != nil {
		result.Reasons, result.Violations = []string{r.Err.Error()}, []check.Violation{}
	} else if result.Verdict == runner.Inconclusive {
		result.Reasons = r.Doubts
	}
	if r.History == nil || r.Dir == "" {
		return result, nil
	}
	result.Dir, _ = filepath.Rel(o.dir, r.Dir) // both are absolute
	return result, writeJSON(filepath.Join(r.Dir, "history.json"), r.History, "")
}

// SaveReport writes report.json.
func (o *Output) SaveReport(report Report) error {
	report.FormatVersion = FormatVersion
	report.Results = append([]Result{}, report.Results...)
	return writeJSON(filepath.Join(o.dir, "report.json"), report, "  ")
}

// Seconds is a duration as reports give it.
func Seconds(d time.Duration) float64 { return d.Round(time.Millisecond).Seconds() }

func writeJSON(path string, value any, indent string) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	return writeFile(path, text.Bytes())
}
