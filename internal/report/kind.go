package report

import (
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
)

// kindSection is the last of an issue.
const kindSection = "\n## On a real node\n\n"

// Findings lists those of the hunt and of the explorations.
func (r Report) Findings() (all []*Finding) {
	add := func(findings []Finding) {
		for i := range findings {
			all = append(all, &findings[i])
		}
	}
	if r.Hunt != nil {
		add(r.Hunt.Findings)
	}
	for _, e := range r.Explorations {
		add(e.Findings)
	}
	return all
}

// ResultOf returns the run that shows a finding, or an empty one.
func (r Report) ResultOf(f Finding) *Result {
	if i := f.indexIn(r.Results); i >= 0 {
		return &r.Results[i]
	}
	return &Result{}
}

func (f Finding) indexIn(results []Result) int {
	i := slices.IndexFunc(results, func(r Result) bool { return f.Run != "" && r.Dir == f.Run })
	if i < 0 && f.Perhaps == "" { // earlier releases named a finding's run only by its scenario
		i = slices.IndexFunc(results, func(r Result) bool { return r.Scenario == f.Name && r.Verdict == oracle.Violated })
	}
	return i
}

// MarkOnKind adds to the report in a folder, and to a finding's issue, what came of replaying its file.
func MarkOnKind(dir, file string, mark coverage.OnKind) error {
	o, err := NewOutput(dir)
	if err != nil {
		return err
	}
	if err := o.claimInPlace(); err != nil {
		return err
	}
	defer o.Release()
	r, err := Read(dir)
	if err != nil {
		return err
	}
	for _, f := range r.Findings() {
		if f.File != file {
			continue
		}
		f.OnKind = &mark
		if result := r.ResultOf(*f); result.Issue != "" && mark.Result != coverage.NotPossible {
			before, _, _ := strings.Cut(result.Issue, kindSection)
			result.Issue = before + kindSection + escape.Prose(sentence(thisMachine(dir, dir).hide(mark.String()))) + "\n"
			if unedited(issueFile(file)) {
				err = writeSealed(issueFile(file), result.Issue)
			}
		}
	}
	if err != nil {
		return err
	}
	return o.SaveReport(r)
}
