package wait

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const ms = time.Millisecond

type entries = []history.Entry

func update(id int) history.Request {
	return history.Request{ID: id, Actor: history.Controller, Controller: "main", Verb: "update", Resource: "widgets", Name: "a"}
}

func arrival(at time.Duration, r history.Request) entries { return entries{{At: at, Request: &r}} }

func exchange(at time.Duration, r history.Request, answer history.Answer) entries {
	answered := r
	answered.Answer = &answer
	return slices.Concat(arrival(at, r), arrival(at, answered))
}

// repeated makes the same update n times, a gap apart, the first at one gap.
func repeated(n int, gap time.Duration, fault string, answer history.Answer) (log entries) {
	for i := 1; i <= n; i++ {
		r := update(i)
		r.Fault = fault
		log = append(log, exchange(time.Duration(i)*gap, r, answer)...)
	}
	return log
}

func rejected(n int, gap time.Duration) entries {
	return repeated(n, gap, "f", history.Answer{Code: 500, Injected: true})
}

func revision(at time.Duration, version int, field string) entries {
	return entries{{At: at, Revision: &history.Revision{Object: &unstructured.Unstructured{Object: map[string]any{
		"kind": "Widget", "metadata": map[string]any{"name": "a", "uid": "u", "resourceVersion": strconv.Itoa(version)},
		"status": map[string]any{field: int64(version)},
	}}}}}
}

func ended(at time.Duration) entries {
	return entries{{At: at, Fault: &history.Fault{Name: "f", State: history.Ended}}}
}

func watched(at time.Duration, state history.WatchState) entries {
	return entries{{At: at, Watch: &history.Watch{Controller: "main", Resource: "widgets", State: state}}}
}

func processIs(at time.Duration, state history.ProcessState) entries {
	return entries{{At: at, Process: &history.Process{Name: "main", State: state}}}
}

func feed(t *Tracker, log ...entries) *Tracker {
	for _, e := range slices.Concat(log...) {
		t.Add(e)
	}
	return t
}

func track(log ...entries) *Tracker {
	tracker := NewTracker(history.Ignored{"status.heartbeat"}, FinalWindow)
	tracker.watches.starts[replica{"main", 0}] = Start{}
	return feed(tracker, log...)
}

