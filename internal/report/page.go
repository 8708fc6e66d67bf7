package report

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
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
	p := page.Page{Headline: r.pageHeadline(), Seconds: r.Seconds, Executed: r.Runs, Warnings: r.Gaps()}
	for _, result := range r.Fixed() {
		p.Warnings = append(p.Warnings, result.Name()+" "+result.fixedNotice())
	}
	results := listed(r.worstFirst())
	if r.Hunt != nil {
		results = slices.DeleteFunc(results, Result.isHunt)
	}
	for _, e := range r.Explorations {
		results = slices.DeleteFunc(results, e.isOwn)
	}
	own := len(results)
	if r.Hunt != nil {
		results = append(results, Report{Results: r.Hunt.Runs}.worstFirst()...)
	}
	if len(results) > listedRuns {
		p.Warnings = append(p.Warnings, "Only report.json has the last "+Count(len(results)-listedRuns, "result"))
		results = results[:listedRuns]
	}
	var firsts, repeats []int
	seen := map[string]bool{}
	for i, result := range results {
		p.Runs = append(p.Runs, pageRun(result))
		if i >= own {
			r.Hunt.retitle(&p.Runs[i], result.Dir)
		}
		if title := r.titleOf(result.Dir); title != "" {
			p.Runs[i].Name = title
		}
		if seen[result.Likeness()] || i >= own {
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
		plain := result.Verdict == oracle.Pass && i < own // a hunt has kept only the runs that it leads to
		if plain {
			passing--
		}
		if room <= 0 || (plain && passing < 0) {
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
			view.Conclusions, view.Data = append(run.conclusions(told), view.Conclusions...), page.Pack(run.History, told, reference, run.Logs, timelineBytes/2)
			room -= len(strings.Join(view.Data, ""))
		}
	}
	for i := range r.Explorations {
		p.Explorations = append(p.Explorations, r.pageExploration(i, results))
	}
	if r.Hunt != nil {
		p.Hunt = r.pageHunt(results)
	}
	return p.Write(w)
}

// pageHeadline says what was found, and how much was covered.
func (r Report) pageHeadline() string {
	switch {
	case r.Hunt != nil:
		return r.Hunt.Headline()
	case len(r.Explorations) > 0:
		return r.exploredHeadline()
	}
	return r.Tally()
}

// titleOf returns that of the finding or the note which a run shows, or "".
func (r Report) titleOf(dir string) string {
	var findings []Finding
	if r.Hunt != nil {
		findings = slices.Concat(r.Hunt.Findings, r.Hunt.Notes)
	}
	for _, e := range r.Explorations {
		findings = append(findings, e.Findings...)
	}
	for _, f := range findings {
		if dir != "" && f.Run == dir {
			return f.Title
		}
	}
	return ""
}

// standing labels a search by its results, the worst first. It never passes unless all of it was made, and could be judged.
func (r Report) standing(results []Result, lacksShard bool) (label string, reasons []string) {
	for _, result := range results {
		if result.FailsBuild() {
			label, reasons = cmp.Or(label, result.Label()), lists.Add(reasons, result.Reasons...)
		}
	}
	if label == "" && (r.Interrupted || lacksShard) {
		return "INCONCLUSIVE", []string{"This is only a part of the search."}
	}
	return cmp.Or(label, "PASS"), reasons
}

func pageRun(r Result) page.Run {
	run := page.Run{
		Label: r.Label(), Name: r.Name(), File: r.File, Description: r.Description, Seconds: r.Seconds,
		Reasons: r.Reasons, Notes: r.Notes, Replay: r.Replay, Story: r.Story, Issue: r.Issue,
	}
	for _, v := range r.Violations {
		run.Violations = append(run.Violations, page.Violation{Invariant: v.Invariant, Message: v.Message, Description: v.Description})
	}
	if r.KnownFailure != nil {
		run.Link = webLink(r.KnownFailure.Link)
	}
	return run
}
