package report

import (
	"io"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/page"
	"github.com/unsettle-k8s/unsettle/internal/report/story"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// The page takes timelines until they come to this many bytes, or this many have been read for runs that passed.
	timelineBytes    = 10 << 20
	passingTimelines = 100
	// listedRuns bounds the rest of the page.
	listedRuns = 2000
)

// writePage gives timelines to the worst results first, and to one of each sort before any repeat.
func (r Report) writePage(w io.Writer) error {
	p := page.Page{Tally: r.Tally(), Seconds: r.Seconds, Executed: r.Runs, Warnings: r.Gaps()}
	for _, result := range r.Fixed() {
		p.Warnings = append(p.Warnings, result.Name()+" "+result.fixedNotice())
	}
	results := r.worstFirst()
	if len(results) > listedRuns {
		p.Warnings = append(p.Warnings, "Only report.json has the last "+Count(len(results)-listedRuns, "result"))
		results = results[:listedRuns]
	}
	var firsts, repeats []int
	seen := map[string]bool{}
	for i, result := range results {
		p.Runs = append(p.Runs, pageRun(result))
		if seen[result.Likeness()] {
			repeats = append(repeats, i)
		} else {
			firsts, seen[result.Likeness()] = append(firsts, i), true
		}
	}
	room, passing := timelineBytes, passingTimelines
	for _, i := range append(firsts, repeats...) {
		result, view := results[i], &p.Runs[i]
		if result.Dir == "" {
			continue
		}
		if result.Verdict == oracle.Pass {
			passing--
		}
		if room <= 0 || (result.Verdict == oracle.Pass && passing < 0) {
			view.Missing = "The timeline was left out to keep this file small. `unsettle report DIR --run REGEX --out OTHER` draws it from " + scenario.Display(result.Dir)
			continue
		}
		run, err := result.Open()
		if err != nil {
			view.Missing = "Part of the run could not be read: " + err.Error()
		}
		if run.History != nil {
			told := run.story()
			var reference *story.Story
			if run.Reference != nil {
				reference = story.Of(run.Reference, nil)
			}
			view.Conclusions, view.Data = run.conclusions(told), page.Pack(run.History, told, reference, run.Logs, timelineBytes/2)
			room -= len(strings.Join(view.Data, ""))
		}
	}
	for _, e := range r.Explorations {
		view := page.Exploration{Name: e.Scenario, Summary: e.String(), Grid: page.NewGrid(e.Grid, e.Points)}
		for _, f := range e.Findings {
			view.Findings = append(view.Findings, page.Finding{Name: f.Name, Text: f.String() + "  " + scenario.Display(f.File)})
		}
		p.Explorations = append(p.Explorations, view)
	}
	return p.Write(w)
}

func pageRun(r Result) page.Run {
	run := page.Run{
		Label: r.Label(), Name: r.Name(), Scenario: r.Scenario, File: r.File, Description: r.Description, Seconds: r.Seconds,
		Reasons: r.Reasons, Notes: r.Notes, Replay: r.Replay, Story: r.Story,
	}
	for _, v := range r.Violations {
		run.Violations = append(run.Violations, page.Violation{Invariant: v.Invariant, Message: v.Message, Description: v.Description})
	}
	if r.KnownFailure != nil {
		run.Link = webLink(r.KnownFailure.Link)
	}
	return run
}
