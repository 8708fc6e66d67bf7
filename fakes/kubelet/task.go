package kubelet

import (
	"context"
	"time"
)

const (
	// patience is how many times in a row a request may fail before OnError hears of it.
	patience = 3
	// firstRetry is the wait after the first of them.
	firstRetry = 50 * time.Millisecond
)

// A task is one object's goroutine, as far as Kubelet.Busy is concerned.
type task struct {
	k     *Kubelet
	woken chan struct{}
	busy  bool // guarded by k.mu
}

func newTask(k *Kubelet) task { return task{k: k, woken: make(chan struct{}, 1)} }

// wake makes the task look at its object again. The caller holds k.mu.
func (t *task) wake() {
	t.setBusy(true)
	select {
	case t.woken <- struct{}{}:
	default:
	}
}

// setBusy reports whether the whole kubelet has just turned idle. The caller holds k.mu.
func (t *task) setBusy(busy bool) (turnedIdle bool) {
	if t.busy == busy {
		return false
	}
	t.busy = busy
	if busy {
		t.k.busy++
		return false
	}
	t.k.busy--
	return t.k.busy == 0
}

// sleep waits for a wake, the end of ctx, or the time until if that is not zero.
func (t *task) sleep(ctx context.Context, until time.Time, busy bool) {
	t.k.mu.Lock()
	turnedIdle := t.setBusy(busy || len(t.woken) > 0)
	t.k.mu.Unlock()
	if turnedIdle {
		t.k.opts.OnIdle()
	}

	var alarm <-chan time.Time
	if !until.IsZero() {
		alarm = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
		return
	case <-t.woken:
	case <-alarm:
	}
	t.k.mu.Lock()
	defer t.k.mu.Unlock()
	t.setBusy(true)
}

// retire ends the task. Under k.mu, forget must put it out of reach of wake.
func (t *task) retire(forget func()) {
	t.k.mu.Lock()
	forget()
	turnedIdle := t.setBusy(false)
	t.k.mu.Unlock()
	if turnedIdle {
		t.k.opts.OnIdle()
	}
}

// persist repeats request until it works or ctx ends. One that keeps failing
// is reported once, and then no longer counts as busy between attempts.
func (t *task) persist(ctx context.Context, request func() error) {
	failures := 0
	for ctx.Err() == nil {
		err := request()
		if err == nil || ctx.Err() != nil {
			break
		}
		if failures++; failures == patience {
			t.k.opts.OnError(err)
		}
		t.sleep(ctx, time.Now().Add(backOffAfter(firstRetry, failures)), failures < patience)
	}
	if failures > 0 {
		// A sleep may have used up a wake that was meant for the caller.
		t.k.mu.Lock()
		defer t.k.mu.Unlock()
		t.wake()
	}
}
