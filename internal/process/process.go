// Package process runs child programs so that none outlives the harness.
package process

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// Spec says what to run.
type Spec struct {
	Command []string
	Dir     string
	// Env is the whole environment; nothing is inherited.
	Env []string
	// Output receives both stdout and stderr.
	Output io.Writer
}

// A Process is a running program and everything it started.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// Start runs the program in a process group of its own.
func Start(spec Spec) (*Process, error) {
	cmd := exec.Command(spec.Command[0], spec.Command[1:]...)
	cmd.Dir = spec.Dir
	cmd.Env = append([]string{}, spec.Env...) // nil would inherit ours
	cmd.Stdout, cmd.Stderr = spec.Output, spec.Output
	cmd.SysProcAttr = attributes()
	cmd.WaitDelay = time.Second // a grandchild may hold the output open
	p := &Process{cmd: cmd, done: make(chan struct{})}

	started := make(chan error)
	go func() {
		// The parent-death signal is tied to the thread that forked.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Exit reports how it ended
			p.signal(syscall.SIGKILL)
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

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
func (p *Process) Exit() string { return p.cmd.ProcessState.String() }

// Kill sends SIGKILL to the whole group and waits.
func (p *Process) Kill() {
	p.signal(syscall.SIGKILL)
	<-p.done
}

// Pause freezes the process until Resume.
func (p *Process) Pause() { p.signal(syscall.SIGSTOP) }

// Resume undoes Pause.
func (p *Process) Resume() { p.signal(syscall.SIGCONT) }

func (p *Process) signal(s syscall.Signal) {
	if !p.Ended() { // afterwards the id may be another's
		_ = syscall.Kill(-p.cmd.Process.Pid, s) // fails only if the group is gone
	}
}

// Listen opens a free loopback port.
func Listen() (net.Listener, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening a loopback port: %w", err)
	}
	return l, nil
}

// FreePort returns a loopback port for a child to listen on.
func FreePort() (string, error) {
	l, err := Listen()
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}