func TestQuietAt(t *testing.T) {
	const unknown = -1
	ok, conflict, written := history.Answer{Code: 200}, history.Answer{Code: 409}, history.Answer{Code: 200, Changed: true, Version: 2}
	held, lease := update(1), update(1)
	held.Fault, lease.Resource = "f", "leases"
	lease.Group = "coordination.k8s.io"
	for name, test := range map[string]struct {
		log   []entries
		level Level
		want  time.Duration
	}{
		"a request in flight":    {[]entries{arrival(0, update(1))}, Reacted, unknown},
		"a held request":         {[]entries{arrival(50*ms, held)}, Reacted, Window},
		"a released request":     {[]entries{exchange(50*ms, held, ok)}, Reacted, 50*ms + Window},
		"a lease":                {[]entries{arrival(50*ms, lease)}, Reacted, Window},
		"polling":                {[]entries{repeated(9, 50*ms, "", ok)}, Reacted, pollingAfter*50*ms + Window},
		"a poll after a change":  {[]entries{repeated(9, ms, "", ok), revision(10*ms, 1, "n"), arrival(20*ms, update(10))}, Reacted, unknown},
		"a heartbeat":            {[]entries{revision(10*ms, 1, "heartbeat"), revision(90*ms, 2, "heartbeat")}, Reacted, 10*ms + Window},
		"a change":               {[]entries{revision(10*ms, 1, "n"), revision(90*ms, 2, "n")}, Reacted, 90*ms + Window},
		"the end of a run":       {[]entries{revision(10*ms, 1, "n")}, Final, 10*ms + FinalWindow},
		"a write not recorded":   {[]entries{exchange(10*ms, update(1), written)}, Reacted, 10*ms + RecordLimit},
		"a write recorded late":  {[]entries{exchange(10*ms, update(1), written), revision(20*ms, 2, "n")}, Reacted, 20*ms + Window},
		"a write recorded early": {[]entries{revision(5*ms, 2, "n"), exchange(10*ms, update(1), written)}, Reacted, 10*ms + Window},
		"a refused write":        {[]entries{exchange(10*ms, update(1), conflict)}, Reacted, 10*ms + firstRetry},
		"its retry":              {[]entries{exchange(10*ms, update(1), conflict), exchange(20*ms, update(2), ok)}, Reacted, 20*ms + Window},
		"refused for ever":       {[]entries{repeated(9, 10*ms, "", conflict)}, Reacted, pollingAfter*10*ms + Window},
		"a fault that is on":     {[]entries{rejected(3, ms)}, Settled, Window},
		"a fault that ended":     {[]entries{rejected(3, ms), ended(10 * ms)}, Settled, 3*ms + firstRetry},
		"pods do not wait on it": {[]entries{rejected(3, ms), ended(10 * ms)}, Reacted, 10*ms + Window},
		"a long back-off":        {[]entries{rejected(20, ms), ended(30 * ms)}, Settled, 30*ms + retryWaitLimit},
		"a crash forgets it":     {[]entries{rejected(20, ms), ended(30 * ms), processIs(40*ms, history.Killed)}, Settled, 40*ms + Window},
		"a lagging event":        {[]entries{watched(0, history.Lagging)}, Reacted, unknown},
		"a delivered event":      {[]entries{watched(0, history.Lagging), watched(50*ms, history.Delivered)}, Reacted, 50*ms + Window},
		"a broken watch":         {[]entries{watched(10*ms, history.Broken)}, Reacted, 10*ms + rewatchLimit},
		"a watch that is back":   {[]entries{watched(0, history.Broken), watched(50*ms, history.Established)}, Reacted, 50*ms + workerStart + Window},
		"a silent new process":   {[]entries{processIs(10*ms, history.Started)}, Reacted, 10*ms + rewatchLimit},
	} {
		t.Run(name, func(t *testing.T) {
			at, known := track(test.log...).QuietAt(test.level)
			if !known {
				at = unknown
			}
			if at != test.want {
				t.Errorf("quiet at %v, want %v", at, test.want)
			}
		})
	}
}

func TestOneReplicaIsEnoughForAWatch(t *testing.T) {
	of := func(number int, log entries) entries {
		if e := log[0]; e.Process != nil {
			e.Process.Replica = number
		} else {
			e.Watch.Replica = number
		}
		return log
	}
	leading := func() *Tracker {
		tracker := NewTracker(nil, FinalWindow)
		tracker.watches.starts = map[replica]Start{{"main", 1}: {Watches: []string{"widgets"}}, {"main", 2}: {}}
		tracker.Expect("main", []string{"widgets"})
		return tracker
	}
	if due := feed(leading(), of(2, processIs(ms, history.Killed))).watches.due(); due != 0 {
		t.Errorf("with the leader up, a watch is due at %v", due)
	}
	tracker := feed(leading(), of(1, processIs(ms, history.Killed)))
	if due := tracker.watches.due(); due != ms+rewatchLimit {
		t.Errorf("with the leader down, a watch is due at %v", due)
	}
	if due := feed(tracker, of(2, watched(2*ms, history.Established))).watches.due(); due != 0 {
		t.Errorf("with a new leader, a watch is due at %v", due)
	}
}

