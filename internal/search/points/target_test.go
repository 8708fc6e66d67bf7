package points

import (
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

type status = map[string]any

// write is a call that changes the given fields of a status.
func write(name string, changed status) call {
	r := &history.Request{
		Verb: "update", Resource: "widgets", Subresource: "status", Name: name,
		Object: map[string]any{"status": changed}, Answer: &history.Answer{Changed: len(changed) > 0},
	}
	return call{Request: *r, name: name, sets: fieldsSet(r, history.Diff(nil, r.Object), state.Take(&history.History{Namespace: "run-1"}).Names)}
}

func TestTargets(t *testing.T) {
	const update = "update widgets/status"
	pending, running := write("w", status{"phase": "Pending"}), write("w", status{"phase": "Running"})
	apart := []call{pending, running, write("w", status{"ready": int64(1)})}
	joined := []call{pending, write("w", status{"phase": "Running", "ready": int64(1)})}
	byValue := []string{update + " w with status.phase = Pending", update + " w with status.phase = Running", update + " w with status.ready = 1"}
	stamp, noOp := write("w", status{"at": "2020-01-02T03:04:05Z", "in": "run-1"}), write("w", nil)
	for name, test := range map[string]struct {
		runs [][]call
		want []string
	}{
		"writes apart":      {[][]call{apart, apart}, byValue},
		"writes joined":     {[][]call{joined, joined}, byValue},
		"joined first":      {[][]call{joined, apart}, byValue},
		"joined later":      {[][]call{apart, joined}, byValue},
		"no steady value":   {[][]call{{stamp, stamp, stamp}, {stamp, stamp}}, []string{update + " w", update + " w, time 2"}},
		"no-op repeats":     {[][]call{{noOp, noOp}, {noOp, noOp}}, []string{update + " w"}},
		"names with a hash": {[][]call{{write("w-1", nil)}, {write("w-2", nil)}}, []string{update}},
		"not in every run":  {[][]call{apart, nil}, nil},
	} {
		found, _ := targets(test.runs)
		var got []string
		for _, target := range found {
			got = append(got, target.what)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestTargetMatchesByValue(t *testing.T) {
	found, _ := targets([][]call{{write("w-<namespace>", status{"conditions": []any{status{"type": "Ready", "status": "True"}}})}})
	want := "update widgets/status w-* where condition(request.object, 'Ready').status == 'True'"
	if len(found) != 1 || found[0].match.String() != want {
		t.Errorf("got %+v, want the match %s", found, want)
	}
}

func TestNamesakesAreTargetsOfTheirOwn(t *testing.T) {
	calls := []call{write("w", nil), write("w", nil)}
	calls[0].Namespace, calls[1].Namespace = "run-1", "default"
	tellApart(calls, "run-1", state.Take(&history.History{Namespace: "run-1"}).Names)
	found, _ := targets([][]call{calls})
	var got []string
	for _, target := range found {
		got = append(got, target.what+": "+target.match.Where.Source)
	}
	want := []string{"update widgets/status w: request.namespace == '${NAMESPACE}'", "update widgets/status w in default: request.namespace == 'default'"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestACallNamesItsGroupWhereThatIsNeeded(t *testing.T) {
	h := &history.History{
		Namespace: "run-1", Entries: []history.Entry{{Step: &history.Step{}}},
		Kinds: kinds.Catalog{{Name: "Service", Resource: "services"}, {Name: "Service", Resource: "services", Group: "serving.knative.dev"}},
	}
	for _, group := range []string{"", "serving.knative.dev"} {
		h.Entries = append(h.Entries, history.Entry{Request: &history.Request{
			Actor: history.Controller, Verb: "create", Group: group, Resource: "services", Name: "a", Answer: &history.Answer{Code: 201},
		}})
	}
	found, _ := targets([][]call{observe(story.Story{Moves: []story.Move{{Waits: []scenario.Step{story.Settle}}}}, h, state.Noise{})[0].calls})
	if len(found) != 2 || found[0].match.Resource != "services" || found[1].match.Resource != "services.serving.knative.dev" {
		t.Errorf("got %+v", found)
	}
}

func TestAWriteNeedsOnlyTheWebhooksThatItWaitsFor(t *testing.T) {
	write := history.Entry{At: 1, Request: &history.Request{Actor: history.User, Verb: "create", Resource: "widgets", Answer: &history.Answer{At: 5, Code: 201}}}
	for name, c := range map[string]struct {
		call history.Entry
		want bool
	}{
		"its own":             {history.Entry{At: 2, Request: &history.Request{Webhook: "v", Resource: "widgets"}}, true},
		"one that fails open": {history.Entry{At: 2, Request: &history.Request{Webhook: "v", Resource: "widgets", FailsOpen: true}}, false},
		"that of a child":     {history.Entry{At: 2, Request: &history.Request{Webhook: "v", Resource: "pods"}}, false},
		"that of a later one": {history.Entry{At: 6, Request: &history.Request{Webhook: "v", Resource: "widgets"}}, false},
	} {
		h := &history.History{Namespace: "run-1", Entries: []history.Entry{{Step: &history.Step{}}, write, c.call}}
		if got := observe(story.Story{Moves: []story.Move{{Waits: []scenario.Step{story.Settle}}}}, h, state.Noise{})[0].needsWebhook; got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestWhichCallsAreFaultPoints(t *testing.T) {
	answered := func(code int, reply any) *history.Answer { return &history.Answer{Code: code, Reply: reply} }
	for want, r := range map[string]history.Request{
		"webhook v.example.com create a": {Webhook: "v.example.com", Op: "create", Name: "a", Answer: answered(200, status{"allowed": true})},
		"db init db-0":                   {Actor: history.Controller, Fake: "db", Op: "init", Name: "db-0", Protocol: history.Exec, Answer: answered(200, nil)},
		"not a denial":                   {Webhook: "v.example.com", Op: "create", Answer: answered(200, status{"allowed": false})},
		"not the stream of an exec":      {Actor: history.Controller, Verb: "create", Resource: "pods", Subresource: "exec", Answer: answered(101, nil)},
		"not a call that has no fake":    {Actor: history.Controller, Protocol: history.DNS, Unanswered: true, Answer: answered(0, nil)},
	} {
		m := matchOf(call{Request: r}, r.Name)
		if is := isPoint(&r) || isWebhookPoint(&r); is == strings.HasPrefix(want, "not ") || is && (m.String() != want || !m.FitsKeys(&r)) {
			t.Errorf("%s: got %v, with the match %s", want, is, &m)
		}
	}
}
