//go:build !linux

package process

import "syscall"

func attributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// Working is always false: only Linux shows thread states cheaply.
func (p *Process) Working() bool { return false }
