package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

type processRow struct {
	id, parent, residentKiB int
	name                    string
}

func processTable() (table []processRow, err error) {
	out, err := exec.Command("ps", "-A", "-o", "pid=,ppid=,rss=,comm=").Output()
	for line := range strings.Lines(string(out)) {
		var p processRow
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.residentKiB, &p.name); err == nil {
			p.name = filepath.Base(p.name)
			table = append(table, p)
		}
	}
	return table, err
}

// childrenOf returns the ids of a process's children, by program name.
func childrenOf(parent int) (map[string]int, error) {
	table, err := processTable()
	children := map[string]int{}
	for _, p := range table {
		if p.parent == parent {
			children[p.name] = p.id
		}
	}
	return children, err
}
