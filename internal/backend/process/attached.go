package process

import (
	"context"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// stopLimit is how long an attached program has to clean up.
const stopLimit = 3 * time.Second

// Streams are a program's standard input, output and error.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
}

// An Attached program is one that the user runs through the harness. It shares the
// harness's process group, so that it can read the terminal and gets its Ctrl-C.
type Attached struct {
	Command []string
	// Env is the whole environment.
	Env []string
	Streams
	// Stop is the signal that asks it to end.
	Stop syscall.Signal
}

// Run returns the exit code as a shell gives it, once the program and all that it started have ended.
// When ctx ends the program is stopped, and killed if it takes too long over that.
func (a Attached) Run(ctx context.Context) (code int, err error) {
	path, err := exec.LookPath(a.Command[0])
	if err != nil {
		return 0, err
	}
	s, err := startSupervisorOn(nil, a.Streams)
	if err != nil {
		return 0, err
	}
	defer s.close()
	started, err := s.ask(order{Path: path, Args: a.Command, Dir: ".", Env: a.Env, Group: syscall.Getpgrp()})
	if err != nil {
		return 0, err
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		_ = syscall.Kill(started.Pid, a.Stop) // it may just have ended
		select {
		case <-time.After(stopLimit):
			_ = syscall.Kill(started.Pid, syscall.SIGKILL)
		case <-done:
		}
	})()
	ended, err := s.next()
	return ended.Code, err
}

func shellCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
