package process

import (
	"fmt"
	"time"
)

// Usage is the time for which a process's threads have had a core, and have waited for one.
type Usage struct{ Ran, Waited time.Duration }

// Usage covers everything that the program started. It is zero except on Linux.
func (p *Process) Usage() (total Usage) {
	for pid := range descendants(p.supervisor.pid()) {
		for _, dir := range threads(pid) {
			var thread Usage
			_, _ = fmt.Sscan(string(readProc(dir+"/schedstat")), &thread.Ran, &thread.Waited) // it may have ended
			total.Ran, total.Waited = total.Ran+thread.Ran, total.Waited+thread.Waited
		}
	}
	return total
}
