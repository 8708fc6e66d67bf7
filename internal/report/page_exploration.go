package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report/page"
)

// exploredHeadline is like a hunt's, as in "1 finding, after only 27 of 201 fault points".
func (r Report) exploredHeadline() string {
	var findings []Finding
	var tried, planned int
	for _, e := range r.Explorations {
		findings = append(findings, e.Findings...)
		tried += e.Coverage.Tried
		planned += e.Coverage.Found - e.Coverage.Pruned
	}
	suspects := lists.Count(findings, func(f Finding) bool { return f.Replays == 0 })
	found, covered := Count(len(findings)-suspects, "finding"), Count(planned, "fault point")
	if suspects > 0 {
		found += ", " + Count(suspects, "unconfirmed suspect")
	}
	if tried < planned {
		covered = fmt.Sprintf("only %d of %s", tried, covered)
	}
	if blocked := lists.Count(r.Results, r.blocksAnExploration); blocked > 0 {
		covered += "; " + Count(blocked, "scenario") + " could not be explored"
	}
	return found + ", after " + covered
}

// blocksAnExploration reports whether a result is that of a scenario which did not pass as it is written.
func (r Report) blocksAnExploration(result Result) bool {
	isExplored := func(e Exploration) bool {
		return e.isOwn(result) || slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Name == result.Scenario })
	}
	return result.FailsBuild() && !slices.ContainsFunc(r.Explorations, isExplored)
}

// isOwn reports whether a result is no run, but says whether the exploration can be trusted.
func (e Exploration) isOwn(r Result) bool {
	return r.Dir == "" && r.File == e.File && r.Scenario == e.Scenario
}

func (r Report) pageExploration(n int, runs listed) page.Exploration {
	e := r.Explorations[n]
	view := page.Exploration{Name: e.Scenario, File: e.File, Findings: runs.findings(e.Findings)}
	view.Label, view.Reasons = r.standing(lists.Keep(r.worstFirst(), e.isOwn), len(e.MissingShards()) > 0)
	if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Replays > 0 }) {
		view.Label = "FAIL"
	}
	summary := strings.Split(strings.TrimSpace(e.String()), "\n")
	view.Remarks = lists.Map(summary[1:], strings.TrimSpace) // the heading says what its first line does

	var cells []page.Cell
	for i, c := range e.Grid {
		cell := page.Cell{Cell: c, ID: fmt.Sprint("point-", n, "-", i), Outcome: e.Points[c.Point]}
		// Earlier releases kept no symptom of a cell.
		j := slices.IndexFunc(e.Findings, func(f Finding) bool { return f.Faults == c.Point || slices.Contains(f.Symptoms, c.Symptom) })
		if j >= 0 && cell.Outcome == coverage.Suspect {
			cell.Finding = &runs.findings(e.Findings[j : j+1])[0]
		}
		cells = append(cells, cell)
	}
	view.Grid = page.NewGrid(cells)
	return view
}
