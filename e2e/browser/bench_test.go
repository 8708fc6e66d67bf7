package browser

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// synthetic saves an exploration in which every run failed and was kept, which is the worst
// case for size. Each event is a write with its revision and a log line, and has text in it.
func synthetic(t testing.TB, text string, runs, events int) (out string) {
	t.Helper()
	out = t.TempDir()
	output, err := report.NewOutput(out)
	must(t, err)
	r := report.Report{Runs: runs, Explorations: []report.Exploration{{Scenario: text, Points: map[string]coverage.Outcome{}}}}
	for n := range runs {
		run := &report.Run{
			History: &history.History{FormatVersion: history.FormatVersion, Kinds: kinds.Catalog{{Name: "ConfigMap", Resource: "configmaps"}}},
			Result: report.Result{
				Scenario: fmt.Sprint(text, n), Verdict: oracle.Violated, Dir: filepath.Join(out, "runs", fmt.Sprint(n)),
				Violations: []report.Violation{{Invariant: "settles", Message: text}},
			},
		}
		h := run.History
		h.Entries = []history.Entry{{Step: &history.Step{Text: "apply " + text, Acts: true}}}
		for i := 1; i < events; i++ {
			name := fmt.Sprint("object-", i%50)
			object := map[string]any{
				"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": name, "uid": name, "resourceVersion": fmt.Sprint(i)},
				"data": map[string]any{"beat": strings.ToLower(rand.Text()), "text": text, "rest": strings.Repeat("unchanged ", 100)},
			}
			h.End += time.Duration(1+i%7) * time.Millisecond
			h.Entries = append(h.Entries,
				history.Entry{At: h.End, Request: &history.Request{
					Actor: history.Controller, Verb: "update", Resource: "configmaps", Name: name, Object: object,
					Answer: &history.Answer{Code: 200, Changed: true, Version: uint64(i)},
				}},
				history.Entry{At: h.End, Revision: &history.Revision{Author: history.Controller, Object: &unstructured.Unstructured{Object: object}}})
			run.Logs = append(run.Logs, history.LogLine{At: h.End, Process: "main", Text: "reconciled " + name + " " + text})
		}
		run.Retell()
		result, err := output.SaveRun(run)
		must(t, err)
		e, cell := &r.Explorations[0], coverage.Cell{Point: result.Scenario, Phase: text, Site: fmt.Sprint("write ", n/8), Fault: fmt.Sprint("fault ", n%8)}
		r.Results, e.Grid, e.Points[cell.Point] = append(r.Results, result), append(e.Grid, cell), coverage.Suspect
	}
	must(t, output.SaveReport(r))
	return out
}

// measure reports the page's size, and the time until an event's details are on show.
func measure(b *testing.B, out string) (megabytes, seconds float64) {
	info, err := os.Stat(filepath.Join(out, "report.html"))
	must(b, err)
	p := newTab(b)
	for b.Loop() {
		p.MustNavigate("about:blank")
		p.open(out)
		p.find(".details", "Nearby logs")
		seconds = max(seconds, p.MustEval(`() => performance.now()`).Num()/1000)
	}
	megabytes = float64(info.Size()) / 1e6
	b.ReportMetric(megabytes, "MB")
	b.ReportMetric(seconds, "s-to-open")
	return megabytes, seconds
}

func BenchmarkRunOf20000Events(b *testing.B) {
	if _, seconds := measure(b, synthetic(b, "long", 1, 20_000)); seconds >= 2 {
		b.Errorf("it opens in %.2fs, want under 2s", seconds)
	}
}

func BenchmarkExplorationOf1000Runs(b *testing.B) {
	if megabytes, _ := measure(b, synthetic(b, "wide", 1000, 150)); megabytes >= 20 {
		b.Errorf("it takes %.1f MB, want under 20", megabytes)
	}
}
