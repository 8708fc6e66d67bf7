package account

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

const (
	create = "apply: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [port: 80]}}"
	remove = "delete: {kind: Service, name: a}"
)

// accountOf tells of a violation at the end of some steps.
func accountOf(t *testing.T, v oracle.Violation, steps string, moves ...story.Move) coverage.Account {
	t.Helper()
	file := filepath.Join(t.TempDir(), "s.yaml")
	text := "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: main, command: [sh]}]}\n---\n" +
		"{apiVersion: unsettle.dev/v1, kind: Scenario, steps: [" + steps + "]}"
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sources, err := load.Load([]string{file}, load.Options{Config: file})
	if err != nil {
		t.Fatal(err)
	}
	s, h := sources[0].Sample, &history.History{}
	for range s.Steps {
		h.Entries = append(h.Entries, history.Entry{Step: &history.Step{}})
	}
	r := &finished.Run{Source: sources[0], History: h, Judgement: oracle.Judgement{Violations: []oracle.Violation{v}}}
	return Of(r, story.Story{Subject: applied(s.Steps)[0], Moves: moves}, redact.In(s, h))
}

func change(key string) string {
	return fmt.Sprintf("patch: {kind: Service, name: a, merge: {metadata: {labels: {%s: b}}}}", key)
}

func TestEveryCheckHasATitleOfWholeWords(t *testing.T) {
	long := strings.Repeat("x", 60)
	for _, name := range slices.Concat(scenario.Check("").Choices(), scenario.BuiltIn("").Choices(), []string{oracle.State, oracle.Assertion}) {
		if _, known := rules[name]; !known {
			t.Errorf("%s has no words", name)
		}
	}
	names := []string{"mine", long, long + long}
	for name := range rules {
		names = append(names, name)
	}
	for _, name := range names {
		for _, outcome := range []oracle.Outcome{nil, {"Pod is lost"}, {long + " is lost"}, {long + long + " is lost"}} {
			for _, steps := range []string{create, create + "," + change("a"), create + "," + change(long), create + "," + remove + "," + create} {
				a := accountOf(t, oracle.Violation{Invariant: name, Outcome: outcome}, steps)
				isCut := strings.Contains(a.Title, "...") || strings.Contains(a.Title, "xxx") && !strings.Contains(strings.ToLower(a.Title), long)
				if utf8.RuneCountInString(a.Title) > maxTitle || len(strings.Fields(a.Title)) < 3 || isCut {
					t.Errorf("%s has the title %q", name, a.Title)
				}
				if a.Expected == "" || a.Matters == "" {
					t.Errorf("%s lacks words: %+v", name, a)
				}
			}
		}
	}
}

func TestATitleSaysItsTrigger(t *testing.T) {
	const lag = "inject: {name: lag, match: {verb: watch, resource: pods}, do: hold}"
	input := func(e values.Edit) []story.Move { return []story.Move{{Early: true, Edit: &e}} }
	lose := scenario.Fault{Match: scenario.Match{Verb: "update", Resource: "deployments/status"}, Do: scenario.LoseReply}
	for _, c := range []struct {
		steps string
		moves []story.Move
		want  string
	}{
		{create, nil, "when a Service is created"},
		{create + "," + change("team"), nil, "after metadata.labels.team changes"},
		{create + "," + change(strings.Repeat("x", 60)), nil, "after labels change"},
		{create + ", patch: {kind: Service, name: a, merge: {spec: {type: null}}}", nil, "after spec.type is removed"},
		{create, input(values.Edit{Path: values.Path{"spec", "roles", 0, strings.Repeat("x", 60), "size"}, Value: 0}), "when roles.size is 0"},
		{create + "," + remove + "," + create, nil, "after the Service is deleted and created again"},
		{create + "," + strings.Replace(create, "name: a", "name: b", 1), nil, "after a second Service is created"},
		{create + ", apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}", nil, "after a referenced ConfigMap is created late"},
		{create + "," + lag + "," + remove, nil, "after the Service is deleted while the Pod watch lags"},
		{create + "," + lag + "," + change(strings.Repeat("x", 30)), nil, "after an edit while a watch lags"},
		{create + "," + lag + ", heal: lag," + remove, nil, "after the Service is deleted"},
		{create + "," + change("team") + "," + lag, nil, "when the Pod watch lags"},
		{lag + "," + create, nil, "when the Pod watch lags"},
		{create + ", controller: restart", nil, "after the controller restarts"},
		{create, input(values.Edit{Path: values.Path{"spec", "replicas"}, Value: 0}), "when spec.replicas is 0"},
		{create, input(values.Edit{Path: values.Name, Value: "a.b"}), "when its name has a dot"},
		{create + "," + change("team"), []story.Move{{Role: story.Fault, Steps: []scenario.Step{{Inject: &lose}}}}, "when the reply to a Deployment status update is lost"},
		{"kubelet: instant," + create, []story.Move{{Role: story.Fault, Steps: []scenario.Step{{Kubelet: &scenario.Kubelet{Pace: scenario.Instant}}}}}, "when pods start and stop at once"},
	} {
		if got := accountOf(t, oracle.Violation{Invariant: "mine", Outcome: oracle.Outcome{"Pod is lost"}}, c.steps, c.moves...).Title; got != "Pod is lost "+c.want {
			t.Errorf("got %q, want it to end %q", got, c.want)
		}
	}
}

