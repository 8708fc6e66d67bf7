// Package process runs child programs so that none outlives the harness, on Linux
// in private namespaces if asked, and hands out the ports and folders they need.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
)

// Spec says what to run.
type Spec struct {
	Command []string
	Dir     string
	// Env is the whole environment; nothing is inherited.
	Env []string
	// Output receives both stdout and stderr.
	Output io.Writer
	// Sandbox, if set, isolates the program. See Isolation.
	Sandbox *Sandbox
	// Ahead, if set, asks for a clock that can be moved, and that starts so far ahead.
	Ahead *time.Duration
}

// A Process is a running program and everything it started.
type Process struct {
	supervisor *supervisor
	program    string
	pid        int
	exit       string
	done       chan struct{}
	alone      func() bool
	// clock is nil if fixed says why it cannot be moved.
	clock *clock.Process
	fixed error
}

// Start runs the program in a process group of its own. When the program or the
// harness ends, in whatever way, so does everything that the program started.
func Start(spec Spec) (*Process, error) {
	if len(spec.Command) == 0 {
		return nil, errors.New("no command to run")
	}
	found := exec.Command(spec.Command[0])
	if found.Err != nil {
		return nil, found.Err
	}
	dir, err := filepath.Abs(spec.Dir)
	if err != nil {
		return nil, err
	}
	if spec.Sandbox != nil {
		if err := Isolation(); err != nil {
			return nil, fmt.Errorf("no sandbox: %w", err)
		}
	}
	program := found.Path
	if !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	fixed := errors.New("it was started on the real clock")
	if spec.Ahead != nil {
		if fixed = clock.Follows(program); fixed != nil {
			spec.Ahead = nil
		}
	}
	output := &countingWriter{to: cmp.Or(spec.Output, io.Discard)}
	if spec.Ahead != nil {
		spec.Output = output
	}
	s, err := startSupervisor(spec.Sandbox, spec.Output)
	if err != nil {
		return nil, err
	}
	started, err := s.ask(order{Path: found.Path, Args: spec.Command, Dir: dir, Env: spec.Env, Ahead: spec.Ahead})
	if err != nil {
		s.close()
		return nil, err
	}
	p := &Process{supervisor: s, program: program, pid: started.Pid, done: make(chan struct{}), fixed: fixed}
	p.alone = sync.OnceValue(func() bool { return len(children(p.pid)) == 0 })
	if started.Fixed != "" {
		p.fixed = errors.New(started.Fixed)
	} else if fixed == nil {
		p.clock, p.fixed = clock.Open(p.pid, started.Clock, output.count.Load)
	}
	go p.wait()
	return p, nil
}

func (p *Process) wait() {
	ended, err := p.supervisor.next()
	if err != nil { // somebody killed the supervisor
		p.signal(syscall.SIGKILL)
		ended.Exit = "signal: killed"
	}
	p.exit = ended.Exit
	p.supervisor.close()
	if p.clock != nil {
		p.clock.Close()
	}
	close(p.done)
}

// Program is the path of the file that was started.
func (p *Process) Program() string { return p.program }

// Pid is the program's process id.
func (p *Process) Pid() int { return p.pid }

// Done is closed once the process has ended and its output is written.
func (p *Process) Done() <-chan struct{} { return p.done }

// Ended reports whether Done is closed.
func (p *Process) Ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Exit says how the process ended, such as "exit status 2". Call it after Done.
func (p *Process) Exit() string { return p.exit }

// Kill sends SIGKILL to the program and everything it started, and waits.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// Pause freezes the process until Resume.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	if p.Ended() { // the ids may be another's by now
		return
	}
	_ = syscall.Kill(-p.pid, s) // fails only if the group is gone
	for pid := range descendants(p.supervisor.pid()) {
		_ = syscall.Kill(pid, s) // it may have left the group
	}
}

// Working reports whether a thread of the program, or of anything it started, is
// running or waiting for a core. On a loaded machine, this tells a starved process
// from an idle one. It is always false except on Linux.
func (p *Process) Working() bool {
	if p.Ended() {
		return false
	}
	for pid := range descendants(p.supervisor.pid()) {
		if running(pid) {
			return true
		}
	}
	return false
}

// ServerWorking is Working for a server that is up, and so has started all the programs that it will. If that is none, it costs a third as much.
func (p *Process) ServerWorking() bool {
	if !p.alone() {
		return p.Working()
	}
	return !p.Ended() && running(p.pid)
}

// Executables returns a path to the file of the program, and of everything it started. It is empty except on Linux.
func (p *Process) Executables() (paths []string) {
	for pid := range descendants(p.supervisor.pid()) {
		paths = append(paths, "/proc/"+strconv.Itoa(pid)+"/exe")
	}
	return paths
}

// Dial connects to a loopback port of the process: inside its sandbox, or on the
// host if it has none.
func (p *Process) Dial(ctx context.Context, port int) (net.Conn, error) {
	var dialer net.Dialer
	if p.supervisor.network != nil {
		dialer.Control = p.supervisor.network.moveInside
	}
	conn, err := dialer.DialContext(ctx, "tcp4", loopback(port))
	if errors.Is(err, syscall.ECONNREFUSED) {
		if conn, err := dialer.DialContext(ctx, "tcp6", "[::1]:"+strconv.Itoa(port)); err == nil {
			return conn, nil
		}
	}
	return conn, err
}
