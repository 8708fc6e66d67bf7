package wait

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Level is how sure a caller needs to be.
type Level int

// The levels of quiet.
const (
	// Reacted: the controller has dealt with what it was shown. The kubelet waits for this.
	Reacted Level = iota
	// Settled adds that pods are at rest, and that what a fault failed has been retried.
	Settled
	// Final adds a longer silence, in which a slow loop would show.
	Final
)

// A request that is repeated this often with nothing changing is polling.
const pollingAfter = 3

// A Tracker folds the entries of a live log into the time at which it will be quiet.
type Tracker struct {
	ignored     history.Ignored
	finalWindow time.Duration
	// backOffLimit is the longest back-off that a deadline waits out.
	backOffLimit time.Duration

	active  time.Duration // the last sign of work
	changed time.Duration // the last change that the controller might react to
	// disturbed is the last step or end of a fault.
	disturbed time.Duration
	// silence is what the controller's last spontaneous change came after.
	silence     time.Duration
	lastRequest int
	// requested is when that arrived.
	requested time.Duration
	// news counts the entries other than requests of leader election, and newsAt is the time of the last.
	news   int
	newsAt time.Duration

	objects  map[types.UID]*unstructured.Unstructured
	inFlight map[int]bool
	repeats  map[history.Attempt]int
	// polled is the last request since a change that was mere repetition.
	polled *history.Request
	// writers has who last wrote to an object, by its name.
	writers map[types.NamespacedName]history.Actor
	// authors has who wrote the versions that the log lacks so far.
	authors map[uint64]history.Actor
	lagging int
	// unrecorded has the versions that writes returned and the log lacks so far.
	unrecorded map[uint64]time.Duration
	recorded   map[uint64]bool

	// open has every request that the server is at work on, routine ones too.
	open map[int]bool
	// woke is the controller's last change that followed a silence.
	woke, builtInChanged time.Duration
	renewed              map[string]time.Duration
	// hasJobs is set once there has been a Job or a CronJob.
	hasJobs bool

	watches watches
	retries retries
	churn   churn
}

// NewTracker returns a tracker for which changes under ignored are no sign of work.
func NewTracker(ignored history.Ignored, finalWindow time.Duration) *Tracker {
	return &Tracker{
		ignored: ignored, finalWindow: finalWindow, backOffLimit: backOffLimit, open: map[int]bool{}, renewed: map[string]time.Duration{},
		objects: map[types.UID]*unstructured.Unstructured{}, inFlight: map[int]bool{}, repeats: map[history.Attempt]int{},
		writers: map[types.NamespacedName]history.Actor{}, unrecorded: map[uint64]time.Duration{}, recorded: map[uint64]bool{},
		watches: watches{starts: map[replica]Start{}, usual: map[string][]string{}, missing: map[watch]time.Duration{}},
		authors: map[uint64]history.Actor{}, churn: newChurn(finalWindow),
		retries: retries{refused: map[history.Attempt]bool{}, streaks: map[history.Attempt]*streak{}, ended: map[string]bool{}, counted: map[string]bool{}},
	}
}

// Add takes in the next entry.
func (t *Tracker) Add(e history.Entry) {
	t.watches.add(e)
	if e.Request == nil || !e.Request.IsElection() {
		t.news++
		t.newsAt = e.At
	}
	if e.Disturbs() {
		t.disturbed, t.silence = e.At, 0
	}
	if e.Fault != nil {
		t.churn.fault(e.At, e.Fault)
	} else if e.Disturbs() {
		t.churn.disturb(e.At)
	}
	switch {
	case e.Request != nil:
		t.request(e.At, e.Request)
	case e.Revision != nil:
		t.revision(e.At, e.Revision)
	case e.Watch != nil:
		t.watch(e.At, e.Watch)
	case e.Process != nil && e.Process.Ended():
		t.retries.forget(t.lastRequest)
		t.change(e.At)
	case e.Fault != nil && e.Fault.State == history.Armed:
		t.retries.counted[e.Fault.Name] = e.Fault.Times > 0
		delete(t.retries.ended, e.Fault.Name)
	case e.Fault != nil && e.Fault.State == history.Ended:
		t.retries.ended[e.Fault.Name] = true
		t.change(e.At)
	case e.Disturbs() || e.Fake != nil || e.Process != nil:
		t.change(e.At)
	}
}

func (t *Tracker) change(at time.Duration) {
	t.changed, t.active = at, max(t.active, at)
	clear(t.repeats)
	t.polled = nil
}

