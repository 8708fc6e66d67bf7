package browser

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/input"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

func TestEveryCellOfAGridTellsOfItsFault(t *testing.T) {
	cells := []struct {
		outcome      coverage.Outcome
		why, symptom string
		want         string
	}{
		{coverage.Passed, "", "", "every check held"},
		{coverage.Passed, "it is late", "late", "passed with the full one"},
		{coverage.Unfired, "the request never came", "", "the request never came"},
		{coverage.Undecided, "the await was not met", "", "the await was not met"},
		{coverage.Noted, "", "", "noted"},
		{coverage.Left, "", "", "--budget"},
		{"", "", "", "all shards"},
		{coverage.Suspect, "the page is stale", "second", "the page is stale[^]*The second finding"},
	}
	out := saved(t, func(s *saver) report.Report {
		e := report.Exploration{Scenario: "site", Points: map[string]coverage.Outcome{}}
		for i, c := range cells {
			point := fmt.Sprint("point ", i)
			e.Grid = append(e.Grid, coverage.Cell{Point: point, Phase: "apply Site/shop", Site: "create services", Fault: fmt.Sprint("fault ", i), Why: c.why, Symptom: c.symptom})
			e.Points[point] = c.outcome
		}
		var r report.Report
		for _, name := range []string{"first", "second"} {
			result := s.run(report.Result{Scenario: name, Verdict: oracle.Violated, Violations: stale})
			r.Results = append(r.Results, result)
			e.Findings = append(e.Findings, report.Finding{
				Name: name, Reproduced: 3, Replays: 3, Symptoms: coverage.Symptoms{name}, Account: coverage.Account{Title: "The " + name + " finding", Run: result.Dir},
			})
		}
		r.Explorations = []report.Exploration{e}
		return r
	})
	inEveryLook(t, out, func(p tab) {
		p.see("h2", "FAIL The exploration of site")
		for i, c := range cells {
			p.press(".grid button", "")
			p.wantInView(":popover-open", fmt.Sprintf("point %d[^]*", i))
			p.see(":popover-open", c.want)
		}
		p.wantReadable("-cell")
		p.Keyboard.MustType(input.Tab, input.Enter)
		p.see("h2", "FAIL The second finding")
	})
}

func TestAStoryWithNoRunLeadsToItsLine(t *testing.T) {
	p := newTab(t)
	p.open(saved(t, func(s *saver) report.Report {
		r := s.hunt("shop", true)
		r.Hunt.Stories = append(r.Hunt.Stories, coverage.Story{Name: "a lost reply", Family: coverage.Faults, Outcome: coverage.Unfired})
		return r
	}))
	p.find(".squares .unfired", "^").MustClick()
	p.wantInView("li:focus", "a lost reply never fired .its run was not kept")
}

var citedFile = regexp.MustCompile(`[^\s"(]+\.yaml`)

// huntOneField hunts until its corpus has a field of the spec with an effect, and returns its --out. A whole hunt would take minutes.
func huntOneField(t *testing.T) string {
	build(t, "./e2e/site")
	t.Parallel()
	out := t.TempDir()
	var output bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "bin/unsettle", "hunt", "e2e/testdata/site/sample.yaml", "--parallel", "1", "--out", out)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = root, append(os.Environ(), "GITHUB_ACTIONS="), &output, &output
	must(t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for !hasSpecFieldWithEffect(out) {
		select {
		case err := <-ended:
			t.Fatalf("the hunt ended first, with %v:\n%s", err, &output)
		case <-time.After(100 * time.Millisecond):
		}
	}
	must(t, cmd.Process.Signal(os.Interrupt))
	<-ended
	return out
}

var specFieldWithEffect = regexp.MustCompile(`"path":"spec\.[^"]+","effect":"effect"`)

func hasSpecFieldWithEffect(out string) bool {
	files, _ := filepath.Glob(filepath.Join(out, "corpus/*.json"))
	return slices.ContainsFunc(files, func(file string) bool {
		text, _ := os.ReadFile(file) // it is looked at again
		return specFieldWithEffect.Match(text)
	})
}

