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

// A keeper is the parent of one program: a copy of this binary that runs keep
// instead of main. It exists because a harness that is killed cannot clean up. The
// keeper sees its line to the harness close, and ends all that it started.
//
// The harness orders a sandbox, if it wants one, and then the program. The keeper
// answers each order with a report, and sends another when the program has ended.
type keeper struct {
	cmd     *exec.Cmd
	line    *net.UnixConn
	reports *json.Decoder
	network *network // nil without a sandbox
}

const (
	keeperMarker = "UNSETTLE_RUN_KEEPER"
	// The keeper's descriptors.
	lineFD    = 3
	socketsFD = 4
)

type order struct {
	Sandbox   *Sandbox
	Path, Dir string
	Args, Env []string
}

type report struct {
	Error string
	Pid   int
	Exit  string
}

// startKeeper returns once the sandbox, if there is one, is ready for a program.
func startKeeper(sandbox *Sandbox, output io.Writer) (*keeper, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	k := &keeper{cmd: &exec.Cmd{
		Path: self, Args: []string{"unsettle-keeper"},
		Env:    append(os.Environ(), keeperMarker+"=1", "GOMAXPROCS=1"),
		Stdout: output, Stderr: output,
		SysProcAttr: keeperAttributes(sandbox != nil),
		WaitDelay:   time.Second, // a process out of the keeper's reach may hold the output open
	}}
	if err := k.start(sandbox); err != nil {
		k.close()
		return nil, err
	}
	return k, nil
}

func (k *keeper) start(sandbox *Sandbox) error {
	if err := k.spawn(sandbox != nil); err != nil || sandbox == nil {
		return err
	}
	if _, err := k.ask(order{Sandbox: sandbox}); err != nil {
		return err
	}
	return k.network.forward(sandbox.Out)
}

func (k *keeper) spawn(sandboxed bool) (err error) {
	defer func() {
		for _, theirs := range k.cmd.ExtraFiles {
			theirs.Close()
		}
	}()
	if k.line, err = k.connect(); err != nil {
		return err
	}
	k.reports = json.NewDecoder(k.line)
	if !sandboxed {
		return k.cmd.Start()
	}
	sockets, err := k.connect()
	if err != nil {
		return err
	}
	k.network = newNetwork(sockets)
	err = k.cmd.Start()
	if errno := syscall.Errno(0); errors.As(err, &errno) {
		if errno == syscall.ENOSPC {
			return errors.New("creating namespaces: the system's limit is reached")
		}
		return fmt.Errorf("creating namespaces: %w", errno)
	}
	return err
}

// connect returns our end of a connection to the keeper's next descriptor.
func (k *keeper) connect() (*net.UnixConn, error) {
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
	k.cmd.ExtraFiles = append(k.cmd.ExtraFiles, os.NewFile(uintptr(ends[1]), "keeper"))
	ours := os.NewFile(uintptr(ends[0]), "keeper")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

func (k *keeper) pid() int { return k.cmd.Process.Pid }

func (k *keeper) ask(o order) (report, error) {
	_ = json.NewEncoder(k.line).Encode(o) // if the keeper is gone, next says so
	return k.next()
}

func (k *keeper) next() (r report, err error) {
	if err := k.reports.Decode(&r); err != nil {
		return r, fmt.Errorf("the process that watches over the program has ended: %w", err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	return r, nil
}

// close ends the keeper and waits until the program's output is written.
func (k *keeper) close() {
	if k.network != nil {
		k.network.close()
	}
	if k.line != nil {
		k.line.Close()
	}
	_ = k.cmd.Wait() // its reports have said all
}
