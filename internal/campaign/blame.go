package campaign

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/internal/blame"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
)

// blame points the findings to code by its coverage, and writes their issues again.
// It waits for the end of the hunt, as any run that passes may clear a line.
func (c *Campaign) blame(r hunt.Result, changed func() diff) {
	profile, _ := c.Pool.Meter.Profile() // the report says why there is none
	for _, f := range r.Findings {
		if f.Likely != nil || f.Known != "" {
			continue
		}
		contrast := blame.Contrast{Code: profile.Code, Failing: f.Reached, Passing: r.Passing, Passes: r.Passes, Source: c.Pool.Meter.Source}
		if f.Origin == coverage.New {
			contrast.Changed = changed().Blocks
		}
		f.Blame(blame.RepositoryOf(f.Result.Source.Sample.Config.Dir).ByCoverage(contrast))
		if f.Likely == nil {
			continue
		}
		run, err := SaveFinding(c.Output, f, c.Replay)
		c.unsaved = cmp.Or(c.unsaved, err)
		for i, result := range c.Report.Results {
			if result.Scenario == f.Name {
				c.Report.Results[i].Issue = run.Issue
			}
		}
	}
}
