package process

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// A stand-in is a copy of this binary, run by a link whose name has this prefix.
const (
	standInPrefix = "stand-in-for-"
	socketSuffix  = ".sock"
)

func init() {
	if len(os.Args) == 0 || !strings.HasPrefix(filepath.Base(os.Args[0]), standInPrefix) {
		return
	}
	if !slices.Contains(os.Args, "--help") && standIn(os.Args[0], os.Args[1:]) != nil {
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

// standIn hands its arguments to the harness, and stays until that hangs up or dies.
func standIn(link string, args []string) error {
	if err := os.Chdir(filepath.Dir(link)); err != nil {
		return err
	}
	harness, err := net.Dial("unix", filepath.Base(link)+socketSuffix)
	if err != nil {
		return err
	}
	if err := json.NewEncoder(harness).Encode(args); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, harness)
	return err
}

// StandIn returns a path in dir for a library that insists on running a program itself. When it
// runs that path, start gets the arguments, so the real program has a supervisor and a Process like
// any other. The stand-in ends when the program does, or at once if start returns nil. It serves
// one start, and its --help is empty. After stop, start is no longer called.
func StandIn(dir, name string, start func(args []string) *Process) (path string, stop func(), err error) {
	self, err := executable()
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(dir, standInPrefix+name)
	if err := os.Symlink(self, path); err != nil {
		return "", nil, err
	}
	listener, err := ListenUnix(path + socketSuffix)
	if err != nil {
		return "", nil, err
	}
	started := make(chan struct{})
	go func() {
		defer close(started)
		conn, err := listener.Accept()
		listener.Close()
		if err != nil {
			return
		}
		var args []string
		if json.NewDecoder(conn).Decode(&args) == nil {
			if p := start(args); p != nil {
				go func() { <-p.Done(); conn.Close() }()
				return
			}
		}
		conn.Close()
	}()
	return path, func() { listener.Close(); <-started }, nil
}
