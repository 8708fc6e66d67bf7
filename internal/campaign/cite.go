package campaign

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/report"
)

var lineNumber = regexp.MustCompile(`:\d+$`)

// citeSteps makes a run name its steps by number, unless they are in the file that is saved with it.
// A trial's own file is never written, nor are those of the trials that it took up.
func citeSteps(run *report.Run) {
	if run.History == nil {
		return
	}
	var unwritten []string
	numbers, taken := map[string]string{}, 0
	for _, e := range run.History.Entries {
		if e.Step == nil {
			continue
		}
		if !e.Step.Failed() {
			taken++
			numbers[e.Step.Where] = fmt.Sprint("step ", taken)
		}
		if file := lineNumber.ReplaceAllString(e.Step.Where, ""); file != "" && file != run.File {
			unwritten = lists.Add(unwritten, regexp.QuoteMeta(file))
			e.Step.Where = cmp.Or(numbers[e.Step.Where], "the story")
		}
	}
	if len(unwritten) == 0 {
		return
	}

	place := regexp.MustCompile(`(` + strings.Join(unwritten, "|") + `)(:\d+)*`)
	cite := func(text string) string {
		return place.ReplaceAllStringFunc(text, func(where string) string { return cmp.Or(numbers[where], "the story") })
	}
	for i, v := range run.Violations {
		run.Violations[i].Message = cite(v.Message)
	}
	run.Reasons, run.Doubts, run.Notes = lists.Map(run.Reasons, cite), lists.Map(run.Doubts, cite), lists.Map(run.Notes, cite)
	run.Retell()
}
