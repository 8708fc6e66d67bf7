//go:build !linux

package process

import (
	"errors"
	"os"
	"syscall"
)

var errNoNamespaces = errors.New("only Linux has namespaces")

func probe() error { return errNoNamespaces }

func supervisorAttributes(bool) *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func (*Sandbox) enter(*syscall.SysProcAttr) error { return errNoNamespaces }

func (*network) moveInside(string, string, syscall.RawConn) error { return errNoNamespaces }

func (*network) tunnelDevice() (*os.File, error) { return nil, errNoNamespaces }
