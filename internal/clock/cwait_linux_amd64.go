package clock

import (
	"strconv"
	"sync"
	"syscall"
	"time"
)

// cWaitLimit is how long C code may hold up a skip. A thread that waits for longer is taken to idle in the background.
const cWaitLimit = 5 * time.Second

// cWaits follows the threads that are in a timed wait of glibc's. That takes real time, while the Go code
// that called it may have a timeout which a skip would set off. It is safe for concurrent use.
type cWaits struct{ since sync.Map }

// holdsUp takes in the system call in which a thread sleeps, as /proc shows it.
func (c *cWaits) holdsUp(thread string, call [][]byte, now time.Time) bool {
	if !isTimedCWait(call) {
		c.since.Delete(thread)
		return false
	}
	since, _ := c.since.LoadOrStore(thread, now)
	return now.Sub(since.(time.Time)) < cWaitLimit
}

// isTimedCWait knows two calls that Go's runtime never makes.
func isTimedCWait(call [][]byte) bool {
	const futexCommand, futexWaitBitset = 0x7f, 9
	switch number, _ := strconv.Atoi(string(call[0])); number {
	case syscall.SYS_CLOCK_NANOSLEEP:
		return true
	case syscall.SYS_FUTEX:
		operation, _ := strconv.ParseUint(string(call[2]), 0, 64)
		timeout, _ := strconv.ParseUint(string(call[4]), 0, 64)
		return operation&futexCommand == futexWaitBitset && timeout != 0
	}
	return false
}
