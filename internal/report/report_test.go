package report

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const password = "correct-horse"

// source is a scenario that writes a password to a Secret.
func source(t testing.TB) *load.Source {
	t.Helper()
	file := filepath.Join(t.TempDir(), "s.yaml")
	text := "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: main, command: [sh]}]}\n---\n" +
		"apiVersion: unsettle.dev/v1\nkind: Scenario\nsteps: [{patch: {kind: Secret, name: s, merge: {stringData: {k: " + password + "}}}}]"
	must(t, os.WriteFile(file, []byte(text), 0o600))
	sources, err := load.Load([]string{file}, load.Options{Config: file})
	must(t, err)
	return sources[0]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOutput(t testing.TB) *Output {
	t.Helper()
	output, err := NewOutput(t.TempDir())
	must(t, err)
	return output
}

// failure is a run of some writes, which has text wherever a scenario, an object or a log could put it.
func failure(s *load.Source, dir, text string, writes int) *finished.Run {
	h := &history.History{FormatVersion: history.FormatVersion, End: time.Duration(writes+2) * time.Second}
	create := func(name string, answer history.Answer) {
		h.Entries = append(h.Entries, history.Entry{At: time.Duration(len(h.Entries)) * time.Second, Request: &history.Request{
			Actor: history.Controller, Verb: "create", Resource: "jobs", Name: name, Object: map[string]any{"spec": text}, Answer: &answer,
		}})
	}
	h.Entries = append(h.Entries, history.Entry{Step: &history.Step{Text: "apply " + text, Acts: true}})
	create("key", history.Answer{Code: 403, Message: text})
	for i := range writes {
		create(fmt.Sprint("job-", i), history.Answer{Code: 201, Changed: true})
	}
	return &finished.Run{
		Source: s, Dir: dir, History: h,
		Logs:      []history.LogLine{{At: time.Second, Process: "main", Text: "ERROR " + strings.ReplaceAll(text, "\n", " ")}},
		Judgement: oracle.Judgement{Notes: []string{text}, Violations: []oracle.Violation{{Invariant: "ready", Message: text}}},
	}
}

func TestAFailureFitsAScreen(t *testing.T) {
	r := failure(source(t), "", "not ready", 100)
	text := NewRun(r, "unsettle run s.yaml").Text(Style{})
	for _, want := range []string{
		"/s  ready: not ready", "apply not ready", "key refused 403", "log         ERROR not ready", "job-99", "lesser events are left out",
		"Still broken 1m 42s after the last step.", "Replay: unsettle run s.yaml",
	} {
		if !strings.Contains(text, want) || strings.Count(text, "\n") != screenful {
			t.Errorf("want %d lines with %q, got:\n%s", screenful, want, text)
		}
	}
	for i := range 40 {
		r.Violations = append(r.Violations, oracle.Violation{Invariant: fmt.Sprint("more-", i), Message: strings.Repeat("line\n", 30)})
		if text := NewRun(r, "unsettle run s.yaml").Text(Style{}); strings.Count(text, "\n") > screenful || !strings.Contains(text, "job-99") {
			t.Fatalf("got:\n%s", text)
		}
	}
	if text := NewRun(r, "").Text(Style{Verbose: true}); strings.Count(text, "create jobs") != 101 || !strings.Contains(text, "more-39") {
		t.Errorf("-v gives:\n%s", text)
	}
}

func TestColorOnlyOnRequest(t *testing.T) {
	run := NewRun(failure(source(t), "", "x", 1), "")
	colored := run.Text(Style{Color: true})
	if stripped := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, ""); stripped == colored || stripped != run.Text(Style{}) {
		t.Errorf("got %q", colored)
	}
}

// contents has every file under a folder, by its name. The page comes with its timelines unpacked too.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		files[entry.Name()] += string(text)
		return err
	}))
	for _, match := range regexp.MustCompile(`<data hidden value="(.+?)">`).FindAllStringSubmatch(files[pageFile], -1) {
		packed, err := base64.URLEncoding.DecodeString(match[1])
		must(t, err)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		must(t, err)
		text, err := io.ReadAll(reader)
		must(t, err)
		files["timelines"] += string(text)
	}
	return files
}

