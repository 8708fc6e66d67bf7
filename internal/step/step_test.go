package step

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/wait"
	"github.com/unsettle-k8s/unsettle/internal/wait/waittest"
)

func scenarioOf(t *testing.T, body string) *scenario.Scenario {
	t.Helper()
	t.Chdir(t.TempDir())
	for file, text := range map[string]string{"unsettle.yaml": "Config\ncontrollers: [{name: main, command: [sh]}]", "s.yaml": "Scenario\n" + body} {
		if err := os.WriteFile(file, []byte("apiVersion: unsettle.dev/v1\nkind: "+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := load.Load([]string{"s.yaml"}, load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return sources[0].Sample
}

// take takes the steps beside a controller that sets a value to "one" after a second, to "two" after five
// minutes, and for an instant to "three" after ten. It says how they ended, and when.
func take(t *testing.T, s *scenario.Scenario) (outcome string, at time.Duration) {
	log := history.NewLog("run", s.Kinds)
	system := &waittest.System{Log: log}
	for at, value := range map[time.Duration]string{time.Second: "one", 5 * time.Minute: "two", 10 * time.Minute: "three", 10*time.Minute + 1: "four"} {
		defer system.WriteAt(at, value)()
	}
	options := wait.Options{Deadline: time.Duration(s.Deadline), Patience: time.Duration(s.Patience)}
	if s.Clock == scenario.Real {
		options.RealClock = errors.New("as asked")
	}
	taker, err := NewTaker(World{
		Scenario: s, Log: log, Wait: system.Waiter(t.Context(), options), Faults: fault.New(log, fault.Hooks{}),
		As: func(history.Actor) *rest.Config { return &rest.Config{} },
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := taker.Take(t.Context()); err != nil {
		return "error: " + err.Error(), log.Now()
	}
	for _, e := range log.Entries() {
		if e.Step != nil && e.Step.Unmet != "" {
			outcome = "inconclusive: " + e.Step.Unmet
		} else if e.Step != nil && e.Step.Failed() {
			outcome = "failed: " + cmp.Or(e.Step.Broken, e.Step.Differs)
		}
	}
	return cmp.Or(outcome, "passed"), log.Now()
}

func TestStepsThatWait(t *testing.T) {
	is := func(value string) string { return `"get('ConfigMap', 'a').data.value == '` + value + `'"` }
	for _, test := range []struct{ scenario, want, at string }{
		{"steps: [{assert: " + is("one") + "}]", "passed", "1s"},
		{"steps: [{assert: " + is("two") + "}]", "passed", "5m"},
		{"steps: [{assert: " + is("three") + "}]", "passed", "10m"},
		{"steps: [{assert: " + is("five") + "}]", "failed: ", "15m"},
		{"patience: 2m\nsteps: [{assert: " + is("two") + "}]", "failed: ", "2m"},
		{"deadline: 1m\nsteps: [{assert: " + is("two") + "}]", "failed: ", "1m"},
		{"clock: real\nsteps: [{assert: " + is("two") + "}]", "failed: ", "30s"},
		{"steps: [{assert: {expr: " + is("two") + ", within: 4m}}]", "failed: ", "4m"},
		{"steps: [{assert: {expr: " + is("one") + ", for: 4m}}]", "passed", "4m 1s"},
		{"steps: [{assert: {expr: " + is("one") + ", for: 1h}}]", "failed: ", "5m"},
		{"steps: [{await: {verb: update, times: 2}}]", "passed", "5m"},
		{"steps: [{await: {verb: delete, within: 1m}}]", "inconclusive: waited 1m for delete", "1m"},
		{"steps: [{settle: {}}]", "passed", "100ms"},
		{"steps: [{advance: 7m}, {assert: {expr: " + is("two") + ", within: 1s}}]", "passed", "7m"},
		{"clock: real\nsteps: [{advance: 20s}]", "passed", "20s"},
		{"clock: real\nsteps: [{advance: 1h}]", "error: advance: 1h is longer than the deadline, and the clock is real: as asked", "0s"},
	} {
		t.Run(test.scenario, func(t *testing.T) {
			s := scenarioOf(t, test.scenario)
			synctest.Test(t, func(t *testing.T) {
				if got, at := take(t, s); !strings.HasPrefix(got, test.want) || history.Span(at) != test.at {
					t.Errorf("%s at %s, want %s at %s", got, history.Span(at), test.want, test.at)
				}
			})
		})
	}
}

func TestEveryStepIsInTheTable(t *testing.T) {
	for _, key := range scenario.StepKeys() {
		if table[key] == nil {
			t.Errorf("nothing takes the step %q", key)
		}
	}
}

// A panickyServer refuses everything, and its log is read a moment later.
type panickyServer struct{ log *history.Log }

func (s panickyServer) RoundTrip(*http.Request) (*http.Response, error) {
	s.log.At(s.log.Now()+20*time.Millisecond, func() {
		s.log.Add(history.Entry{Process: &history.Process{Name: "main", State: history.Panicked}})
	})
	const refusal = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 403, "message": "admission webhook \"v\" denied the request: panic"}`
	return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(refusal))}, nil
}

type noWebhooks struct{ Controllers }

func (noWebhooks) ThroughWebhooks(_ context.Context, _ kinds.Kind, _ bool, write func() error) (string, error) {
	return "", write()
}

func TestARefusalDoesNotEndARunBeforeTheLogIsRead(t *testing.T) {
	s := scenarioOf(t, "steps: [{apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}, mayBeRefused: true}]")
	synctest.Test(t, func(t *testing.T) {
		log := history.NewLog("run", s.Kinds)
		taker, err := NewTaker(World{
			Scenario: s, Log: log, Wait: (&waittest.System{Log: log}).Waiter(t.Context(), wait.Options{}), Controllers: noWebhooks{},
			As: func(history.Actor) *rest.Config { return &rest.Config{Transport: panickyServer{log}} },
		})
		if err == nil {
			_, err = taker.Take(t.Context())
		}
		if err != nil || !slices.ContainsFunc(log.Entries(), func(e history.Entry) bool { return e.Process != nil }) {
			t.Errorf("the steps ended with %v, before the panic was in the history", err)
		}
	})
}