func TestARealHunt(t *testing.T) {
	out := huntOneField(t)
	shared := newTab(t)
	shared.open(out)
	link := shared.find("li > details", `^spec\b`).MustElement(".field.effect a")
	field := link.MustText()
	link.MustClick()
	shared.find(".details", "Nearby logs")

	t.Run("a field's run shows what it changed", func(t *testing.T) {
		p := shared.in(t)
		p.see(".diff [role=row]:nth-child(2)", `Site/shop spec.*`+regexp.QuoteMeta(field))
		p.see(".diff [role=row]", `(ConfigMap|Deployment|Service|Secret)/\S+ \w`)
		p.shoot("field")
		p.wantNoSideScroll()
	})
	t.Run("no story cites a file that is not there", func(t *testing.T) {
		p := shared.in(t)
		p.tabTo(".events", "")
		p.Keyboard.MustType(input.Home)
		p.see(".details", `apply [^]*step 1`)

		histories, _ := filepath.Glob(filepath.Join(out, "runs/*/history.json"))
		for _, path := range append(histories, filepath.Join(out, "report.json")) {
			text, err := os.ReadFile(path)
			must(t, err)
			for _, file := range citedFile.FindAllString(string(text), -1) {
				if _, absent := os.Stat(file); absent != nil && strings.HasPrefix(file, out) {
					t.Fatalf("%s cites %s, which is not there", path, file)
				}
			}
		}
	})
}

func TestTheHeadlineSaysHowMuchWasCovered(t *testing.T) {
	p := newTab(t)
	p.open(saved(t, func(s *saver) report.Report { return s.hunt("shop", false) }))
	p.says("header strong", "4 of 57 stories")
	p.open(saved(t, func(*saver) report.Report {
		return report.Report{Explorations: []report.Exploration{{Scenario: "site", Coverage: coverage.Counts{Found: 201, Tried: 27, Left: 174}}}}
	}))
	p.says("header strong", "27 of 201")
}

func TestCodeCoverage(t *testing.T) {
	const folder = "example.com/shop-operator/"
	block := func(file, function string, line, statements int) cover.Block {
		return cover.Block{File: folder + file, Function: function, Line: line, EndLine: line + statements, Statements: statements}
	}
	inEveryLook(t, saved(t, func(s *saver) report.Report {
		r := s.hunt("shop", false)
		r.Hunt.SetProfile(cover.Profile{Reached: cover.Of(0, 3), Code: cover.Code{
			block("internal/controller/site_controller.go", "*SiteReconciler.Reconcile", 40, 10),
			block("internal/controller/site_controller.go", "*SiteReconciler.Reconcile", 60, 4),
			block("internal/controller/site_controller.go", "*SiteReconciler.reconcileIngress", 90, 6),
			block("cmd/main.go", "main", 20, 20),
		}})
		return r
	}), func(p tab) {
		p.press("nav a", "Code coverage 50%")
		p.see("p", "50% of 20 statements in the reconciler, and 75% of 40 statements in all")
		p.see(".never", "reconcileIngress 6 statements, internal/controller/site_controller.go:90")
		p.press("summary", "site_controller.go")
		p.see(".source li", "Reconcile 4 of 14 statements never ran: lines 60–64")
	})
}

func TestAComparisonWithABase(t *testing.T) {
	inEveryLook(t, saved(t, func(s *saver) report.Report {
		r := s.hunt("shop", true)
		old := r.Hunt.Notes[0]
		old.Title, old.Origin, old.Perhaps = "Service does not come back", coverage.Old, "the base does the same"
		old.Run = s.run(report.Result{Scenario: "old", Verdict: oracle.Violated, Violations: stale}).Dir
		r.Hunt.Runs = append(r.Hunt.Runs, report.Result{Scenario: "old", Verdict: oracle.Violated, Dir: old.Run})
		r.Hunt.Notes = append(r.Hunt.Notes, old)
		r.Hunt.Comparison = &coverage.Comparison{Base: "origin/main", Stories: 9, Changes: []coverage.Change{
			{Object: "Service/shop", Field: "spec.ports[http].port", From: "80", To: "443", Every: true},
			{Object: "Site/shop", Refused: "spec.port must be over 1024", When: "with spec.port: 1"},
		}, Lines: []coverage.Line{{File: "site.go", Number: 7, Reached: true}, {File: "site.go", Number: 8}, {File: "site.go", Number: 9}, {File: "site.go", Number: 40}}}
		return r
	}), func(p tab) {
		p.see("h2", "against origin/main")
		p.press("nav a", "Against the base")
		p.wantInView("#base h3", "The upgrade")
		p.see("#base [role=row]", `every Service spec.ports\[http\].port\s+80\s+443`)
		p.see("#base [role=row]", `with spec.port: 1\s+accepted\s+refused: spec.port must`)
		p.see("#base .source", "site.go 1 of 4 lines reached. No story reached lines 8–9, 40")
		p.wantOnly(".note summary", "rewrites its Secret") // the old bug is not listed twice
		p.press("#base summary", "Service does not come back")
		p.wantReadable("-base")
		p.press("#base a", "Show the run")
		p.see("h2", "OLD Service does not come back")
	})
}
