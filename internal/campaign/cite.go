package campaign

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

var lineNumber = regexp.MustCompile(`:\d+$`)

// citeSteps makes a run name its steps by number, unless it ran the file that is saved with it. A trial's own file is never written.
func citeSteps(run *report.Run) {
	if run.History == nil {
		return
	}
	var steps []*history.Step
	for _, e := range run.History.Entries {
		if e.Step != nil && e.Step.Where != "" {
			steps = append(steps, e.Step)
		}
	}
	if len(steps) == 0 {
		return
	}
	file := lineNumber.ReplaceAllString(steps[0].Where, "")
	if file == run.File {
		return
	}
	numbers := map[string]string{}
	for _, step := range steps {
		if !step.Failed() && numbers[step.Where] == "" {
			numbers[step.Where] = fmt.Sprint("step ", len(numbers)+1)
		}
	}
	place := regexp.MustCompile(regexp.QuoteMeta(file) + `(:\d+)*`)
	cite := func(text string) string {
		return place.ReplaceAllStringFunc(text, func(where string) string { return cmp.Or(numbers[where], "the story") })
	}

	for _, step := range steps {
		step.Where = cite(step.Where)
	}
	for i, v := range run.Violations {
		run.Violations[i].Message = cite(v.Message)
	}
	run.Reasons, run.Doubts, run.Notes = lists.Map(run.Reasons, cite), lists.Map(run.Doubts, cite), lists.Map(run.Notes, cite)
	run.Retell()
}
