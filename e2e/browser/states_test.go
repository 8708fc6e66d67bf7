package browser

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/input"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

// readsEvents goes to a run's first event.
func (p tab) readsEvents() {
	p.t.Helper()
	p.find(".details", "Nearby logs")
	p.tabTo(".events", "")
	p.Keyboard.MustType(input.Home)
	p.see(".details", "apply Site/shop")
}

func TestEveryState(t *testing.T) {
	only := func(result report.Result) func(*saver) report.Report {
		result.Scenario, result.File = "site/greeting", "scenarios/site/greeting.yaml"
		return func(s *saver) report.Report {
			if result.Verdict != oracle.Error {
				result = s.run(result)
			}
			return report.Report{Results: []report.Result{result}}
		}
	}
	for _, state := range []struct {
		name   string
		report func(*saver) report.Report
		visit  func(tab)
	}{
		{"passed", only(report.Result{Verdict: oracle.Pass}), func(p tab) {
			p.says("header", "1 passed, 0 failed")
			p.see("h2", "PASS")
			p.readsEvents()
		}},
		{"failed", only(report.Result{Verdict: oracle.Violated, Violations: stale, Replay: "unsettle run greeting.yaml"}), func(p tab) {
			p.see(".findings.fail", "follows-spec ConfigMap/shop")
			p.see(".verdict", "still broken at 1h 01m 34s")
			p.readsEvents()
		}},
		{"inconclusive", only(report.Result{Verdict: oracle.Inconclusive, Reasons: []string{`the fault "slow" never fired`}}), func(p tab) {
			p.says("header", "1 inconclusive")
			p.see(".findings.inconclusive", "never fired")
			p.readsEvents()
		}},
		{"error", only(report.Result{Verdict: oracle.Error, Reasons: []string{"the controller site sent no request in 30s"}}), func(p tab) {
			p.see(".findings.error", "sent no request")
		}},
		{"known", only(report.Result{Verdict: oracle.Violated, Violations: stale, KnownFailure: &report.KnownFailure{Link: "https://bugs.example/1"}}), func(p tab) {
			p.says("header", "0 failed, 1 known failure")
			p.tabTo(`a[href="https://bugs.example/1"]`, "tracked")
			p.readsEvents()
		}},
		{"interrupted", func(*saver) report.Report { return report.Report{Interrupted: true} }, func(p tab) {
			p.says(".warning", "Interrupted")
			p.see("p", "No run had ended")
		}},
		{"empty-filter", only(report.Result{Verdict: oracle.Pass}), func(p tab) {
			p.find(".details", "Nearby logs")
			p.tabTo("[name=text]", "")
			p.Keyboard.MustType(input.KeyQ, input.KeyQ)
			p.see("output", "^0 of 5")
			p.see(".details", "No event fits")
			p.wantReadable("-empty")
			p.press("button", "Clear filters")
			p.see("output", "^5 of 5")
		}},
		{"no-finding", func(s *saver) report.Report { return s.hunt("shop", false) }, func(p tab) {
			p.says("header", "0 findings, 1 note")
			p.see("h2", "PASS The hunt of Site/shop")
			p.see(".findings.pass", "No finding")
			p.tabTo("summary", "NOTE")
		}},
		{"merged-shards", func(s *saver) report.Report { return s.shards(1, 2, 3) }, func(p tab) {
			p.see("h2", "FAIL The hunt of Site/shop-1, Site/shop-2, Site/shop-3")
			p.see(".key", `1 failed[^]*9 passed`)
			p.wantReadable("-hunt")
			p.press("a", "Show the run")
			p.see("h2", "FAIL Site/shop-2: after spec.greeting changes")
		}},
		{"missing-shard", func(s *saver) report.Report { return s.shards(1, 3) }, func(p tab) {
			p.says(".warning", "Missing: shard 2/3")
			p.see("h2", "INCONCLUSIVE")
		}},
		{"interrupted-hunt", func(s *saver) report.Report {
			r := s.hunt("shop", false)
			r.Interrupted = true
			return r
		}, func(p tab) { p.see(".findings.inconclusive", "only a part of the search") }},
		{"inconclusive-hunt", func(*saver) report.Report {
			return report.Report{Hunt: &report.Hunt{}, Results: []report.Result{{Scenario: "hunt", Verdict: oracle.Inconclusive, Reasons: []string{"Site/shop never became healthy"}}}}
		}, func(p tab) {
			p.see("h2", "INCONCLUSIVE")
			p.see(".findings", "never became healthy")
		}},
	} {
		t.Run(state.name, func(t *testing.T) { inEveryLook(t, saved(t, state.report), state.visit) })
	}
}

