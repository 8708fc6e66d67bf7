package step

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
	"github.com/unsettle-k8s/unsettle/internal/wait/waittest"
)

// A worker is a controller that takes a turn after each gap, on a machine that may be short of cores.
type worker struct {
	*waittest.System
	gap time.Duration
	// turns is 0 for no end.
	turns int
	turn  func(w *worker, n int)
	// sleeps is set if the gap is a timer's, and so can be skipped.
	sleeps  bool
	starved bool

	faults *fault.Engine
}

func (w *worker) work(ctx context.Context) {
	for n := 1; ctx.Err() == nil && (w.turns == 0 || n <= w.turns); n++ {
		if w.sleeps {
			w.Log.Sleep(ctx, w.Log.Now()+w.gap, nil)
		} else {
			select {
			case <-time.After(w.gap):
			case <-ctx.Done():
			}
		}
		w.turn(w, n)
	}
}

// Usage has a starved controller wait for a core nine tenths of the time.
func (w *worker) Usage() map[string]process.Usage {
	if !w.starved {
		return nil
	}
	took := w.Log.Real(w.Log.Now())
	return map[string]process.Usage{"main": {Ran: took / 10, Waited: took * 9 / 10}}
}

func rewrites(w *worker, n int) { w.Write("a", strconv.Itoa(n)) }

func creates(w *worker, n int) {
	w.Write("child-"+strconv.Itoa(n), "")
	rewrites(w, n)
}

func isRefused(w *worker, _ int) {
	request := w.Log.Arrived(history.Request{Actor: history.Controller, Verb: "update", Resource: "secrets", Name: "s"})
	w.Log.Answered(request, history.Answer{Code: 422})
}

// polls reports whether a fault struck its request.
func (w *worker) polls() (struck bool) {
	return w.faults.Handle(context.Background(), fault.Call{
		Request: history.Request{Actor: history.Controller, Verb: "get", Resource: "secrets", Name: "s"},
		Send:    func() (*fault.Reply, history.Answer) { return &fault.Reply{Code: 200}, history.Answer{Code: 200} },
		MakeUp:  fault.MakeUpText,
	}).Code != 200
}

// play takes a run to its end, and says what its verdict rests on and how long it really took.
func (w *worker) play(t *testing.T, s *scenario.Scenario) (verdict string, took time.Duration) {
	ctx := t.Context()
	w.System = &waittest.System{Log: history.NewLog("run", s.Kinds), Busy: !w.sleeps && w.turns == 0}
	w.faults = fault.New(w.Log, fault.Hooks{})
	options := wait.Options{Deadline: time.Duration(s.Deadline), Patience: time.Duration(s.Patience), Mover: w}
	if s.Clock == scenario.Real {
		options.Mover, options.RealClock = nil, errors.New("as asked")
	}
	waiter := wait.New(w.Log, w, options)
	go waiter.MeasureLoad(ctx)
	go w.work(ctx)
	taker, err := NewTaker(World{
		Scenario: s, Log: w.Log, Wait: waiter, Faults: w.faults, Controllers: running{},
		As: func(history.Actor) *rest.Config { return &rest.Config{} },
	})
	if err == nil {
		_, err = taker.Take(ctx)
	}
	if err := errors.Join(err, taker.Finish(ctx)); err != nil {
		t.Fatal(err)
	}
	ending := history.Quiet
	if end := waiter.Rest(ctx, wait.Final, 0, func() string { return "" }); end.Restless && end.Limit.Unfair != "" {
		return end.Limit.Unfair, w.Log.Real(w.Log.Now())
	} else if end.Restless {
		ending = history.Restless
	}
	judgement, err := oracle.Judge(w.Log.History(ending), s)
	if err != nil {
		t.Fatal(err)
	}
	verdict = "pass"
	if n := len(judgement.Violations); n > 0 {
		verdict = judgement.Violations[n-1].Invariant
	} else if len(judgement.Doubts) > 0 {
		verdict = judgement.Doubts[0].Message
	}
	return verdict, w.Log.Real(w.Log.Now())
}

type running struct{ Controllers }

func (running) AnyStopped() bool { return false }