func TestRestartOwesTheUsualWatches(t *testing.T) {
	tracker := track(watched(0, history.Established))
	tracker.Expect("main", tracker.Start("main", 0).Watches)
	feed(tracker, processIs(10*ms, history.Killed), processIs(20*ms, history.Started), exchange(30*ms, update(1), history.Answer{Code: 200}))
	if at, _ := tracker.QuietAt(Reacted); at != 20*ms+rewatchLimit {
		t.Errorf("before the watch, quiet at %v", at)
	}
	if at, _ := feed(tracker, watched(40*ms, history.Established)).QuietAt(Reacted); at != 40*ms+workerStart+Window {
		t.Errorf("after the watch, quiet at %v", at)
	}
	if start := tracker.Start("main", 0); start.FirstRequest != 30*ms || start.LastWatch != 40*ms {
		t.Errorf("the start is %+v", start)
	}
}

func TestSpontaneousChangesLengthenTheSilence(t *testing.T) {
	change := func(at time.Duration) entries {
		return slices.Concat(exchange(at, update(2), history.Answer{Code: 200}), revision(at, 2, "n"))
	}
	for name, test := range map[string]struct {
		log  []entries
		more time.Duration
	}{
		"a reaction":     {[]entries{change(50 * ms)}, 0},
		"a timer":        {[]entries{change(time.Second)}, 2 * time.Second},
		"a slow timer":   {[]entries{change(time.Minute)}, maxLearnedWindow},
		"another writer": {[]entries{revision(time.Second, 2, "n")}, 0},
		"a late retry":   {[]entries{exchange(0, update(1), history.Answer{Code: 409}), change(time.Second)}, 0},
		"a step since":   {[]entries{change(time.Second), {{At: 2 * time.Second, Step: &history.Step{Acts: true}}}}, 0},
	} {
		if got := track(test.log...).Silence(); got != FinalWindow+test.more {
			t.Errorf("%s: the silence is %v, want %v", name, got, FinalWindow+test.more)
		}
	}
}

func TestDeadline(t *testing.T) {
	const allowance = 30 * time.Second
	for name, test := range map[string]struct {
		log  []entries
		from time.Duration
		fair bool
	}{
		"from the end of a fault":  {[]entries{ended(time.Second)}, time.Second, true},
		"from the usual back-off":  {[]entries{rejected(11, ms), ended(20 * ms)}, 11*ms + 5120*ms, true},
		"from a slower back-off":   {[]entries{rejected(2, 4*time.Second), ended(9 * time.Second)}, 16 * time.Second, true},
		"then from its retry":      {[]entries{rejected(11, ms), ended(20 * ms), exchange(30*ms, update(12), history.Answer{Code: 200})}, 30 * ms, true},
		"past the cap":             {[]entries{rejected(16, ms), ended(20 * ms)}, 20 * ms, false},
		"past the range of shifts": {[]entries{rejected(100, ms), ended(200 * ms)}, 200 * ms, false},
	} {
		if at, fair := track(test.log...).Deadline(0, allowance); at != test.from+allowance || fair != test.fair {
			t.Errorf("%s: got %v, fair %v; want %v, fair %v", name, at, fair, test.from+allowance, test.fair)
		}
	}
}

func TestDeadlineWaitsForWhatTheControllerCannotHurry(t *testing.T) {
	const s = time.Second
	armed := func(times int) entries {
		return entries{{Fault: &history.Fault{Name: "f", State: history.Armed, Times: times}}}
	}
	for name, test := range map[string]struct {
		log  []entries
		want time.Duration
	}{
		"a fault that is counting down": {[]entries{armed(9), rejected(3, 4*s)}, 12*s + 8*s},
		"a fault that waits for a heal": {[]entries{armed(0), rejected(3, 4*s)}, 0},
		"a watch that came back late":   {[]entries{watched(s, history.Broken), watched(7*s, history.Established)}, 7 * s},
		"a watch that never comes back": {[]entries{watched(s, history.Broken)}, rewatchLimit},
	} {
		if at, _ := track(test.log...).Deadline(0, s); at != test.want+s {
			t.Errorf("%s: the deadline is at %v, want %v", name, at, test.want+s)
		}
	}
}
