package outside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

const (
	listenLimit = time.Minute
	// A port cannot be watched, so it is tried.
	tryEvery = 5 * time.Millisecond
)

// A program is a process of the user's own server.
type program struct {
	*process.Process
	output *process.Log
	// port is where every call goes, unless it is 0.
	port int
	// listened is set once it has taken a connection, and stopped once its end is meant.
	listened, stopped atomic.Bool
}

// A launch says how one process of a fake's program is started.
type launch struct {
	command []string
	env     map[string]string
	home    string
	port    int
	sandbox *process.Sandbox
}

func addProgram(all *Services, s *service) (err error) {
	if s.Program == nil || s.Program.PerPod {
		return nil
	}
	l := launch{command: s.Program.Command, env: s.Program.Env, home: filepath.Join(all.Home, s.Name), port: s.Program.Port}
	if l.port == 0 {
		var release func()
		if l.port, release, err = process.ReservePort(); err != nil {
			return err
		}
		context.AfterFunc(all.open, release)
	}
	if process.Isolation() == nil {
		l.sandbox = &process.Sandbox{}
	}
	if s.program, err = all.start(l); err != nil {
		return err
	}
	conn, err := s.program.dial(all.open, l.port)
	if err != nil {
		return fmt.Errorf("%w. %s", err, s.program.output.Tail())
	}
	go all.onEnd(s.program, func() {
		all.Abort(fmt.Errorf("the program of the fake %s ended (%s). %s", s.Name, s.program.Exit(), s.program.output.Tail()))
	})
	return conn.Close()
}

// startForPod gives a member its process. It needs the service's lock.
func (all *Services) startForPod(s *service, m *member) {
	l, err := all.launchFor(s, m)
	if err == nil {
		m.program, err = all.start(l)
	}
	if err != nil {
		all.Abort(fmt.Errorf("starting the fake %s for Pod/%s: %w", s.Name, m.pod.Name, err))
		return
	}
	p, pod := m.program, m.pod
	go all.onEnd(p, func() {
		if !s.listened.Load() { // its command is likely wrong
			all.Abort(fmt.Errorf("the program of the fake %s ended in Pod/%s (%s). %s", s.Name, pod.Name, p.Exit(), p.output.Tail()))
			return
		}
		all.crashed.Store(pod.UID, true)
		all.OnCrash()
	})
}

// Crashed reports, once, that the program of a pod has ended by itself, as its first container then must.
func (all *Services) Crashed(pod types.UID) bool {
	_, crashed := all.crashed.LoadAndDelete(pod)
	return crashed
}

func (all *Services) launchFor(s *service, m *member) (l launch, err error) {
	sc, at := all.scopeOf(s, m), s.Program.Pos
	l = launch{env: map[string]string{}, home: filepath.Join(all.Home, s.Name, strconv.Itoa(m.disk.number)), port: s.Program.Port}
	for _, word := range s.Program.Command {
		value := sc.expand(at, word)
		if words, isList := value.([]any); isList {
			l.command = append(l.command, lists.Map(words, expr.Text)...)
		} else {
			l.command = append(l.command, expr.Text(value))
		}
	}
	for name, value := range s.Program.Env {
		l.env[name] = sc.expandText(at, value)
	}
	l.sandbox = &process.Sandbox{}
	if process.Tunnels() {
		l.sandbox.World = peers{all, s, m}
		l.sandbox.Mounts, err = process.ResolverMounts(filepath.Join(all.Home, s.Name, "etc", string(m.pod.UID)))
	}
	return l, err
}

func (all *Services) start(l launch) (*program, error) {
	if err := os.MkdirAll(l.home, 0o700); err != nil {
		return nil, err
	}
	p := &program{output: &process.Log{}, port: l.port}
	// As in a container's command.
	expand := strings.NewReplacer("$(PORT)", strconv.Itoa(l.port), "$(HOME)", l.home).Replace
	spec := process.Spec{Command: lists.Map(l.command, expand), Dir: all.Dir, Output: p.output, Sandbox: l.sandbox}
	spec.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.home, "TMPDIR=" + l.home}
	if l.port != 0 {
		spec.Env = append(spec.Env, "PORT="+strconv.Itoa(l.port))
	}
	for name, value := range l.env { // of two values, the later counts
		spec.Env = append(spec.Env, name+"="+expand(value))
	}
	var err error
	if p.Process, err = process.Start(spec); err != nil {
		return nil, err
	}
	all.programs.Store(p, true)
	return p, nil
}

// onEnd waits for a program, and calls unasked if nobody has stopped it.
func (all *Services) onEnd(p *program, unasked func()) {
	<-p.Done()
	if !p.stopped.Load() && all.open.Err() == nil {
		unasked()
	}
	all.programs.Delete(p)
}

func (p *program) stop() {
	p.stopped.Store(true)
	p.Kill()
}

var errDeaf = errors.New("its program did not listen")

// dial waits for a program that is still starting.
func (p *program) dial(ctx context.Context, port int) (conn net.Conn, err error) {
	err = wait.PollUntilContextTimeout(ctx, tryEvery, listenLimit, true, func(ctx context.Context) (bool, error) {
		if p.Ended() {
			return false, fmt.Errorf("its program ended (%s)", p.Exit())
		}
		hasStarted := p.listened.Load()
		if conn, err = p.Dial(ctx, port); err != nil && !hasStarted {
			return false, nil
		}
		return true, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%w on port %d in %v; `port` must say where it listens, unless that is $PORT or, with `perPod`, the pod's own port", errDeaf, port, listenLimit)
	}
	if err == nil {
		p.listened.Store(true)
	}
	return conn, err
}

// dialProgram connects to the process behind a target. The connection is to be cut when reachable ends.
func (all *Services) dialProgram(s *service, to target) (conn net.Conn, reachable context.Context, err error) {
	p, reachable := all.programAt(s, to)
	if p == nil {
		return nil, nil, nothingIsUp
	}
	conn, err = p.dial(reachable, cmp.Or(p.port, to.podPort()))
	if errors.Is(err, errDeaf) {
		all.Abort(fmt.Errorf("the fake %s: %w. %s", s.Name, err, p.output.Tail()))
	}
	if err == nil {
		s.listened.Store(true)
	}
	return conn, reachable, err
}

// programAt returns nil if no process answers there.
func (all *Services) programAt(s *service, to target) (*program, context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	all.updateRoster(s)
	m := s.roster.memberFor(to.pod())
	switch {
	case !s.RunsPerPod() && (m == nil || to.pod() == nil):
		return s.program, all.open
	case m == nil || m.reachable == nil:
		return nil, nil
	}
	return cmp.Or(s.program, m.program), m.reachable
}
