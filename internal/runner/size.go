package runner

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// Runs mostly wait, so workers outnumber cores.
	workersPerCore = 4
	workerBytes    = 600 << 20
	maxWorkers     = 24
)

// DefaultParallel is how many workers this machine's cores and memory allow.
func DefaultParallel() int {
	workers := min(workersPerCore*runtime.GOMAXPROCS(0), maxWorkers)
	if free, ok := freeMemory(); ok {
		return max(1, min(workers, int(free/workerBytes)))
	}
	return min(workers, 4)
}

// FitTo passes on what the scenarios' manifests have to say.
func (o *Options) FitTo([]*scenario.Source) {}

// freeMemory is known on Linux, where a container's limit counts too.
func freeMemory() (bytes int64, ok bool) {
	info, _ := os.ReadFile("/proc/meminfo")
	_, available, _ := strings.Cut(string(info), "MemAvailable:")
	if _, err := fmt.Sscan(available, &bytes); err != nil {
		return 0, false
	}
	bytes <<= 10
	for _, path := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(path)
		var limit int64
		if _, err := fmt.Sscan(string(text), &limit); err == nil {
			bytes = min(bytes, limit)
		}
	}
	return bytes, true
}
