package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Merge adds up reports that were made side by side, such as those of shards. The result refers to their runs where they are.
func Merge(reports []Report) (merged Report, err error) {
	for _, r := range reports {
		merged.Seconds, merged.Runs = max(merged.Seconds, r.Seconds), merged.Runs+r.Runs
		merged.NotRun, merged.Interrupted = merged.NotRun+r.NotRun, merged.Interrupted || r.Interrupted
		merged.Results = append(merged.Results, r.Results...)
		if merged.Hunt, err = merged.Hunt.with(r.Hunt); err != nil {
			return merged, err
		}
		for _, e := range r.Explorations {
			i := slices.IndexFunc(merged.Explorations, func(have Exploration) bool {
				return have.File == e.File && have.Scenario == e.Scenario && len(have.Shards) > 0 && len(e.Shards) > 0
			})
			if i < 0 {
				merged.Explorations = append(merged.Explorations, e)
			} else if err := merged.Explorations[i].absorb(e); err != nil {
				return merged, err
			}
		}
	}
	return merged, nil
}

func (e *Exploration) absorb(other Exploration) error {
	for _, shard := range other.Shards {
		if slices.Contains(e.Shards, shard) || shardCount(shard) != shardCount(e.Shards[0]) {
			return fmt.Errorf("%s: shard %s does not go with %v", e.File, shard, e.Shards)
		}
		e.Shards = append(e.Shards, shard)
	}
	if e.Plan != other.Plan {
		e.Notes = append(e.Notes, "the shards learned different points, as the controller's writes vary with timing, so a few may have gone untried")
	}
	c, o := &e.Coverage, other.Coverage
	c.Tried, c.Unfired, c.Left, c.Pairs = c.Tried+o.Tried, c.Unfired+o.Unfired, c.Left+o.Left, c.Pairs+o.Pairs
	if c.Elsewhere = max(0, c.Elsewhere-o.Tried-o.Left); len(e.MissingShards()) == 0 {
		c.Elsewhere = 0
	}
	c.Found = c.Pruned + c.Tried + c.Left + c.Elsewhere
	points := map[string]coverage.Outcome{}
	maps.Copy(points, e.Points)
	maps.Copy(points, other.Points)
	e.Points = points
	e.Grid = lists.Joined(e.Grid, other.Grid, func(c coverage.Cell) string { return c.Point }, func(a, b coverage.Cell) coverage.Cell {
		a.Why, a.Symptom = cmp.Or(a.Why, b.Why), cmp.Or(a.Symptom, b.Symptom)
		return a
	})
	e.Masked = lists.Distinct(e.Masked, other.Masked)
	e.Notes = lists.Distinct(e.Notes, other.Notes)
	e.Findings = oneForEachCause(e.Findings, other.Findings)
	return nil
}

func oneForEachCause(findings, more []Finding) []Finding {
	findings = slices.Clone(findings)
	for _, f := range more {
		if i := slices.IndexFunc(findings, func(have Finding) bool { return have.Name == f.Name || have.Symptoms.SameCause(f.Symptoms) }); i >= 0 {
			findings[i] = surer(findings[i], f)
		} else {
			findings = append(findings, f)
		}
	}
	return findings
}

// surer keeps the better reproduced of two shards' findings of one failure.
func surer(a, b Finding) Finding {
	if b.Reproduced > a.Reproduced {
		a, b = b, a
	}
	if a.Alike += b.Alike; b.Faults != "" {
		a.Alike++
	}
	return a
}

// MissingShards lists the parts of a split search that the exploration lacks.
func (e *Exploration) MissingShards() []string { return missingShards(e.Shards) }

func missingShards(shards []string) (missing []string) {
	if len(shards) == 0 {
		return nil
	}
	count := shardCount(shards[0])
	for i := range count {
		if shard := (coverage.Shard{Index: i + 1, Count: count}).String(); !slices.Contains(shards, shard) {
			missing = append(missing, shard)
		}
	}
	return missing
}

func shardCount(text string) int {
	shard, _ := coverage.ParseShard(text) // a bad one has no count, and goes with no other
	return shard.Count
}
