package process

import (
	"bytes"
	"fmt"
	"os"
	"syscall"
)

func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// Working reports whether a thread is running or waiting for a core. On a loaded
// machine, this tells a starved process from an idle one.
func (p *Process) Working() bool {
	dir := fmt.Sprintf("/proc/%d/task/", p.cmd.Process.Pid)
	threads, _ := os.ReadDir(dir) // none, if it has ended
	for _, thread := range threads {
		stat, _ := os.ReadFile(dir + thread.Name() + "/stat")
		// The state follows the name, which is in brackets and may hold anything.
		if bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" R")) {
			return true
		}
	}
	return false
}
