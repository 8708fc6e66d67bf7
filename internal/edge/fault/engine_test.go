package fault

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

const second = scenario.Duration(time.Second)

// A rig is an engine that notes what its hooks are told.
type rig struct {
	*Engine
	sent     int
	crashes  []<-chan struct{}
	rechecks int
	mistakes []error
}

func newRig(faults ...scenario.Fault) *rig {
	r := &rig{}
	r.Engine = New(history.NewLog("test", nil), Hooks{
		Crash:       func(_ string, _ int, back <-chan struct{}) { r.crashes = append(r.crashes, back) },
		PodsChanged: func() { r.rechecks++ },
		Mistake:     func(err error) { r.mistakes = append(r.mistakes, err) },
	})
	for _, f := range faults {
		r.Inject(&f)
	}
	return r
}

// call returns the code that the caller sees, or 0. The server refuses the name "taken".
func (r *rig) call(ctx context.Context, name string) int {
	code := 200
	if name == "taken" {
		code = 409
	}
	reply := r.Handle(ctx, Call{
		Request: history.Request{Actor: history.Controller, Verb: "update", Resource: "pods", Name: name},
		Send:    func() (*Reply, history.Answer) { r.sent++; return &Reply{Code: code}, history.Answer{Code: code} },
		MakeUp:  func(code int, _ *scenario.Fault) *Reply { return &Reply{Code: code} },
	})
	if reply == nil {
		return 0
	}
	return reply.Code
}

func (r *rig) states() (states []history.FaultState) {
	entries, _ := r.log.Since(0)
	for _, e := range entries {
		if e.Fault != nil {
			states = append(states, e.Fault.State)
		}
	}
	return states
}

func where(source string) scenario.Match {
	program, err := expr.Compile(source)
	if err != nil {
		panic(err)
	}
	return scenario.Match{Where: &scenario.Expr{Program: program}}
}

func TestWhichRequestsAreStruck(t *testing.T) {
	const reject, lose = scenario.Reject, scenario.LoseReply
	names := []string{"a", "b", "taken", "a", "b"} // a second apart
	for name, test := range map[string]struct {
		fault scenario.Fault
		want  []int
	}{
		"once":            {scenario.Fault{Do: reject}, []int{500, 200, 409, 200, 200}},
		"skip and times":  {scenario.Fault{Do: reject, Skip: 1, Times: 2}, []int{200, 500, 500, 200, 200}},
		"all":             {scenario.Fault{Do: reject, Times: scenario.All, Code: 503}, []int{503, 503, 503, 503, 503}},
		"skip counts fit": {scenario.Fault{Do: reject, Skip: 1, Match: scenario.Match{Name: "a"}}, []int{200, 200, 409, 500, 200}},
		"for":             {scenario.Fault{Do: reject, Skip: 2, For: 3 * second / 2}, []int{200, 200, 500, 500, 200}},
		"permanent":       {scenario.Fault{Do: reject, Permanent: true}, []int{500, 500, 500, 500, 500}},
		"where":           {scenario.Fault{Do: reject, Match: where("request.name == 'b'")}, []int{200, 500, 409, 200, 200}},
		"after":           {scenario.Fault{Do: reject, After: &scenario.Match{Name: "b"}}, []int{200, 200, 500, 200, 200}},
		"after an answer": {scenario.Fault{Do: reject, After: new(where("request.code == 409"))}, []int{200, 200, 409, 500, 200}},
		"after spares it": {scenario.Fault{Do: lose, After: &scenario.Match{Name: "a"}}, []int{200, 500, 409, 200, 200}},
		"lose successes":  {scenario.Fault{Do: lose, Times: scenario.All}, []int{500, 500, 409, 500, 500}},
		"lose a refusal":  {scenario.Fault{Do: lose, Match: where("request.code == 409")}, []int{200, 200, 500, 200, 200}},
		"a watch's fault": {scenario.Fault{Do: scenario.Hold, Match: podWatch}, []int{200, 200, 409, 200, 200}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(test.fault)
				var got []int
				for _, name := range names {
					got = append(got, r.call(t.Context(), name))
					time.Sleep(time.Second)
				}
				if !slices.Equal(got, test.want) || len(r.mistakes) > 0 {
					t.Errorf("got %v and the mistakes %v, want %v", got, r.mistakes, test.want)
				}
			})
		})
	}
}

