package clock

import (
	"errors"
	"os"
	"syscall"
)

// Trace has a child stop at its start, for Prepare.
func Trace(attributes *syscall.SysProcAttr, on bool) { attributes.Ptrace = on }

// awaitStop returns the signal at which a traced child has stopped.
func awaitStop(pid int) (syscall.Signal, error) {
	var status syscall.WaitStatus
	_, err := syscall.Wait4(pid, &status, 0, nil)
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	if err != nil || !status.Stopped() {
		return 0, errors.New("it did not stop at its start")
	}
	return status.StopSignal(), nil
}

// mapPage has a stopped child map a page that can be written. Some kernels let only
// a tracer write to one that cannot, and the child is not traced once it runs.
func mapPage(pid int) (address int64, err error) {
	var start syscall.PtraceRegs
	if err := syscall.PtraceGetRegs(pid, &start); err != nil {
		return 0, err
	}
	systemCall := []byte{0x0f, 0x05}
	code := make([]byte, len(systemCall))
	if _, err := syscall.PtracePeekText(pid, uintptr(start.Rip), code); err != nil {
		return 0, err
	}
	if _, err := syscall.PtracePokeText(pid, uintptr(start.Rip), systemCall); err != nil {
		return 0, err
	}
	defer func() {
		_, pokeErr := syscall.PtracePokeText(pid, uintptr(start.Rip), code)
		err = errors.Join(err, pokeErr, syscall.PtraceSetRegs(pid, &start))
	}()

	call := start
	call.Rax = syscall.SYS_MMAP
	call.Rdi, call.Rsi = 0, uint64(os.Getpagesize())
	call.Rdx = syscall.PROT_READ | syscall.PROT_WRITE
	call.R10 = syscall.MAP_PRIVATE | syscall.MAP_ANONYMOUS
	call.R8, call.R9 = ^uint64(0), 0 // no file
	if err := syscall.PtraceSetRegs(pid, &call); err != nil {
		return 0, err
	}
	if err := step(pid); err != nil {
		return 0, err
	}
	if err := syscall.PtraceGetRegs(pid, &call); err != nil {
		return 0, err
	}
	if result := int64(call.Rax); result < 0 {
		return 0, syscall.Errno(-result)
	}
	return int64(call.Rax), nil
}

// step lets a stopped child run one instruction.
func step(pid int) error {
	for {
		if err := syscall.PtraceSingleStep(pid); err != nil {
			return err
		}
		// Another signal stops it before the instruction.
		if signal, err := awaitStop(pid); err != nil || signal == syscall.SIGTRAP {
			return err
		}
	}
}