func (t *Tracker) request(at time.Duration, r *history.Request) {
	if delete(t.open, r.ID); r.Answer == nil && r.Fault == "" {
		t.open[r.ID] = true
	} else if r.Answer != nil && r.Answer.Changed && r.Claim() != "" {
		t.renewed[history.ProcessName(r.Controller, r.Replica)] = at
	}
	if r.Chatter() {
		return
	}
	if r.Answer == nil {
		t.lastRequest = r.ID
		t.requested = at
		if t.repeats[r.Attempt()]++; r.Fault == "" && t.repeats[r.Attempt()] <= pollingAfter {
			t.inFlight[r.ID] = true
		} else {
			t.polled = r
		}
		if r.IsWrite() {
			if t.retries.awaits(r) {
				t.changed = at // a retry has a cause, however late it comes
			}
			t.writers[types.NamespacedName{Namespace: r.Namespace, Name: r.Name}] = r.Actor
		}
		return
	}
	counts := t.inFlight[r.ID]
	delete(t.inFlight, r.ID)
	// A delayed or held request that got through is an answer to react to.
	if counts || (r.Fault != "" && !r.Answer.Injected) {
		t.active = max(t.active, at)
	}
	if a := r.Answer; a.Changed && a.Version != 0 && !t.recorded[a.Version] {
		t.authors[a.Version] = r.Actor
		if counts {
			t.unrecorded[a.Version] = at
		}
	}
	if r.Actor == history.Controller {
		t.retries.add(at, r, counts)
	}
}

func (t *Tracker) revision(at time.Duration, r *history.Revision) {
	if r.Chatter() {
		return
	}
	t.recorded[r.Version()] = true
	writer := cmp.Or(t.authors[r.Version()], t.writers[history.IDOf(r.Object).NamespacedName])
	delete(t.authors, r.Version())
	delete(t.unrecorded, r.Version())
	previous := t.objects[r.Object.GetUID()]
	t.objects[r.Object.GetUID()] = r.Object
	if previous != nil && !r.Deleted && len(t.ignored) > 0 && len(history.Changes(previous, r.Object, t.ignored)) == 0 {
		return
	}
	t.churn.revision(at, r, writer, previous == nil)
	if t.writers[history.IDOf(r.Object).NamespacedName] == history.Controller && at-t.changed >= spontaneousAfter {
		t.silence, t.woke = at-t.changed, at
	}
	group := r.Object.GroupVersionKind().Group
	if !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io") {
		t.builtInChanged = at
	}
	t.hasJobs = t.hasJobs || group == "batch"
	delete(t.writers, history.IDOf(r.Object).NamespacedName)
	t.change(at)
}

func (t *Tracker) watch(at time.Duration, w *history.Watch) {
	switch w.State {
	case history.Lagging:
		t.lagging++
	case history.Delivered:
		t.lagging--
		t.change(at)
	case history.Established:
		t.changed, t.active = at, max(t.active, at+workerStart)
	case history.Broken, history.Syncing:
	}
}

// QuietAt is the time from which it is quiet if nothing else happens. It is not
// known while a request or an event is on its way.
func (t *Tracker) QuietAt(level Level) (at time.Duration, known bool) {
	at = max(t.active+Window, t.retries.refusedDue, t.watches.due())
	for _, written := range t.unrecorded {
		at = max(at, written+RecordLimit)
	}
	if level >= Settled {
		due, _ := t.retries.injectedDue()
		at = max(at, min(due, t.disturbed+retryWaitLimit))
	}
	if level >= Final {
		at = max(at, t.active+t.Silence())
	}
	return at, len(t.inFlight) == 0 && t.lagging == 0
}

// Silence is how long it must now be silent for a run to end.
func (t *Tracker) Silence() time.Duration { return t.finalWindow + min(2*t.silence, maxLearnedWindow) }

// Deadline is when the controller's time is up: the allowance, counted from since,
// from the last disturbance, from when it had its watches back, or from the end of a
// back-off that faults caused.
// It is not fair if that back-off is too long to wait for.
func (t *Tracker) Deadline(since, allowance time.Duration) (at time.Duration, fair bool) {
	since = max(since, t.disturbed, t.retries.recovered)
	since = max(since, min(max(t.watches.due(), t.watches.caughtUp), since+rewatchLimit))
	_, backOffEnd := t.retries.injectedDue()
	if backOffEnd > since+t.backOffLimit {
		return since + allowance, false
	}
	return max(since, backOffEnd) + allowance, true
}
