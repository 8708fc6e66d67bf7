package report

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// issueOf saves a finding that has text wherever a run could put it.
func issueOf(t *testing.T, root, text string) (issue string, f Finding) {
	t.Helper()
	s, output := source(t), newOutput(t)
	f = Finding{File: output.FoundFile(s, "s", false), Reproduced: 3, Replays: 3, Account: coverage.Account{
		Title: text, Check: "ready", Did: []string{text}, Expected: text, Actual: text, Perhaps: text, Matters: text,
		Likely:      &coverage.Blame{Places: []coverage.Place{{File: "a.go", Line: 3, EndLine: 4, Code: text}}, Evidence: text},
		Differences: []coverage.Difference{{Object: text, Field: text, Expected: text, Actual: text}},
	}}
	failed := failure(s, output.RunDir(1, s), text+" ("+f.File+":7)", 1)
	failed.Versions = []string{"Kubernetes v1.34.3", text}
	issue = f.Issue(NewRun(failed, "unsettle run "+f.File), Recipe{Root: root, Scenario: "steps: " + text, Replay: "unsettle run s.yaml --set A=" + text})
	must(t, output.SaveFinding(f, "# Found by unsettle hunt", issue))
	return issue, f
}

func TestAnIssueIsSavedBesideItsScenario(t *testing.T) {
	issue, f := issueOf(t, t.TempDir(), "not ready")
	if saved, err := os.ReadFile(strings.TrimSuffix(f.File, "yaml") + "md"); err != nil || !strings.HasPrefix(string(saved), issue) {
		t.Errorf("got %q and %v", saved, err)
	}
	for _, want := range []string{
		"1. not ready", "**Expected:** not ready", "**Actual:** Not ready.", "## Why it matters\n\nnot ready", "`a.go:3-4`\n\n```go\nnot ready\n```", "-   not ready\n+   not ready", "create jobs key refused 403", "(" + filepath.Base(f.File) + ":7)",
		"```yaml\nsteps: not ready\n```", "```sh\nunsettle run s.yaml --set A=not ready\n```", "Reproduced 3 of 3", "- `Kubernetes v1.34.3`",
	} {
		if !strings.Contains(issue, want) {
			t.Errorf("%q is not in:\n%s", want, issue)
		}
	}
	if !strings.HasPrefix(issue, "# not ready\n") {
		t.Errorf("it does not begin with its title:\n%s", issue)
	}
	if strings.Contains(issue, os.TempDir()) {
		t.Errorf("a path is in:\n%s", issue)
	}
}

func TestAnothersMarkdownIsNotReplaced(t *testing.T) {
	s, output := source(t), newOutput(t)
	found := output.FoundFile(s, "s", false)
	must(t, os.MkdirAll(filepath.Dir(found), 0o755))
	must(t, os.WriteFile(issueFile(found), []byte("mine"), 0o600))
	if output.FoundFile(s, "s", false) == found {
		t.Error("it would be")
	}
}

func TestHostileTextStaysTextInAnIssue(t *testing.T) {
	issue, _ := issueOf(t, t.TempDir(), "<img src=x> ` @admin ``` #12 [a](b)\n```\n# heading\x1b\n<!-- https://evil.example")
	prose, fence := "", ""
	for line := range strings.Lines(strings.ReplaceAll(issue, homePage, "")) {
		if ticks := regexp.MustCompile("^(```+)[a-z]+\n").FindStringSubmatch(line); ticks != nil && fence == "" {
			fence = ticks[1]
		} else if fence == "" {
			prose += withoutSpans(line)
		} else if strings.HasPrefix(strings.TrimSpace(line), fence) {
			fence = ""
		}
	}
	if regexp.MustCompile("(?m)[<@[`\x1b]|#12|://|^# heading").MatchString(prose) || !strings.Contains(prose, "## Versions") {
		t.Errorf("outside its code, the issue has:\n%s", prose)
	}
}

// withoutSpans takes out code spans as CommonMark reads them: each ends at the next run of as many ticks.
func withoutSpans(line string) (rest string) {
	opening := ""
	for _, part := range regexp.MustCompile("`+|[^`]+").FindAllString(line, -1) {
		switch {
		case part == opening:
			opening = ""
		case opening != "":
		case part[0] == '`':
			opening = part
		default:
			rest += part
		}
	}
	return rest + opening
}

func TestPathsOfTheMachineAreHidden(t *testing.T) {
	t.Setenv("HOME", "/home/Alice Smith")
	existing := t.TempDir()
	m := thisMachine("/home/Alice Smith/src/op")
	for text, want := range map[string]string{
		"open /home/Alice Smith/src/op/config/a.yaml: denied": "open config/a.yaml: denied",
		`{"file":"/home/Alice Smith/.kube/config"}`:           `{"file":"/.../config"}`,
		"HOME=/home/Alice Smith":                              "HOME=/...",
		"include: ../../home/Alice Smith/shared/i.yaml":       "include: /.../i.yaml",
		`panic\n/ci/job-7/pkg/main.go:12 +0x1`:                `panic\n/.../main.go:12 +0x1`,
		"-I/home/Alice Smith/include":                         "-I/.../include",
		"--set BIN=" + existing + "/manager":                  "--set BIN=/.../manager",
		"file://" + existing + "/a," + existing + "/b":        "file:///.../a,/.../b",
		filepath.Join(os.TempDir(), "unsettle-gone/tls.crt"):  "/.../tls.crt",
	} {
		if got := m.hide(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for _, kept := range []string{
		"{mountPath: /home/jovyan/work, command: [/bin/sh, -c, cd /tmp; cat /etc/hosts]}", "GET /apis/apps/v1 at https://db.example:8443/v2/x",
		"update notebooks/status", "config: ../../bin/unsettle.yaml", "/var/lib/data",
	} {
		if got := m.hide(kept); got != kept {
			t.Errorf("%s became %s", kept, got)
		}
	}
}
