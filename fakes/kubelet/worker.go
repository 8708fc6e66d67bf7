package kubelet

import (
	"context"
	"fmt"
	"path"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// A crew looks after the objects of one kind, with a worker for each.
type crew[T object] struct {
	k    *Kubelet
	kind string
	// tend does what an object needs now. It is called once more when the object has gone.
	tend func(context.Context, *worker[T]) error
	// noticed is told of each change, under k.mu.
	noticed func(T)
	workers map[types.UID]*worker[T] // guarded by k.mu
}

type worker[T object] struct {
	task
	crew   *crew[T]
	events eventLog
	// retryAt is when to tend it again though nothing has changed, if ever.
	retryAt time.Time

	// Guarded by k.mu.
	object T // the newest revision seen
	gone   bool
}

func newCrew[T object](k *Kubelet, kind string, tend func(context.Context, *worker[T]) error, noticed func(T)) *crew[T] {
	return &crew[T]{k: k, kind: kind, tend: tend, noticed: noticed, workers: map[types.UID]*worker[T]{}}
}

func (c *crew[T]) watch(resource string, kind T) error {
	return watch(c.k, c.k.client.RESTClient(), resource, kind, c.changed, c.gone)
}

func (c *crew[T]) changed(ctx context.Context, o T) {
	c.k.mu.Lock()
	defer c.k.mu.Unlock()
	if w, ok := c.workers[o.GetUID()]; ok {
		w.observe(o)
		return
	}
	w := &worker[T]{task: newTask(c.k), crew: c, events: eventLog{}, object: o}
	c.workers[o.GetUID()] = w
	w.setBusy(true)
	c.noticed(o)
	c.k.goroutines.Go(func() {
		for ctx.Err() == nil && w.step(ctx) {
			w.sleep(ctx, w.retryAt, false)
		}
		w.retire(func() { delete(c.workers, o.GetUID()) })
	})
}

func (c *crew[T]) gone(o T) {
	c.k.mu.Lock()
	defer c.k.mu.Unlock()
	if w, ok := c.workers[o.GetUID()]; ok {
		w.gone = true
		w.wake()
		c.noticed(o)
	}
}

// wakeIf and wakeAll are called with k.mu held.
func (c *crew[T]) wakeIf(match func(T) bool) {
	for _, w := range c.workers {
		if match(w.object) {
			w.wake()
		}
	}
}

func (c *crew[T]) wakeAll() { c.wakeIf(func(T) bool { return true }) }

// step tends the object, and reports whether it still exists.
func (w *worker[T]) step(ctx context.Context) bool {
	o, gone := w.latest()
	w.persist(ctx, func() error {
		w.retryAt = time.Time{}
		// After a conflict, the watch brings the newer object.
		if err := w.crew.tend(ctx, w); err != nil && !routine(err) {
			return fmt.Errorf("kubelet: %s %s: %w", w.crew.kind, path.Join(o.GetNamespace(), o.GetName()), err)
		}
		return nil
	})
	return !gone
}

func (w *worker[T]) latest() (o T, gone bool) {
	w.k.mu.Lock()
	defer w.k.mu.Unlock()
	return w.object, w.gone
}

// observe keeps o if it is news. The caller holds k.mu.
func (w *worker[T]) observe(o T) {
	if o.GetUID() == w.object.GetUID() && isNewer(o, w.object) {
		w.object = o
		w.wake()
		w.crew.noticed(o)
	}
}

// keep takes the outcome of a request for the object, and returns its error.
func (w *worker[T]) keep(o T, err error) error {
	if err == nil {
		w.k.mu.Lock()
		defer w.k.mu.Unlock()
		w.observe(o)
	}
	return err
}