func TestAHunt(t *testing.T) {
	inEveryLook(t, saved(t, func(s *saver) report.Report { return s.hunt("shop", true) }), func(p tab) {
		back := func() {
			p.MustEval(`() => history.back()`)
			p.find("h2", "The hunt")
		}
		p.see("h2 + .finding h4", "FOUND Site/shop: after spec.greeting changes")
		p.see(".did", `apply Site/shop\s+settle\s+patch`)
		p.see(".diff .expected", "Hello again")
		p.see(".diff .actual", "Welcome")
		p.see(".finding", "Users do not get what they asked for")
		p.see(".place", `site/children.go:66-68\s+if exists`)
		p.see(".field.refused", "port refused: must be over 1024")
		if p.find(".note .actions", "^").MustEval(`() => this.checkVisibility()`).Bool() {
			p.t.Error("the note is not folded away")
		}
		p.wantReadable("-first")
		if issue := p.copy("button", "Copy as issue"); !strings.HasPrefix(issue, "# `Site/shop`: after `spec.greeting` changes") {
			p.t.Errorf("the clipboard has:\n%s", issue)
		}

		// Each way back puts the focus where it was, or Tab would not go on from there.
		p.press("summary", "NOTE")
		p.press(".note a", "Show the run")
		p.see(".findings", "No finding, as an event says")
		back()
		if !p.MustEval(`() => document.activeElement.matches(".note a")`).Bool() {
			p.t.Error("the focus did not come back to the note")
		}
		p.press("summary", "2 tried")
		p.press("a", "spec.image changes")
		p.see("h2", "REFUSED Site/shop: after spec.image changes")
		back()
		p.press(".field.no-effect a", "issuer.name")
		p.see("h2", "PASS Site/shop: after it is created with spec.tls.issuer.name")
		p.press("a", "The hunt")
		p.find("h2", "The hunt")
	})
}

func TestASquareLeadsToItsRun(t *testing.T) {
	p := newTab(t)
	p.open(saved(t, func(s *saver) report.Report { return s.hunt("shop", true) }))
	p.find(".squares .undecided", "^").MustClick()
	p.see("h2", "UNDECIDED Site/shop: after a twin is created")
	p.see("p", "the twin never came to rest")
	p.readsEvents()
}

func TestWithNoClipboardTheIssueIsSelected(t *testing.T) {
	p := newTab(t)
	p.open(saved(t, func(s *saver) report.Report { return s.hunt("shop", true) }))
	p.MustEval(`() => { Object.defineProperty(navigator, "clipboard", {value: undefined}) }`)
	p.press("button", "Copy as issue")
	p.see("[role=status]", "It is selected")
	if got := p.MustEval(`() => String(getSelection())`).Str(); !strings.Contains(got, "## To reproduce") {
		t.Errorf("the selection is %q", got)
	}
}

func TestSkippedTime(t *testing.T) {
	inEveryLook(t, saved(t, func(s *saver) report.Report {
		return report.Report{Results: []report.Result{s.run(report.Result{Scenario: "idle", Verdict: oracle.Pass})}}
	}), func(p tab) {
		p.readsEvents()
		p.Keyboard.MustType(input.End)
		p.see(".details h3", `^1h 00m 02s \(2.500s real\)`)
		p.see(".event.later", `1h 00m 02s\s+2.500s[^]*1h skipped`)
		if lengths := strings.Join(p.texts(".length"), ", "); lengths != "1h, 1m 30s" || len(p.texts(".break")) != 2 {
			p.t.Errorf("the breaks are %s", lengths)
		}
		const between = `() => {
			const x = (selector) => document.querySelector(selector).getBoundingClientRect().x;
			return x('.mark[data-event="3"]') < x(".break") && x(".break") < x('.mark[data-event="4"]');
		}`
		if !p.MustEval(between).Bool() {
			p.t.Error("the hour is not between the step and the write that followed it")
		}
	})
}

func TestARunOfTheFirstReleaseStillDraws(t *testing.T) {
	out := t.TempDir()
	must(t, os.CopyFS(out, os.DirFS(filepath.Join(root, "internal/report/testdata/v1"))))
	cmd := exec.CommandContext(t.Context(), filepath.Join(root, "bin/unsettle"), "report", out)
	cmd.Env = append(os.Environ(), "GITHUB_ACTIONS=")
	if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("want exit 1, got:\n%s", output)
	}
	p := newTab(t)
	p.open(out)
	p.see(".details", `breaks p7-delete-carries-failed-plan[^]*DELETE .*plan_id=large`)
	if p.wantReadable(""); len(p.texts(".break")) > 0 || len(p.texts(".event .real")) > 0 {
		t.Error("it shows skipped time, of which there was none")
	}
}
