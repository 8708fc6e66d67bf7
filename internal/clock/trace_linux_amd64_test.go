package clock

import (
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheOffsetsCanBeWrittenWithNoForce(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.Command("sleep", "120")
	child.SysProcAttr = &syscall.SysProcAttr{Ptrace: true}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer child.Wait()         //nolint:errcheck // it is killed
	defer child.Process.Kill() //nolint:errcheck // it may have ended
	address, err := Prepare(child.Process.Pid, 0)
	if err != nil {
		t.Fatal(err)
	}
	// Unlike a write to /proc/PID/mem, this heeds the page's protection on every kernel.
	data := offsets(1, 1)
	from := []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}}
	to := []unix.RemoteIovec{{Base: uintptr(address + secondPlace), Len: len(data)}}
	if _, err := unix.ProcessVMWritev(child.Process.Pid, from, to, 0); err != nil {
		t.Error(err)
	}
}