func TestASampleThatComesAfterTheSubjectIsNoTrigger(t *testing.T) {
	later := values.NewObject("ConfigMap", "b", nil)
	steps := []scenario.Step{story.Apply(values.NewObject("Service", "a", nil)), story.Apply(later)}
	s := script{&scenario.Scenario{Steps: steps}, story.Story{Samples: applied(steps)}, "Service"}
	if got := s.triggers(len(steps))[0]; got != "when a Service is created" {
		t.Errorf("got %q", got)
	}
	s.story.Moves = []story.Move{{Replaces: "apply ConfigMap/b"}}
	if got := s.triggers(len(steps))[0]; got != "after a referenced ConfigMap is created late" {
		t.Errorf("got %q", got)
	}
}

func TestEveryFaultOnAPodHasWords(t *testing.T) {
	for _, action := range scenario.ActionsOn[scenario.OnPod] {
		if podFaults[kubelet.Failure(action)] == "" {
			t.Errorf("%s has none", action)
		}
	}
}

func TestAWrongStateIsToldBesideARunWithNoFault(t *testing.T) {
	d := state.Difference{Key: "fakes.broker instances.a.plan", Have: "small"}
	a := accountOf(t, oracle.Violation{Invariant: oracle.State, Differences: []state.Difference{d}}, create, story.Move{Role: story.Fault})
	if want := `in the outside service broker, instances.a.plan is "small", though it is unset or zero for a run with no fault`; a.Actual != want {
		t.Errorf("got %q", a.Actual)
	}
	if !strings.HasSuffix(a.Matters, harms[coverage.Leak]) {
		t.Errorf("it matters as: %s", a.Matters)
	}
}

func TestStepsAreToldInSentences(t *testing.T) {
	steps := []string{
		create, "advance: 1m", "settle: {}", "advance: 1m", "inject: {name: f, match: {verb: create, resource: pods}, do: reject}", change("a"), change("a"), change("a"),
		"heal: f", remove, `assert: "get('Service', 'a') == null"`, "settle: {}",
	}
	want := []string{
		"Create Service/a, and let 2m pass.", "Inject a fault: a Pod create fails, once.", `Set metadata.labels.a of Service/a to "b".`, "Change that field 2 more times.",
		"End the fault.", "Delete Service/a, and wait until it has gone.",
	}
	if got := accountOf(t, oracle.Violation{Invariant: "mine"}, strings.Join(steps, ",")).Did; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestValuesThatDifferAreNeverShownAsEqual(t *testing.T) {
	d := Difference(state.Difference{Key: "Secret/a data.key", Have: state.Secret{}, Want: state.Secret{}}, redact.In(nil, nil))
	if d.Expected == d.Actual {
		t.Errorf("both are %s", d.Actual)
	}
}

func TestLongTextsAreShownWhereTheyPart(t *testing.T) {
	members := strings.Repeat("é=http://db:2380,", 20)
	d := state.Difference{Key: "ConfigMap/a data.members", Want: members, Have: members + "extra"}
	shown := Difference(d, redact.In(nil, nil))
	if want := `"...tp://db:2380,é=http://db:2380,`; shown.Expected != want+`"` || shown.Actual != want+`extra"` {
		t.Errorf("got %s and %s", shown.Expected, shown.Actual)
	}
	if got := d.Against("a new App"); got != "ConfigMap/a data.members has another value than for a new App" {
		t.Errorf("got %q", got)
	}
}
