// Package controller supervises a controller under test: a program in any language,
// a Go function, or a process that the user starts.
package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Launcher starts a controller, anew each time.
type Launcher interface {
	Launch(config *rest.Config, output io.Writer) (Instance, error)
}

// An Instance is a running controller. See process.Process.
type Instance interface {
	Done() <-chan struct{}
	Exit() string
	Pause()
	Resume()
	Kill()
	Working() bool
	Usage() process.Usage
	Clock() (*clock.Process, error)
	Dial(ctx context.Context, port int) (net.Conn, error)
}

// Options describe one replica of a controller, for one run.
type Options struct {
	Name string
	// Replica counts from 1; it is 0 for a controller's only process.
	Replica  int
	Launcher Launcher
	// Admit gives the credentials for one start.
	Admit  func() (config *rest.Config, revoke func())
	Log    *history.Log
	Output io.Writer
	// ClassifyExit says how to record the exit of the process that began at a time. Any but history.Exited leads to a restart.
	ClassifyExit func(since time.Duration) history.ProcessState
	// BeforeKill, if set, may look at a process that has been frozen.
	BeforeKill func(Instance)
	// OnEnd is told of the end of a process, before the next begins.
	OnEnd func(since time.Duration)
	// OnFailure is told when the controller ends by itself, or cannot start again.
	OnFailure func(error)
}

// restartAfter keeps a controller that exits at once from taking a whole core.
const restartAfter = 200 * time.Millisecond

// ErrExited is wrapped in the error that says that a controller ended by itself.
var ErrExited = errors.New("exited")

// A Controller is one supervised replica. It is safe for concurrent use.
type Controller struct {
	options Options

	mu      sync.Mutex
	current *attempt
	output  *process.Log
	stopped bool
}

// An attempt is the controller from one start to its end.
type attempt struct {
	Instance
	began  time.Duration
	revoke func()
}

// New returns a controller that is not yet running.
func New(options Options) *Controller { return &Controller{options: options, output: &process.Log{}} }

// Name is the controller's name in its config.
func (c *Controller) Name() string { return c.options.Name }

// Replica counts from 1; it is 0 for a controller's only process.
func (c *Controller) Replica() int { return c.options.Replica }

// Start runs the controller, unless it is running.
func (c *Controller) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = false
	return c.start()
}

// Stop kills the controller, which stays down until Start.
func (c *Controller) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.kill()
}

// Stopped reports whether Stop is keeping the controller down.
func (c *Controller) Stopped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

// Replace sets what the next start will run.
func (c *Controller) Replace(launcher Launcher) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Launcher = launcher
}

// Crash kills the controller. It starts again when back closes, or at once if back is nil.
func (c *Controller) Crash(back <-chan struct{}) {
	c.mu.Lock()
	c.kill()
	c.mu.Unlock()
	if back == nil {
		c.restart()
		return
	}
	go func() {
		<-back
		c.restart()
	}()
}

func (c *Controller) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	if err := c.start(); err != nil {
		c.options.OnFailure(err)
	}
}

// Running returns the present process, or nil.
func (c *Controller) Running() Instance {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return nil
	}
	return c.current.Instance
}

// Working reports whether the controller is using, or waiting for, a core.
func (c *Controller) Working() bool {
	instance := c.Running()
	return instance != nil && instance.Working()
}

// Tail returns the last lines that the controller logged.
func (c *Controller) Tail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Tail()
}

func (c *Controller) start() error {
	if c.current != nil {
		return nil
	}
	config, revoke := c.options.Admit()
	failures := &scanner{found: c.record}
	c.output = &process.Log{File: c.options.Output, OnLine: failures.scan}
	began := c.options.Log.Now()
	c.record(history.Started, "")
	instance, err := c.options.Launcher.Launch(config, c.output)
	if err != nil {
		revoke()
		return fmt.Errorf("starting the controller %s: %w", c.Name(), err)
	}
	if child, ok := instance.(*process.Process); ok {
		failures.child.Store(child)
	}
	c.current = &attempt{instance, began, revoke}
	go c.awaitExit(c.current)
	return nil
}

func (c *Controller) kill() {
	if c.current == nil {
		return
	}
	select {
	case <-c.current.Done(): // an exit of its own is for awaitExit to report
		return
	default:
	}
	// Frozen first, it cannot react to the loss of its token.
	c.current.Pause()
	c.current.revoke()
	if c.options.BeforeKill != nil {
		c.options.BeforeKill(c.current.Instance)
	}
	c.current.Kill()
	c.end(history.Killed, "")
}

// awaitExit deals with an exit that the harness did not cause.
func (c *Controller) awaitExit(a *attempt) {
	<-a.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != a {
		return
	}
	a.revoke()
	if crash := c.output.Crash(); crash != "" {
		c.record(history.Panicked, history.Shorten(crash, detailLimit))
	}
	if state := c.options.ClassifyExit(a.began); state != history.Exited {
		c.end(state, a.Exit())
		c.options.Log.At(c.options.Log.Now()+restartAfter, c.restart)
		return
	}
	tail := c.output.Tail()
	failure := fmt.Errorf("the controller %s %w (%s). %s", history.ProcessName(c.Name(), c.Replica()), ErrExited, a.Exit(), tail)
	if machineFault.MatchString(tail) {
		c.current = nil
		c.options.OnFailure(errors.New(failure.Error())) // not ErrExited, as it says nothing of the controller
		return
	}
	c.end(history.Exited, fmt.Sprintf("%s. %s", a.Exit(), tail))
	c.options.OnFailure(failure)
}

func (c *Controller) end(state history.ProcessState, detail string) {
	c.record(state, detail)
	c.options.OnEnd(c.current.began)
	c.current = nil
}

func (c *Controller) record(state history.ProcessState, detail string) {
	c.options.Log.Add(history.Entry{Process: &history.Process{Name: c.Name(), Replica: c.Replica(), State: state, Detail: detail}})
}
