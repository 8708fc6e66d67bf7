package story

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// timeline puts entries a second apart.
func timeline(entries ...history.Entry) *history.History {
	for i := range entries {
		entries[i].At = time.Duration(i) * time.Second
	}
	return &history.History{
		Namespace: "ns", Entries: entries, End: time.Duration(len(entries)) * time.Second,
		Kinds: kinds.Catalog{{Name: "ConfigMap", Resource: "configmaps"}, {Name: "Secret", Resource: "secrets"}},
	}
}

func act(text string) history.Entry {
	return history.Entry{Step: &history.Step{Text: text, Acts: true}}
}

func write(verb, name, fault string, answer history.Answer) history.Entry {
	return history.Entry{Request: &history.Request{
		Actor: history.Controller, Controller: "main", Verb: verb, Resource: "configmaps", Name: name, Fault: fault, Answer: &answer,
	}}
}

func revision(author history.Actor, label string, version int, data map[string]any) history.Entry {
	kind, name, _ := strings.Cut(label, "/")
	return history.Entry{Revision: &history.Revision{Author: author, Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": kind, "data": data, "metadata": map[string]any{"name": name, "uid": name, "resourceVersion": fmt.Sprint(version)},
	}}}}
}

func strike(action, target string) history.Entry {
	return history.Entry{Fault: &history.Fault{Name: "f", State: history.Fired, Action: action, Target: target, Cause: "overload"}}
}

func watch(state history.WatchState) history.Entry {
	return history.Entry{Watch: &history.Watch{Controller: "main", Resource: "configmaps", State: state}}
}

func process(replica int, state history.ProcessState, detail string) history.Entry {
	return history.Entry{Process: &history.Process{Name: "main", Replica: replica, State: state, Detail: detail}}
}

var made = history.Answer{Code: 201, Changed: true}

