package report

import (
	"fmt"
	"os"
	"strconv"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// DoubtSkip makes a skip that the machine forced inconclusive in CI, where nobody reads the output of a job that passes.
func (r *Run) DoubtSkip(allowed bool) {
	if !r.Forced || allowed || !inCI() {
		return
	}
	r.Verdict = oracle.Inconclusive
	r.Reasons = append(r.Reasons, "CI accepts this skip only with --allow-skips, or Options.AllowSkips in Go")
	r.Retell()
}

// inCI goes by $CI, which some services set to their own name.
func inCI() bool {
	value := os.Getenv("CI")
	if set, err := strconv.ParseBool(value); err == nil {
		return set
	}
	return value != "" || os.Getenv("GITHUB_ACTIONS") == "true"
}

func (r Report) forcedSkips() int {
	return lists.Count(r.Results, func(result Result) bool { return result.Forced && result.Verdict == oracle.Skipped })
}

// ForcedSkips counts the scenarios that this machine could not run, or is "" if there are none.
func (r Report) ForcedSkips() string {
	if n := r.forcedSkips(); n > 0 {
		return fmt.Sprint(n, " skipped for lack of user namespaces or of a movable clock")
	}
	return ""
}