// everything saves an exploration with one finding, and returns all that is written or printed.
func everything(t *testing.T, s *load.Source, text string) map[string]string {
	t.Helper()
	output := newOutput(t)
	failed := failure(s, output.RunDir(1, s), text, 1)
	secrets := redact.In(s.Sample, failed.History)
	e := Exploration{
		Points: map[string]coverage.Outcome{text: coverage.Suspect}, Grid: []coverage.Cell{{Point: text, Phase: text, Site: text, Fault: "reject"}},
		Scenario: s.Sample.Name, Masked: []string{text}, Notes: []string{text},
		Findings: []Finding{{File: output.FoundFile(s, "s", false), Faults: text, Replays: 1, Symptoms: coverage.Symptoms{text}}},
	}.Hiding(secrets)
	finding, run := e.Findings[0], NewRunHiding(failed, "unsettle run --set A="+text, secrets)
	run.Reference = secrets.History(failure(s, "", text, 2).History)
	result, err := output.SaveRun(run)
	must(t, err)
	r := Report{Explorations: []Exploration{e}, Results: []Result{
		result, NewRunHiding(&finished.Run{Source: s, Err: errors.New(text)}, "", secrets).Result,
		NewRun(&finished.Run{Source: s, Skip: text}, "").Result,
	}}
	must(t, output.SaveReport(r))
	files := contents(t, output.dir)
	files["console"] = run.Text(Style{}) + run.Text(Style{Verbose: true}) + r.Results[1].Story + r.Results[2].Brief(Style{}) + finding.String() + e.String()
	files["annotations"] = r.Annotations("")
	return files
}

func TestASecretReachesNoOutput(t *testing.T) {
	encoded := base64.StdEncoding.EncodeToString([]byte(password))
	files := everything(t, source(t), "has "+password+" and "+encoded)
	if len(files) != 11 {
		t.Errorf("there are %d outputs", len(files))
	}
	for name, text := range files {
		if strings.Contains(text, password) || strings.Contains(text, encoded) || !strings.Contains(text, "REDACTED-1") {
			t.Errorf("%s has:\n%.2000s", name, text)
		}
	}
}

func TestHostileTextStaysText(t *testing.T) {
	const hostile = "</script><img src=x onerror=\"alert(1)\">]]>&\x00\x1b[2J\r|\n::error::forged\n  ::stop-commands::x\n##[error]\n```\n# heading"
	s := source(t)
	s.Sample.Name, s.Sample.Description, s.Sample.KnownFailure = hostile, hostile, &scenario.KnownFailure{Link: "javascript:alert(1)", Invariants: []string{"other"}}
	files := everything(t, s, hostile)

	command := regexp.MustCompile(`(?m)^\s*::|##\[`)
	for _, name := range []string{"console", "annotations", "main.log", markdownFile, junitFile, pageFile} {
		if strings.ContainsAny(files[name], "\x00\x1b\r") {
			t.Errorf("%s has a control character", name)
		}
	}
	if command.MatchString(files["console"]) || !strings.Contains(files["console"], "forged") {
		t.Errorf("the console has:\n%s", files["console"])
	}
	if got := files["annotations"]; len(command.FindAllString(got, -1)) != 3 || strings.Count(got, "\n") != 3 {
		t.Errorf("want three annotations, got:\n%s", got)
	}
	if page := files[pageFile]; strings.Contains(page, "<img") || strings.Count(page, "</script>") != 1 || strings.Contains(page, `"javascript:`) || !strings.Contains(page, "&lt;img") {
		t.Error("the page has markup from a run")
	}
	var suites junitText
	if err := xml.Unmarshal([]byte(files[junitFile]), &suites); err != nil || len(suites.Cases) != 3 || !strings.Contains(suites.Cases[0].Failure, `onerror="alert(1)">]]>&`) {
		t.Errorf("got %v from:\n%s", err, files[junitFile])
	}
	prose, fence := "", ""
	for line := range strings.Lines(files[markdownFile]) {
		if opening, ok := strings.CutSuffix(line, "text\n"); ok && fence == "" && strings.HasPrefix(line, "```") {
			fence = opening
		} else if fence == "" {
			prose += line
		} else if strings.HasPrefix(strings.TrimSpace(line), fence) {
			fence = ""
		}
	}
	if regexp.MustCompile(`(?m)[^\\]<img|^# |^::`).MatchString(prose) || strings.Count(prose, "|")-strings.Count(prose, `\|`) != 5*5 {
		t.Errorf("outside its code blocks, the summary has:\n%s", prose)
	}
}

