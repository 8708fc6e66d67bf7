package report

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/check"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func source(t *testing.T) *scenario.Source {
	t.Helper()
	file := filepath.Join(t.TempDir(), "s.yaml")
	text := "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: main, command: [sh]}]}\n---\n" +
		"{apiVersion: unsettle.dev/v1, kind: Scenario, steps: [{settle: {}}]}"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sources, err := scenario.Load([]string{file}, scenario.Options{Config: file})
	if err != nil {
		t.Fatal(err)
	}
	return sources[0]
}

// timeline puts entries a second apart.
func timeline(entries ...history.Entry) *history.History {
	for i := range entries {
		entries[i].At = time.Duration(i) * time.Second
	}
	return &history.History{Entries: entries, End: time.Duration(len(entries)) * time.Second}
}

func act(text string) history.Entry {
	return history.Entry{Step: &history.Step{Text: text, Acts: true}}
}

func create(name, fault string, answer history.Answer) history.Entry {
	return history.Entry{Request: &history.Request{Actor: history.Controller, Verb: "create", Resource: "jobs", Name: name, Fault: fault, Answer: &answer}}
}

var made = history.Answer{Code: 201, Changed: true}

func TestStoryFoldsWithinAChapter(t *testing.T) {
	rejected, refused := create("a", "f", history.Answer{Code: 500, Injected: true}), create("a", "", history.Answer{Code: 422, Message: "bad\nname"})
	h := timeline(
		create("early", "", made), act("apply Widget/w"),
		history.Entry{Fault: &history.Fault{Name: "f", State: history.Fired, Action: "reject", Cause: "overload"}},
		rejected, rejected, refused, refused, create("no-op", "", history.Answer{Code: 200}), act("patch Widget/w"), refused,
	)
	want := []string{
		" 1.00s user        apply Widget/w",
		" 3.00s fault       reject create jobs a: answered 500, 2 times (in production: overload)",
		" 5.00s controller  create jobs a refused 422, 2 times: bad name",
		" 8.00s user        patch Widget/w",
		" 9.00s controller  create jobs a refused 422: bad name",
	}
	if got := Story(h, 0, 20); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
	if got := Story(h, 7*time.Second, 20); !slices.Equal(got, want[:3]) {
		t.Errorf("up to 7s, got:\n%s", strings.Join(got, "\n"))
	}
}

func TestFailureFitsAScreenAndCannotSteerIt(t *testing.T) {
	entries := []history.Entry{act("apply Widget/w"), create("key", "", history.Answer{Code: 403, Message: "no\x1b[2J" + strings.Repeat("\nno", 30)})}
	for i := range 100 {
		entries = append(entries, create(fmt.Sprint("job-", i), "", made))
	}
	text := Full(&runner.Result{
		Job: runner.Job{Source: source(t)}, History: timeline(entries...),
		Judgement: check.Judgement{Violations: []check.Violation{{Invariant: "ready", Message: "not\rready"}}},
	}, "unsettle run s.yaml")
	if strings.Count(text, "\n") != screenful || strings.ContainsAny(text, "\x1b\r") {
		t.Errorf("got %d lines: %q", strings.Count(text, "\n"), text)
	}
	for _, want := range []string{
		"/s  ready: not\uFFFDready", "apply Widget/w", "key refused 403", "job-99", "(81 lesser events are only in the history)",
		"Still broken 1m42s after the last step.", "Replay: unsettle run s.yaml",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}
