package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report/page"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// listed are the results that have a section on the page, in its order.
type listed []Result

// find returns the first result that fits, and the ID of its section, or "".
func (l listed) find(fits func(Result) bool) (Result, string) { return l.at(slices.IndexFunc(l, fits)) }

func (l listed) at(i int) (Result, string) {
	if i >= 0 {
		return l[i], page.RunID(i)
	}
	return Result{}, ""
}

func (l listed) idOf(dir string) string {
	_, id := l.find(func(r Result) bool { return dir != "" && r.Dir == dir })
	return id
}

func (l listed) findings(findings []Finding) (views []page.Finding) {
	for _, f := range findings {
		run, id := l.at(f.indexIn(l))
		view := page.Finding{
			Account: f.Account, Label: f.label(), Confidence: coverage.Finding(f).Confidence(), File: scenario.Display(f.File),
			Replay: run.Replay, Issue: run.Issue, Link: webLink(f.Known),
		}
		view.Run, view.Title = id, cmp.Or(f.Title, f.Faults, "With no fault added")
		if f.Alike > 0 {
			view.Confidence += fmt.Sprintf(", and %d more like it", f.Alike)
		}
		views = append(views, view)
	}
	slices.SortStableFunc(views, func(a, b page.Finding) int { return cmp.Compare(min(1, len(a.Known)), min(1, len(b.Known))) })
	return views
}

func (f Finding) label() string {
	switch {
	case f.Known != "":
		return "KNOWN"
	case f.Origin == coverage.Old:
		return "OLD"
	case f.Origin == coverage.Fixed:
		return "FIXED"
	case f.Perhaps != "":
		return "NOTE"
	case f.Replays == 0:
		return "SUSPECT"
	}
	return "FOUND"
}

// isHunt reports whether this is no run, but says whether a hunt can be trusted.
func (r Result) isHunt() bool { return r.Scenario == "hunt" && r.ID == "" && r.Dir == "" }

func (r Report) pageHunt(runs listed) *page.Hunt {
	h := r.Hunt
	view := &page.Hunt{
		Subjects: history.Shorten(strings.Join(h.Subjects, ", "), 200), Remarks: h.remarks(),
		Findings: runs.findings(h.Findings), Notes: runs.findings(h.Notes),
		Stories: slices.Clone(h.Stories), Left: h.Left, Fields: slices.Clone(h.Fields),
	}
	if h.Code != nil {
		view.Code = &page.Code{Summary: *h.Code, Files: h.Profile.Files()}
	}
	if h.Comparison != nil {
		notes := func(fits func(Finding) bool) []page.Finding { return runs.findings(lists.Keep(h.Notes, fits)) }
		view.Comparison = &page.Comparison{
			Comparison: *h.Comparison, Upgrade: h.upgradeSentence(), OfUpgrade: notes(Finding.isOfUpgrade),
			Fixed: notes(func(f Finding) bool { return f.Origin == coverage.Fixed }),
			Old:   notes(func(f Finding) bool { return f.Origin == coverage.Old }),
		}
		view.Notes = notes(func(f Finding) bool { return !f.Origin.InBase() && !f.isOfUpgrade() })
	}
	view.Label, view.Reasons = r.standing(r.worstFirst(), len(h.MissingShards()) > 0)
	if len(h.newFindings()) > 0 {
		view.Label = "FAIL"
	}
	for i, story := range h.Stories {
		view.Stories[i].Run = runs.idOf(story.Run)
	}
	for i, field := range h.Fields {
		view.Fields[i].Run = runs.idOf(field.Run)
	}
	return view
}

// retitle names one of the hunt's own Runs for the story or the note that it shows, and labels it as the hunt judged it.
func (h *Hunt) retitle(view *page.Run, dir string) {
	view.Unlisted = true
	if i := slices.IndexFunc(h.Notes, func(note Finding) bool { return note.Run == dir }); i >= 0 {
		view.Label, view.Conclusions = h.Notes[i].label(), []string{"No finding, as " + h.Notes[i].Perhaps + "."}
		return
	}
	view.Name, view.File, view.Description = cmp.Or(view.Description, view.Name), "", "" // its file was never written
	i := slices.IndexFunc(h.Stories, func(story coverage.Story) bool { return story.Run == dir })
	if i < 0 {
		return
	}
	story := h.Stories[i]
	view.Name, view.Description = story.Name, story.Why
	view.Changes, view.MoreChanges = story.Changes, story.MoreChanges
	if story.Outcome == coverage.Passed && view.Label == "FAIL" {
		view.Conclusions = []string{"The hunt dismissed this: it passed when it was run again with the full deadline."}
	}
	labels := map[coverage.Outcome]string{coverage.Passed: "PASS", coverage.Noted: "NOTE", coverage.Refused: "REFUSED", coverage.Suspect: "FAIL"}
	view.Label = cmp.Or(labels[story.Outcome], "UNDECIDED")
}