func TestHowLongARequestWaits(t *testing.T) {
	for name, test := range map[string]struct {
		fault          scenario.Fault
		heal, patience time.Duration
		want           time.Duration
		sent           int
	}{
		"delay":          {scenario.Fault{Do: scenario.Delay, By: 3 * second}, time.Hour, time.Hour, 3 * time.Second, 1},
		"healed delay":   {scenario.Fault{Do: scenario.Delay, By: 3 * second}, time.Second, time.Hour, time.Second, 1},
		"healed hold":    {scenario.Fault{Do: scenario.Hold}, time.Second, time.Hour, time.Second, 1},
		"hold with for":  {scenario.Fault{Do: scenario.Hold, For: 2 * second}, time.Hour, time.Hour, 2 * time.Second, 1},
		"hold limit":     {scenario.Fault{Do: scenario.Hold}, time.Hour, time.Hour, HoldLimit, 1},
		"then reject":    {scenario.Fault{Do: scenario.Hold, Then: scenario.Reject}, time.Second, time.Hour, time.Second, 0},
		"caller gave up": {scenario.Fault{Do: scenario.Hold}, time.Hour, time.Second, time.Second, 0},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(test.fault)
				time.AfterFunc(test.heal, r.HealTransient)
				ctx, cancel := context.WithTimeout(t.Context(), test.patience)
				defer cancel()
				if r.call(ctx, "a"); r.log.Now() != test.want || r.sent != test.sent {
					t.Errorf("waited %v and sent %d, want %v and %d", r.log.Now(), r.sent, test.want, test.sent)
				}
			})
		})
	}
}

func TestHealing(t *testing.T) {
	r := newRig(
		scenario.Fault{Name: "named", Do: scenario.Reject, Times: scenario.All, Code: 501},
		scenario.Fault{Name: "transient", Do: scenario.Reject, Times: scenario.All, Code: 502},
		scenario.Fault{Name: "permanent", Do: scenario.Reject, Permanent: true, Code: 503})
	var got []int
	for _, heal := range []func(){func() { r.Heal("unknown") }, func() { r.Heal("named") }, r.HealTransient, r.Close} {
		heal()
		got = append(got, r.call(t.Context(), "a"))
	}
	if want := []int{501, 502, 503, 200}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLifeOfAFault(t *testing.T) {
	r := newRig(scenario.Fault{Do: scenario.Reject, Times: 2})
	for i, want := range []bool{true, false} {
		if r.call(t.Context(), "a"); r.Pending() != want {
			t.Errorf("after %d firings, Pending is %v", i+1, !want)
		}
	}
	r.Close()
	if want := []history.FaultState{history.Armed, history.Fired, history.Fired, history.Ended}; !slices.Equal(r.states(), want) {
		t.Errorf("recorded %v, want %v", r.states(), want)
	}
}

func TestCrashKeepsTheControllerDownOnlyWithFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(scenario.Fault{Do: scenario.CrashBefore}, scenario.Fault{Do: scenario.CrashAfter, For: 5 * second})
		r.call(t.Context(), "a")
		r.call(t.Context(), "a")
		if len(r.crashes) != 2 || r.crashes[0] != nil || r.sent != 1 {
			t.Fatalf("got the crashes %v with %d sent", r.crashes, r.sent)
		}
		if <-r.crashes[1]; r.log.Now() != 5*time.Second {
			t.Errorf("back after %v, want 5s", r.log.Now())
		}
	})
}

func TestBadWhereIsReported(t *testing.T) {
	r := newRig(scenario.Fault{Do: scenario.Reject, Match: where("request.name + 1 == 2")})
	if code := r.call(t.Context(), "a"); code != 200 || len(r.mistakes) != 1 {
		t.Errorf("got %d and the mistakes %v", code, r.mistakes)
	}
}

func TestCarriesVersion(t *testing.T) {
	version := map[string]any{"resourceVersion": "7"}
	for _, test := range []struct {
		verb string
		body any
		want bool
	}{
		{"update", map[string]any{"metadata": version}, true},
		{"create", map[string]any{"metadata": version}, false},
		{"patch", map[string]any{"spec": version}, false},
		{"patch", []any{map[string]any{"op": "replace", "path": "/metadata/resourceVersion"}}, true},
		{"patch", []any{map[string]any{"op": "replace", "path": "/spec"}}, false},
		{"delete", map[string]any{"preconditions": version}, true},
		{"delete", nil, false},
	} {
		if got := (&history.Request{Verb: test.verb, Object: test.body}).CarriesVersion(); got != test.want {
			t.Errorf("%s %v: got %v", test.verb, test.body, got)
		}
	}
}
