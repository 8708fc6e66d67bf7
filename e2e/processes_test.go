package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type processRow struct {
	id, parent, residentKiB int
	state, name             string
}

// processTable leaves out the dead that nobody has reaped.
func processTable() (table []processRow, err error) {
	out, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=,state=,comm=").Output()
	for line := range strings.Lines(string(out)) {
		var p processRow
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.residentKiB, &p.state, &p.name); err == nil && p.state[0] != 'Z' {
			p.name = filepath.Base(p.name)
			table = append(table, p)
		}
	}
	return table, err
}

// family returns a process, and then all of its descendants.
func family(id int) (members []processRow, err error) {
	table, err := processTable()
	for _, p := range table {
		if p.id == id {
			members = append(members, p)
		}
	}
	for i := 0; i < len(members); i++ {
		for _, p := range table {
			if p.parent == members[i].id {
				members = append(members, p)
			}
		}
	}
	return members, err
}

// memoryMiB counts each page once, where Linux tells how pages are shared.
func memoryMiB(processes []processRow) (sum float64) {
	for _, p := range processes {
		share := p.residentKiB
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.id))
		if _, proportional, ok := strings.Cut(string(text), "\nPss:"); ok {
			_, _ = fmt.Sscan(proportional, &share)
		}
		sum += float64(share) / 1024
	}
	return sum
}