type junitText struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Skipped  int `xml:"skipped,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
	} `xml:"testsuite>testcase"`
}

func TestEachVerdictIsShownAsWhatItIs(t *testing.T) {
	known, broken := &KnownFailure{Link: "https://bugs.example/1", Invariants: []string{"a"}}, []Violation{{Invariant: "a"}}
	r := Report{Results: []Result{
		{Scenario: "passes", Verdict: oracle.Pass},
		{Scenario: "fixed", Verdict: oracle.Pass, KnownFailure: known},
		{Scenario: "flaky", Verdict: oracle.Pass, KnownFailure: known},
		{Scenario: "flaky", Verdict: oracle.Violated, KnownFailure: known, Violations: broken},
		{Scenario: "worse", Verdict: oracle.Violated, KnownFailure: known, Violations: append(broken, Violation{Invariant: "b"})},
		{Scenario: "doubtful", Verdict: oracle.Inconclusive, KnownFailure: known},
		{Scenario: "skipped", Verdict: oracle.Skipped, Reasons: []string{"it needs kind"}},
	}}
	if got, want := r.Tally(), "3 passed, 1 failed, 1 known failure, 1 inconclusive, 1 skipped"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := r.FixedText(Style{}); !strings.HasPrefix(got, "FIXED fixed passes") || strings.Count(got, "\n") != 1 {
		t.Errorf("got %s", got)
	}
	var text bytes.Buffer
	var suites junitText
	must(t, errors.Join(r.writeJUnit(&text), xml.Unmarshal(text.Bytes(), &suites)))
	if got := []int{suites.Tests, suites.Failures, suites.Errors, suites.Skipped}; !slices.Equal(got, []int{7, 1, 1, 2}) || suites.Cases[3].Name != "flaky (run 2)" {
		t.Errorf("got:\n%s", &text)
	}
	if got := regexp.MustCompile(`(?m)^::\w+ |title=[\w ]+`).FindAllString(r.Annotations(""), -1); strings.Join(got, "") !=
		"::error title=FAIL worse::error title=INCONCLUSIVE doubtful::notice title=SKIP skipped::warning title=FIXED fixed" {
		t.Errorf("got %q", got)
	}
	for _, want := range []string{"| KNOWN | flaky | 1 | <https://bugs.example/1> |", "| SKIP | skipped | 1 | it needs kind |", "**FIXED** fixed"} {
		if !strings.Contains(r.Markdown(), want) {
			t.Errorf("%q is not in:\n%s", want, r.Markdown())
		}
	}
}

func TestJUnitFailsForResultsThatAreIncomplete(t *testing.T) {
	for want, r := range map[string]Report{
		"Interrupted":      {Interrupted: true},
		"Missing: shard 2": {Hunt: &Hunt{Shards: []string{"1/2"}}},
	} {
		var text bytes.Buffer
		var suites junitText
		must(t, errors.Join(r.writeJUnit(&text), xml.Unmarshal(text.Bytes(), &suites)))
		if suites.Errors != 1 || !strings.Contains(text.String(), want) {
			t.Errorf("want an error with %q, got:\n%s", want, &text)
		}
	}
}

func TestOnlyTheHarnessOwnFilesAreReplaced(t *testing.T) {
	s, output := source(t), newOutput(t)
	save := func() string {
		result, err := output.SaveRun(NewRun(failure(s, output.RunDir(1, s), "x", 1), ""))
		must(t, errors.Join(err, output.SaveReport(Report{Results: []Result{result}})))
		return result.Dir
	}
	dir := save()
	if again := save(); again != dir {
		t.Errorf("its own %s was passed over for %s", dir, again)
	}
	found := output.FoundFile(s, "s", false)
	mine := []string{filepath.Join(dir, "main.log"), found}
	for _, path := range mine {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("mine"), 0o600)))
	}
	if save() == dir || output.FoundFile(s, "s", false) == found {
		t.Error("another's file was not avoided")
	}
	for _, name := range []string{jsonFile, junitFile, markdownFile, pageFile} {
		path := filepath.Join(output.dir, name)
		mine = append(mine, path)
		must(t, os.WriteFile(path, []byte("mine"), 0o600))
		if err := output.SaveReport(Report{}); err == nil || !strings.Contains(err.Error(), name+" was not written by unsettle") {
			t.Errorf("got %v", err)
		}
	}
	if _, err := NewOutput(output.dir); err == nil {
		t.Error("the folder was accepted")
	}
	for _, path := range mine {
		if text, _ := os.ReadFile(path); string(text) != "mine" {
			t.Errorf("%s now has %.50q", path, text)
		}
	}
}

func TestAFailedWriteLosesNothing(t *testing.T) {
	s, output := source(t), newOutput(t)
	must(t, output.SaveJSON(Report{Runs: 7}))
	full := errors.New("no space left on device")
	err := writeFile(filepath.Join(output.dir, jsonFile), func(w io.Writer) error {
		_, _ = w.Write(make([]byte, 1<<20))
		return full
	})
	if r, readErr := Read(output.dir); !errors.Is(err, full) || readErr != nil || r.Runs != 7 || len(contents(t, output.dir)) != 1 {
		t.Errorf("got %v, then %+v and %v", err, r, readErr)
	}

	must(t, os.WriteFile(filepath.Join(output.dir, "runs"), nil, 0o600))
	result, err := output.SaveRun(NewRun(failure(s, output.RunDir(1, s), "the cause", 1), ""))
	if err == nil || result.Dir != "" || !strings.Contains(result.Story, "refused 403: the cause") {
		t.Errorf("got %v with %+v", err, result)
	}
}

// BenchmarkSaveRun saves a run of the size of the bundled scenarios'.
func BenchmarkSaveRun(b *testing.B) {
	saved, err := Read(fixture)
	must(b, err)
	run, err := saved.Results[0].Open()
	must(b, err)
	s, output := source(b), newOutput(b)
	for b.Loop() {
		_, err := output.SaveRun(NewRun(&finished.Run{Source: s, Dir: output.RunDir(1, s), History: run.History, Logs: run.Logs}, ""))
		must(b, err)
	}
}
