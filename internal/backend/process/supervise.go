package process

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// This package imports little, so Go initializes it before the slow Kubernetes
// packages. It also runs init on the main thread alone, which the capabilities
// and the parent-death signal need, as both belong to a thread.
func init() {
	if os.Getenv(supervisorMarker) == "" {
		return
	}
	syscall.CloseOnExec(lineFD)
	line := os.NewFile(lineFD, "harness")
	if err := supervise(line); err != nil {
		_ = json.NewEncoder(line).Encode(report{Error: err.Error()}) // the harness may be gone
	}
	syscall.Exit(0) // os.Exit would run the hooks of a race or coverage build
}

// supervise is all that a supervisor does.
func supervise(line io.ReadWriter) error {
	orders, reports := json.NewDecoder(line), json.NewEncoder(line)
	attributes := adopt()
	var o order
	if err := orders.Decode(&o); err != nil {
		return err
	}
	if o.Sandbox != nil {
		if err := o.Sandbox.enter(attributes); err != nil {
			return err
		}
		if err := errors.Join(reports.Encode(report{}), orders.Decode(&o)); err != nil {
			return err
		}
	}

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	var program *os.Process
	var started report
	var err error
	if o.Ahead != nil {
		program, started, err = launchMovable(o, attributes)
	} else {
		program, err = launch(o, attributes)
	}
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, line) // until the harness has ended
		stop <- syscall.SIGHUP
	}()
	go func() {
		<-stop
		_ = program.Kill()
	}()
	started.Pid = program.Pid
	_ = reports.Encode(started) // with or without a harness, the rest is needed

	status := reapUntil(program.Pid)
	_ = syscall.Kill(-program.Pid, syscall.SIGKILL)
	killOrphans()
	return reports.Encode(report{Exit: describe(status), Code: shellCode(status)})
}

func launch(o order, attributes *syscall.SysProcAttr) (*os.Process, error) {
	if err := os.Chdir(o.Dir); err != nil {
		return nil, err
	}
	attributes.Pgid = o.Group
	cmd := exec.Cmd{
		Path: o.Path, Args: o.Args,
		Env:   append([]string{}, o.Env...), // nil would inherit ours
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
		SysProcAttr: attributes,
	}
	err := cmd.Start()
	if _, missing := os.Stat(o.Path); errors.Is(err, fs.ErrNotExist) && missing == nil {
		return nil, fmt.Errorf("%w (the file is there, but its interpreter is not)", err)
	}
	return cmd.Process, err
}

const anyChild = -1

// reapUntil collects the children that end, adopted ones too, up to the given one.
func reapUntil(pid int) (status syscall.WaitStatus) {
	for {
		ended, err := syscall.Wait4(anyChild, &status, 0, nil)
		if !errors.Is(err, syscall.EINTR) && (err != nil || ended == pid || pid == anyChild) {
			return status
		}
	}
}

// killOrphans goes a generation at a time: each one that dies leaves us the next.
func killOrphans() {
	for {
		killed := false
		for _, pid := range children(os.Getpid()) {
			killed = syscall.Kill(pid, syscall.SIGKILL) == nil || killed
		}
		if !killed {
			return
		}
		reapUntil(anyChild)
	}
}

func describe(status syscall.WaitStatus) string {
	if status.Signaled() {
		return "signal: " + status.Signal().String()
	}
	return fmt.Sprintf("exit status %d", status.ExitStatus())
}
