package process

import (
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Usage is the time for which a process's threads have had a core, and have waited for one.
type Usage struct{ Ran, Waited time.Duration }

// Usage covers everything that the program started. It is zero except on Linux.
func (p *Process) Usage() (total Usage) {
	for pid := range descendants(p.supervisor.pid()) {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, path := range threads {
			var thread Usage
			text, _ := os.ReadFile(path) // it may have ended
			_, _ = fmt.Sscan(string(text), &thread.Ran, &thread.Waited)
			total.Ran, total.Waited = total.Ran+thread.Ran, total.Waited+thread.Waited
		}
	}
	return total
}
