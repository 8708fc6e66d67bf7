package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// A supervisor is the parent of one program: a copy of this binary that runs supervise
// instead of main. It exists because a harness that is killed cannot clean up. The
// supervisor sees its line to the harness close, and ends all that it started.
//
// The harness orders a sandbox, if it wants one, and then the program. The supervisor
// answers each order with a report, and sends another when the program has ended.
type supervisor struct {
	cmd     *exec.Cmd
	line    *net.UnixConn
	reports *json.Decoder
	network *network // nil without a sandbox
}

const (
	supervisorMarker = "UNSETTLE_RUN_SUPERVISOR"
	// The supervisor's descriptors.
	lineFD    = 3
	socketsFD = 4
)

type order struct {
	// Group, unless it is 0, is the process group to join.
	Group int

	Sandbox   *Sandbox
	Path, Dir string
	Args, Env []string
	Ahead     *time.Duration
}

type report struct {
	// Code is Exit as a shell would give it.
	Code int

	Error string
	Pid   int
	Exit  string
	// Clock is for clock.Open, unless Fixed says why the clock cannot be moved.
	Clock int64
	Fixed string
}

// startSupervisor returns once the sandbox, if there is one, is ready for a program.
func startSupervisor(sandbox *Sandbox, output io.Writer) (*supervisor, error) {
	return startSupervisorOn(sandbox, Streams{Out: output, Err: output})
}

func startSupervisorOn(sandbox *Sandbox, streams Streams) (*supervisor, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	s := &supervisor{cmd: &exec.Cmd{
		Path: self, Args: []string{"unsettle-supervisor"},
		Env:   append(os.Environ(), supervisorMarker+"=1", "GOMAXPROCS=1"),
		Stdin: streams.In, Stdout: streams.Out, Stderr: streams.Err,
		SysProcAttr: supervisorAttributes(sandbox != nil),
		WaitDelay:   time.Second, // a process out of the supervisor's reach may hold the output open
	}}
	if err := s.start(sandbox); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *supervisor) start(sandbox *Sandbox) error {
	if err := s.spawn(sandbox != nil); err != nil || sandbox == nil {
		return err
	}
	if _, err := s.ask(order{Sandbox: sandbox}); err != nil {
		return err
	}
	if sandbox.World != nil {
		if err := s.network.leadTo(sandbox.World); err != nil {
			return err
		}
	}
	return s.network.forward(sandbox.Out)
}

func (s *supervisor) spawn(sandboxed bool) (err error) {
	defer func() {
		for _, theirs := range s.cmd.ExtraFiles {
			theirs.Close()
		}
	}()
	if s.line, err = s.connect(); err != nil {
		return err
	}
	s.reports = json.NewDecoder(s.line)
	if !sandboxed {
		return s.cmd.Start()
	}
	sockets, err := s.connect()
	if err != nil {
		return err
	}
	s.network = newNetwork(sockets)
	err = s.cmd.Start()
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		if errno == syscall.ENOSPC {
			return errors.New("creating namespaces: the system's limit is reached")
		}
		return fmt.Errorf("creating namespaces: %w", errno)
	}
	return err
}

// connect returns our end of a connection to the supervisor's next descriptor.
func (s *supervisor) connect() (*net.UnixConn, error) {
	syscall.ForkLock.RLock() // or another child could inherit an end and hold it open
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	s.cmd.ExtraFiles = append(s.cmd.ExtraFiles, os.NewFile(uintptr(ends[1]), "supervisor"))
	ours := os.NewFile(uintptr(ends[0]), "supervisor")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func (s *supervisor) pid() int { return s.cmd.Process.Pid }

func (s *supervisor) ask(o order) (report, error) {
	_ = json.NewEncoder(s.line).Encode(o) // if the supervisor is gone, next says so
	return s.next()
}

func (s *supervisor) next() (r report, err error) {
	if err := s.reports.Decode(&r); err != nil {
		return r, fmt.Errorf("the process that watches over the program has ended: %w", err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// close ends the supervisor and waits until the program's output is written.
func (s *supervisor) close() {
	if s.network != nil {
		s.network.close()
	}
	if s.line != nil {
		s.line.Close()
	}
	_ = s.cmd.Wait() // its reports have said all
}
