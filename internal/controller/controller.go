// Package controller supervises a controller under test, as a process in any language.
package controller

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/cluster"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/process"
)

// Options describe a controller for one run.
type Options struct {
	Name    string
	Command []string
	Dir     string
	Env     map[string]string
	// Home is a private folder, which will hold the kubeconfig.
	Home      string
	Namespace string
	// Admit gives the credentials for one life of the process.
	Admit  func(name string) (config *rest.Config, revoke func())
	Log    *history.Log
	Output io.Writer
	// OnFailure is told when the process ends by itself, or cannot start again.
	OnFailure func(error)
}

// ErrExited is wrapped in the error that says that a controller ended by itself.
var ErrExited = errors.New("exited")

// A Controller is a supervised process. It is safe for concurrent use.
type Controller struct {
	options Options

	mu      sync.Mutex
	life    *life
	output  *process.Log
	stopped bool
}

// A life is one process, from its start to its end.
type life struct {
	*process.Process
	revoke func()
}

// New returns a controller that is not yet running.
func New(options Options) *Controller { return &Controller{options: options, output: &process.Log{}} }

// Name is the controller's name in its config.
func (c *Controller) Name() string { return c.options.Name }

// Kubeconfig is the path of the kubeconfig in a controller's Home.
func Kubeconfig(home string) string { return filepath.Join(home, "kubeconfig") }

// Start runs the process, unless it is running.
func (c *Controller) Start() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = false
	return c.start()
}

// Stop kills the process, which stays down until Start.
func (c *Controller) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.kill()
}

// Stopped reports whether Stop is keeping the process down.
func (c *Controller) Stopped() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stopped
}

// Crash kills the process. It starts again when back closes, or at once if back is nil.
func (c *Controller) Crash(back <-chan struct{}) {
	c.mu.Lock()
	c.kill()
	c.mu.Unlock()
	if back == nil {
		c.revive()
		return
	}
	go func() {
		<-back
		c.revive()
	}()
}

func (c *Controller) revive() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	if err := c.start(); err != nil {
		c.options.OnFailure(err)
	}
}

// Working reports whether the process is using, or waiting for, a core.
func (c *Controller) Working() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.life != nil && c.life.Working()
}

// Tail returns the last lines that the process logged.
func (c *Controller) Tail() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.output.Tail()
}

func (c *Controller) start() error {
	if c.life != nil {
		return nil
	}
	o := c.options
	config, revoke := o.Admit(o.Name)
	if err := cluster.WriteKubeconfig(Kubeconfig(o.Home), config, o.Namespace); err != nil {
		revoke()
		return err
	}
	c.output = &process.Log{File: o.Output, OnLine: c.scan}
	c.record(history.Started, "")
	p, err := process.Start(process.Spec{Command: o.Command, Dir: o.Dir, Env: c.environment(), Output: c.output})
	if err != nil {
		revoke()
		return fmt.Errorf("starting the controller %s: %w", o.Name, err)
	}
	c.life = &life{p, revoke}
	go c.mourn(c.life)
	return nil
}

// environment leaves out the user's own, which may hold credentials for real systems.
func (c *Controller) environment() (list []string) {
	home := c.options.Home
	env := map[string]string{"KUBECONFIG": Kubeconfig(home), "PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": home}
	maps.Copy(env, c.options.Env)
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

func (c *Controller) kill() {
	if c.life == nil || c.life.Ended() { // an exit of its own is for mourn to report
		return
	}
	// Frozen first, it cannot react to the loss of its token.
	c.life.Pause()
	c.life.revoke()
	c.life.Kill()
	c.life = nil
	c.record(history.Killed, "")
}

// mourn reports an exit that the harness did not cause.
func (c *Controller) mourn(l *life) {
	<-l.Done()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life != l {
		return
	}
	l.revoke()
	c.life = nil
	tail := c.output.Tail()
	c.record(history.Exited, fmt.Sprintf("%s. %s", l.Exit(), tail))
	c.options.OnFailure(fmt.Errorf("the controller %s %w (%s). %s", c.options.Name, ErrExited, l.Exit(), tail))
}

// panicLine fits what Go's runtime, controller-runtime, client-go, net/http and
// Rust print. A recovered panic leaves no other trace.
var panicLine = regexp.MustCompile(`^panic: |^fatal error: |Observed a panic|panic: .*\[recovered\]|http2?: panic serving|^thread '.*'.* panicked at`)

func (c *Controller) scan(line string) {
	if panicLine.MatchString(line) {
		c.record(history.Panicked, history.Shorten(line, 400))
	}
}

func (c *Controller) record(state history.ProcessState, detail string) {
	c.options.Log.Add(history.Entry{Process: &history.Process{Name: c.options.Name, State: state, Detail: detail}})
}
