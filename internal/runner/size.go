package runner

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	// Runs mostly wait, so workers outnumber cores. Those of a search are hasty, and wait less.
	workersPerCore, searchersPerCore = 4, 3
	maxWorkers                       = 24
	// A worker takes workerBytes, and so much more for each byte of its manifests. A search stays within searchBytesPerCore.
	workerBytes, bytesPerByte = 500 << 20, 300
	searchBytesPerCore        = 1800 << 20
)

// DefaultParallel is how many workers this machine's cores and memory allow.
func DefaultParallel() int { return parallel(workersPerCore, workerBytes) }

// SearchParallel is DefaultParallel for a search of some scenarios. One that is halved has nearly as many for each side, where there is room.
func SearchParallel(sources []*load.Source, halved bool) int {
	size := 0
	for _, source := range sources {
		size = max(size, source.Sample.Config.Install.Size)
	}
	each := workerBytes + int64(size)*bytesPerByte
	fitting := int(int64(runtime.GOMAXPROCS(0)) * searchBytesPerCore / each)
	if halved {
		return 2 * max(1, min(parallel(workersPerCore, each)/2, fitting))
	}
	return max(1, min(parallel(searchersPerCore, each), fitting))
}

func parallel(perCore int, bytesEach int64) int {
	workers := min(perCore*runtime.GOMAXPROCS(0), maxWorkers)
	if free, ok := freeMemory(); ok {
		return max(1, min(workers, int(free/bytesEach)))
	}
	return min(workers, 4)
}

// FitTo passes on what the scenarios' manifests have to say, and makes the runs
// serial where two at a time could disturb each other.
func (o *Options) FitTo(sources []*load.Source) {
	var notices []string
	for _, source := range sources {
		config := source.Sample.Config
		notices = slices.Concat(notices, config.Install.Notices, source.Sample.Notices)
		for _, c := range config.Controllers {
			if config.Install.Managers[c.Name].User == "" && !slices.Contains(source.Sample.Disable, scenario.NoForbidden) {
				notices = append(notices, fmt.Sprintf("%s checks nothing for controller %s: the manifests bind no role to it, so it is an administrator.", scenario.NoForbidden, c.Name))
			}
		}
		if hasExternal(config) {
			o.Parallel = 1
		}
		if slices.ContainsFunc(config.Controllers, o.wantsIsolation) && process.Isolation() != nil {
			o.Parallel = 1
			notices = append(notices, fmt.Sprintf("No private namespaces (%v), so runs go one at a time, on this machine's network. "+
				"Set `isolate: false` for a controller that opens no fixed port.", process.Isolation()))
		}
	}
	for i, notice := range notices {
		if slices.Index(notices, notice) == i {
			fmt.Fprintln(o.Progress, notice)
		}
	}
}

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