func wantLines(t *testing.T, lines []Line, want ...string) {
	t.Helper()
	var got []string
	for _, l := range lines {
		got = append(got, strings.TrimSpace(l.String()))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestRepeatsFoldWithinAChapter(t *testing.T) {
	rejected := write("create", "a", "f", history.Answer{Code: 500, Injected: true})
	refused := write("create", "a", "", history.Answer{Code: 422, Message: "bad\nname"})
	h := timeline(
		write("create", "early", "", made), act("apply Widget/w"), strike("reject", "create configmaps a"),
		rejected, rejected, refused, refused, write("create", "no-op", "", history.Answer{Code: 200}), act("patch Widget/w"), refused,
	)
	want := []string{
		"1.00s user        apply Widget/w",
		"3.00s fault       reject create configmaps a: answered 500, 2 times until 4s (in production: overload)",
		"5.00s controller  create configmaps a refused 422, 2 times until 6s: bad name",
		"8.00s user        patch Widget/w",
		"9.00s controller  create configmaps a refused 422: bad name",
	}
	wantLines(t, Of(h, nil).Tell(nil, 20), want...)
	wantLines(t, Of(h, []Break{{Invariant: "x", At: 6 * time.Second}}).Tell(nil, 20), want[0], want[1],
		"5.00s controller  create configmaps a refused 422: bad name", "6.00s controller  create configmaps a refused 422: bad name  <- breaks x")
}

func TestABusyControllerDoesNotCrowdOutTheUsersSteps(t *testing.T) {
	entries := []history.Entry{act("apply Widget/w"), act("patch Widget/w")}
	for i := range 9 {
		entries = append(entries, write("create", fmt.Sprint(i), "", history.Answer{Code: 422, Message: "bad"}))
	}
	lines := Of(timeline(entries...), nil).Tell(nil, 7)
	wantLines(t, lines[:3], "0.00s user        apply Widget/w", "1.00s user        patch Widget/w", "7.00s controller  create configmaps 5 refused 422: bad")
}

func TestAFailedStepIsNoRepeatOfItsStart(t *testing.T) {
	h := timeline(act("advance 1h"), history.Entry{Step: &history.Step{Text: "advance 1h", Unmet: "it was cut short"}})
	wantLines(t, Of(h, nil).Tell(nil, 20), "0.00s user        advance 1h", "1.00s user        advance 1h failed: it was cut short")
}

func TestADiffBeginsWithTheFieldThatBroke(t *testing.T) {
	h := timeline(
		act("apply"), revision(history.User, "ConfigMap/c", 1, map[string]any{"a": "1", "z": "1"}),
		write("update", "c", "", history.Answer{Code: 200, Changed: true, Version: 2}),
		revision(history.Controller, "ConfigMap/c", 2, map[string]any{"a": "2", "z": "2"}),
	)
	wantLines(t, Of(h, []Break{{"steady", `ConfigMap/c data.z is "2", want "1"`, 3 * time.Second}}).Tell(nil, 20),
		"0.00s user        apply",
		`2.00s controller  update configmaps c: data.z "1" -> "2", data.a "1" -> "2"  <- breaks steady`)
}

func TestWhatTheControllerHadNotBeenShown(t *testing.T) {
	deliver := func(second float64, version uint64) history.Delivery {
		return history.Delivery{At: time.Duration(second * float64(time.Second)), Process: "main", Version: version}
	}
	list := func(fault string) history.Entry {
		e := write("list", "", fault, history.Answer{Code: 200, At: 4 * time.Second})
		e.Request.AnyVersion = true
		return e
	}
	const unseen = `had not yet been shown: ConfigMap/c data.size "1" -> "2" (3.00s)`
	for name, test := range map[string]struct {
		between    history.Entry
		deliveries []history.Delivery
		want       bool
	}{
		"shown in time":            {act("wait"), []history.Delivery{deliver(2.001, 1), deliver(3.001, 2)}, false},
		"shown too late":           {act("wait"), []history.Delivery{deliver(2.001, 1), deliver(6, 2)}, true},
		"never shown":              {act("wait"), []history.Delivery{deliver(2.001, 1)}, true},
		"shown to another":         {act("wait"), []history.Delivery{deliver(2.001, 1), {At: 3 * time.Second, Process: "other", Version: 2}}, true},
		"outside its selector":     {act("wait"), nil, false},
		"shown by a list":          {list(""), []history.Delivery{deliver(2.001, 1)}, false},
		"shown by a watch-list":    {watch(history.Syncing), []history.Delivery{deliver(2.001, 1)}, false},
		"taken back by stale list": {list("f"), []history.Delivery{deliver(2.001, 1), deliver(3.001, 2), deliver(6, 2)}, true},
	} {
		h := timeline(
			watch(history.Established), act("apply"),
			revision(history.User, "ConfigMap/c", 1, map[string]any{"size": "1"}), revision(history.User, "ConfigMap/c", 2, map[string]any{"size": "2"}),
			test.between, write("create", "child", "", made),
		)
		h.Deliveries = test.deliveries
		lines := Of(h, nil).Tell(nil, 20)
		if last := lines[len(lines)-1]; (last.Text == unseen) != test.want || (!test.want && last.Actor == "") {
			t.Errorf("%s: the story ends with %q", name, last)
		}
	}
}

func TestSilenceSaysWhatWasIgnored(t *testing.T) {
	const opening = "The controller last wrote to ConfigMap/c at 2.00s"
	for _, test := range []struct {
		child     string
		delivered uint64
		code      int
		want      string
	}{
		{"ConfigMap/child", 2, 200, opening + ", though its watch then delivered: ConfigMap/child created (3.00s)."},
		{"ConfigMap/child", 1, 200, opening + ". No watch event showed it: ConfigMap/child created (3.00s)."},
		{"Secret/child", 1, 200, opening + ". It does not watch secrets, so it was not shown: Secret/child created (3.00s)."},
		{"ConfigMap/child", 2, 422, ""},
	} {
		child := revision(history.Kubernetes, test.child, 2, nil)
		child.Revision.Object.Object["metadata"].(map[string]any)["ownerReferences"] = []any{map[string]any{"uid": "c"}}
		h := timeline(watch(history.Established), revision(history.User, "ConfigMap/c", 1, nil), write("update", "c", "", history.Answer{Code: test.code}), child)
		h.Deliveries = []history.Delivery{{Process: "main", Version: test.delivered}}
		if got := Of(h, []Break{{Invariant: "ready", Message: "ConfigMap/c data.ready is missing"}}).Silence(); got != test.want {
			t.Errorf("got %q, want %q", got, test.want)
		}
	}
}

func TestReplicasAreNamed(t *testing.T) {
	forbidden := write("list", "", "", history.Answer{Code: 403, Message: "no role"})
	forbidden.Request.Replica = 2
	h := timeline(process(1, history.Started, ""), act("apply"), process(1, history.Deposed, "exit 1"), process(2, history.Raced, "write at main.go:9\nmore"), forbidden)
	wantLines(t, Of(h, nil).Tell(nil, 20),
		"1.00s user        apply",
		"2.00s controller  [main-1] lost its lease and exited, as it should",
		"3.00s controller  [main-2] had a data race: write at main.go:9",
		"4.00s controller  [main-2] list configmaps refused 403: no role")
}

func TestMatchingLogLines(t *testing.T) {
	h := timeline(watch(history.Established), act("apply"), revision(history.User, "ConfigMap/order", 1, nil))
	tell := func(texts ...string) []Line {
		logs := []history.LogLine{{Text: "ERROR before the first step"}}
		for _, text := range texts {
			logs = append(logs, history.LogLine{At: 2 * time.Second, Text: text})
		}
		return Of(h, []Break{{Invariant: "x", Message: "ConfigMap/order is wrong"}}).Tell(logs, 20)[1:]
	}
	wantLines(t, tell("reconciling order", "ERROR try 1 failed", `err="unsettle: the fault \"f\" struck"`, "ERROR try 2 failed"), "2.00s log         ERROR try 1 failed, 2 times")
	wantLines(t, tell("ERROR no", "\tpanic({0x1?, 0x2?})", "\t\t/go/src/runtime/panic.go:860 +0x13a"), "2.00s log         ERROR no")
	wantLines(t, tell("starting", "reconciling order"), "2.00s log         reconciling order")
	wantLines(t, tell("ERROR no", `1.7e+09 INFO saw {"phase": "Failed"}`, `{"level":"debug","msg":"saw Error"}`), "2.00s log         ERROR no")
	wantLines(t, tell("reconciling order", `INFO Will retry {"error": "no"}`), "2.00s log         INFO Will retry: no")
}

func TestGist(t *testing.T) {
	for _, line := range []string{
		`time=2026-01-02T03:04:05.006Z level=ERROR msg="Reconciler error" name=a err="no \"b\""`,
		`{"level":"error","ts":1.5,"msg":"Reconciler error","error":"no \"b\""}`,
		`2026-01-02T03:04:05Z Reconciler error {"name": "a", "error": "no \"b\""}`,
		`E0102 03:04:05.000006      12 controller.go:3] "Reconciler error" err="no \"b\"" name="a"`,
		`1.7673230450060000e+09 Reconciler error {"error": "no \"b\""}`,
		`2026/01/02 03:04:05 Reconciler error: no "b"`,
	} {
		if got := Gist(line); got != `Reconciler error: no "b"` {
			t.Errorf("%s gives %q", line, got)
		}
	}
}

func TestCompareFindsWhereRunsPart(t *testing.T) {
	a, b, c := write("create", "a", "", made), write("create", "b", "", made), write("create", "c", "", made)
	conflict := write("update", "a", "", history.Answer{Code: 409, Reason: "Conflict"})
	reference := Of(timeline(act("apply"), a, b, c), nil)
	for name, test := range map[string]struct {
		faulted *history.History
		want    string
	}{
		"only order and conflicts": {timeline(act("apply"), b, conflict, a, c), ""},
		"at a fault": {
			timeline(act("apply"), b, a, strike("reject", ""), write("create", "c", "f", history.Answer{Code: 500, Injected: true})),
			"reject create configmaps c: answered 500",
		},
		"at a step that failed": {timeline(act("apply"), a, b, c, history.Entry{Step: &history.Step{Text: "assert", Unmet: "it is not so"}}), "assert"},
		"at a write too many":   {timeline(act("apply"), a, b, b, c), "create configmaps b"},
	} {
		faulted, got := Of(test.faulted, nil), ""
		if pairs, parting := Compare(reference, faulted); parting >= 0 {
			got = faulted.Events[pairs[parting].Faulted].Text
		}
		if got != test.want {
			t.Errorf("%s: they part at %q, want %q", name, got, test.want)
		}
	}
}