func TestLoopsGetTheirVerdictAndWorkGetsItsTime(t *testing.T) {
	const (
		ms       = time.Millisecond
		inject   = "{inject: {name: f, match: {verb: get, resource: secrets}, do: reject, times: all}}"
		cutShort = "the wait was cut short: the controller "
	)
	var (
		fast      = worker{gap: 10 * ms, turn: rewrites}
		slow      = worker{gap: 600 * ms, turn: rewrites}
		struck    = worker{gap: 600 * ms, turn: func(w *worker, n int) { w.polls(); rewrites(w, n) }}
		complains = worker{gap: 10 * ms, turns: 4000, turn: func(w *worker, n int) {
			if w.polls() {
				rewrites(w, n)
			}
		}}
	)
	until := func(value int) string {
		return `{assert: {expr: "get('ConfigMap', 'a').data.value == '` + strconv.Itoa(value) + `'", within: 1h}}`
	}
	for name, test := range map[string]struct {
		scenario string
		worker   worker
		want     string
		seconds  time.Duration
	}{
		"fast, in an advance":       {"steps: [{advance: 70m}]", fast, "settles", 8},
		"fast, in a settle":         {"steps: [{settle: {}}]", fast, "settles", 8},
		"fast, under its own load":  {"steps: [{settle: {}}]", worker{gap: 10 * ms, turn: rewrites, starved: true}, "settles", 8},
		"slow, in an advance":       {"steps: [{advance: 70m}]", slow, "settles", 40},
		"slow, in a long assert":    {"steps: [" + until(0) + "]", slow, "settles", 40},
		"slow, on the real clock":   {"clock: real\nsteps: [" + until(0) + "]", slow, "settles", 40},
		"slow, in a for":            {"steps: [{assert: {expr: 'true', for: 1h}}]", slow, "settles", 40},
		"slow, in a long await":     {"steps: [{await: {verb: delete, within: 1h}}]", slow, "settles", 40},
		"slow, beside a fault":      {"steps: [" + inject + ", {advance: 70m}]", struck, "settles", 45},
		"slow, in a fault's for":    {"steps: [" + strings.Replace(inject, "times: all", "for: 1h", 1) + ", {await: f}]", struck, "settles", 45},
		"on a fast timer":           {"steps: [{advance: 70m}]", worker{gap: 500 * ms, turn: rewrites, sleeps: true}, "settles", 40},
		"on a slower timer":         {"steps: [{advance: 24h}]", worker{gap: 3 * time.Second, turn: rewrites, sleeps: true}, cutShort + "kept changing ConfigMap/a", 40},
		"making objects for ever":   {"steps: [{advance: 70m}]", worker{gap: 20 * ms, turn: creates}, "settles", 30},
		"reading with no pause":     {"steps: [{advance: 70m}]", worker{gap: 10 * ms, turn: func(w *worker, _ int) { w.polls() }}, cutShort + "kept sending get secrets s", 40},
		"refused with no pause":     {"steps: [{advance: 70m}]", worker{gap: 50 * ms, turn: isRefused}, "no-stuck-write", 40},
		"refused now and then":      {"steps: [{advance: 70m}]", worker{gap: time.Second, turn: isRefused}, cutShort, 40},
		"computing for ever":        {"steps: [{advance: 70m}]", worker{gap: time.Hour, turn: rewrites}, cutShort + "never came to rest", 40},
		"only during a long fault":  {"steps: [" + inject + ", {advance: 70m}]", complains, cutShort + "kept changing ConfigMap/a", 40},
		"only during a short fault": {"steps: [" + inject + ", {advance: 20s}]", complains, "pass", 25},
		"a burst":                   {"steps: [{advance: 70m}]", worker{gap: 10 * ms, turns: 500, turn: rewrites}, "pass", 10},
		"a burst, starved":          {"clock: real\nsteps: [" + until(500) + "]", worker{gap: 200 * ms, turns: 500, turn: rewrites, starved: true}, "pass", 110},
		"much to do":                {"clock: real\nsteps: [" + until(400) + "]", worker{gap: 200 * ms, turns: 400, turn: creates}, "pass", 90},
		"progress, a second apart":  {"clock: real\nsteps: [" + until(100) + "]", worker{gap: time.Second, turns: 100, turn: rewrites}, "pass", 110},
		"a beat a minute":           {"steps: [{advance: 12h}]", worker{gap: time.Minute, turn: rewrites, sleeps: true}, "pass", 150},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenarioOf(t, test.scenario)
			synctest.Test(t, func(t *testing.T) {
				// The time is that of the bubble.
				if got, took := test.worker.play(t, s); !strings.HasPrefix(got, test.want) || took > test.seconds*time.Second {
					t.Errorf("got %q after %v, want %q within %d s", got, took, test.want, test.seconds)
				}
			})
		})
	}
}
