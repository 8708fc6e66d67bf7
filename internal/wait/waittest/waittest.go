// Package waittest stands in for a cluster and its controller, for tests that run in a synctest bubble.
package waittest

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A System has no pods, is never short of cores, and has one controller, which does what its timers say.
type System struct {
	Log *history.Log

	// Busy keeps the controller from ever being at rest.
	Busy bool

	mu      sync.Mutex
	timers  []time.Duration
	version uint64
}

// Waiter returns one that waits on the system, and skips time unless the options give a reason not to.
func (s *System) Waiter(ctx context.Context, options wait.Options) *wait.Waiter {
	if options.RealClock == nil {
		options.Mover = s
	}
	w := wait.New(s.Log, s, options)
	go w.MeasureLoad(ctx)
	return w
}

// WriteAt has the controller set the data of the ConfigMap "a" at a time.
func (s *System) WriteAt(at time.Duration, value string) (cancel func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timers = append(s.timers, at)
	return s.Log.At(at, func() {
		s.Write("a", value)
	})
}

// Write has the controller make or change a ConfigMap.
func (s *System) Write(name, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	request := s.Log.Arrived(history.Request{
		Actor: history.Controller, Controller: "main", Verb: "update", Resource: "configmaps", Namespace: s.Log.Namespace(), Name: name,
	})
	s.Log.Answered(request, history.Answer{Code: 200, Changed: true, Version: s.version})
	s.Log.Add(history.Entry{Revision: &history.Revision{Object: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "data": map[string]any{"value": value},
		"metadata": map[string]any{"namespace": s.Log.Namespace(), "name": name, "uid": name, "resourceVersion": strconv.FormatUint(s.version, 10)},
	}}}})
}

// Next is the time until the controller's next timer.
func (s *System) Next() (time.Duration, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.Log.Now()
	s.timers = slices.DeleteFunc(s.timers, func(at time.Duration) bool { return at <= now })
	return slices.Min(append(s.timers, clock.Never)) - now, !s.Busy
}

// Movable has the one controller.
func (s *System) Movable() (map[string]wait.Sleeper, error) {
	return map[string]wait.Sleeper{"main": s}, nil
}

func (*System) Jump(context.Context, time.Duration, time.Duration, func() bool) {}
func (*System) Answering(int)                                                   {}
func (*System) SetTime(time.Duration)                                           {}
func (*System) FireTimers(context.Context, time.Duration)                       {}
func (*System) Talking() bool                                                   { return false }
func (*System) WakeNode()                                                       {}
func (*System) Connecting() bool                                                { return false }
func (*System) PodsMoving() bool                                                { return false }
func (*System) PodsBusy() bool                                                  { return false }
func (*System) PodsRecover() time.Duration                                      { return 0 }
func (*System) Working() bool                                                   { return false }
func (*System) Usage() map[string]process.Usage                                 { return nil }
