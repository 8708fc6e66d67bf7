package report

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const logHeader = "# Recorded by unsettle"

// SaveRun writes a run's history and logs to its Dir, which RunDir gave. It returns the
// run's entry for the report even if it fails.
func (o *Output) SaveRun(run *Run) (Result, error) {
	if run.Dir == "" {
		return run.Result, nil
	}
	if err := writeJSON(filepath.Join(run.Dir, historyFile), run.History, ""); err != nil {
		run.Dir = ""
		run.Retell()
		return run.Result, err
	}
	var errs error
	if run.Reference != nil {
		errs = writeJSON(filepath.Join(run.Dir, referenceFile), run.Reference, "")
		run.Compared = errs == nil
	}
	for _, process := range run.processes() {
		err := writeFile(logFile(run.Dir, process), func(w io.Writer) error { return writeLog(w, process, run.Logs) })
		if errs = errors.Join(errs, err); err == nil {
			run.Processes = append(run.Processes, process)
		}
	}
	return run.Result, errs
}

// processes includes those that printed nothing.
func (r *Run) processes() []string {
	var names []string
	for _, e := range r.History.Entries {
		if e.Process != nil {
			names = append(names, history.ProcessName(e.Process.Name, e.Process.Replica))
		}
	}
	for _, line := range r.Logs {
		names = lists.Add(names, line.Process)
	}
	return lists.Distinct(names)
}

func logFile(dir, process string) string { return filepath.Join(dir, fileName(process, 200)+".log") }

func writeLog(w io.Writer, process string, lines []history.LogLine) error {
	_, err := fmt.Fprintln(w, logHeader+". Times are those of history.json.")
	for _, line := range lines {
		if line.Process == process && err == nil {
			_, err = fmt.Fprintf(w, "%.6fs %s\n", line.At.Seconds(), escape.Terminal(line.Text))
		}
	}
	return err
}

// Read loads the report in a folder.
func Read(dir string) (r Report, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return r, err
	}
	path := filepath.Join(dir, jsonFile)
	if err := readVersioned(path, FormatVersion, &r); err != nil {
		return r, err
	}
	verdicts := []oracle.Verdict{oracle.Pass, oracle.Violated, oracle.Inconclusive, oracle.Error, oracle.Skipped}
	for _, result := range r.Results {
		if !slices.Contains(verdicts, result.Verdict) {
			return r, fmt.Errorf("%s has the unknown verdict %q", scenario.Display(path), result.Verdict)
		}
	}
	r.Hunt.readProfile(dir)
	return r.withPaths(func(path string) string { return filepath.Join(dir, filepath.FromSlash(path)) }), nil
}

// Open loads the evidence of a saved result. If it fails, the run has what could be read.
func (r Result) Open() (*Run, error) {
	run := &Run{Result: r}
	if r.Dir == "" {
		return run, nil
	}
	var err error
	if run.History, err = readHistory(filepath.Join(r.Dir, historyFile)); err != nil {
		return run, err
	}
	if r.Compared {
		run.Reference, err = readHistory(filepath.Join(r.Dir, referenceFile))
	}
	for _, process := range r.Processes {
		text, readErr := os.ReadFile(logFile(r.Dir, process))
		err = errors.Join(err, readErr)
		for line := range strings.Lines(string(text)) {
			stamp, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
			if at, notTimed := time.ParseDuration(stamp); notTimed == nil {
				run.Logs = append(run.Logs, history.LogLine{At: at, Process: process, Text: rest})
			}
		}
	}
	slices.SortStableFunc(run.Logs, func(a, b history.LogLine) int { return cmp.Compare(a.At, b.At) })
	return run, err
}

func readHistory(path string) (*history.History, error) {
	h := &history.History{}
	if err := readVersioned(path, history.FormatVersion, h); err != nil {
		return nil, err
	}
	if slices.Contains(h.Before, nil) {
		return nil, fmt.Errorf("%s: `before` has a null", scenario.Display(path))
	}
	if i := slices.IndexFunc(h.Entries, func(e history.Entry) bool { return e.Revision != nil && e.Revision.Object == nil }); i >= 0 {
		return nil, fmt.Errorf("%s: entry %d is a revision with no object", scenario.Display(path), i+1)
	}
	h.Restore()
	return h, nil
}

// A NewerFormat is the error for a file that only a later release can read.
type NewerFormat struct{ error }

// readVersioned looks at the version first, as the rest of a newer file may not fit at all.
func readVersioned(path string, newest int, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var header struct{ FormatVersion int }
	if err = json.Unmarshal(text, &header); err == nil && header.FormatVersion > newest {
		return NewerFormat{fmt.Errorf("%s has formatVersion %d, and this release reads up to %d; use a newer unsettle", scenario.Display(path), header.FormatVersion, newest)}
	} else if err == nil && header.FormatVersion < 1 {
		err = errors.New("it has no formatVersion, so unsettle did not write it")
	}
	if err == nil {
		err = utiljson.Unmarshal(text, into) // keeps integers what they were to CEL
	}
	if err != nil {
		return fmt.Errorf("%s: %w", scenario.Display(path), err)
	}
	return nil
}

// withPaths returns a copy with the paths of runs and findings changed.
func (r Report) withPaths(change func(string) string) Report {
	r.Results, r.Explorations = append([]Result{}, r.Results...), slices.Clone(r.Explorations)
	for i, result := range r.Results {
		if result.Dir != "" {
			r.Results[i].Dir = change(result.Dir)
		}
	}
	for i, e := range r.Explorations {
		r.Explorations[i].Findings = append([]Finding{}, e.Findings...)
		for j, f := range e.Findings {
			r.Explorations[i].Findings[j].File = change(f.File)
			if f.Run != "" {
				r.Explorations[i].Findings[j].Run = change(f.Run)
			}
		}
	}
	r.Hunt = r.Hunt.withPaths(change)
	return r
}
