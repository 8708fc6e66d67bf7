package report

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/explore"
)

// Read loads the report in a folder, with its paths made absolute.
func Read(dir string) (r Report, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return r, err
	}
	path := filepath.Join(dir, "report.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return r, err
	}
	if err := json.Unmarshal(text, &r); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	if r.FormatVersion < 1 || r.FormatVersion > FormatVersion {
		return r, fmt.Errorf("%s has formatVersion %d; this release reads 1 to %d", path, r.FormatVersion, FormatVersion)
	}
	r.mapPaths(func(path string) string { return filepath.Join(dir, path) })
	return r, nil
}

func (r *Report) mapPaths(change func(string) string) {
	for i, result := range r.Results {
		if result.Dir != "" {
			r.Results[i].Dir = change(result.Dir)
		}
	}
	for _, e := range r.Explorations {
		for i, f := range e.Findings {
			e.Findings[i].File = change(f.File)
		}
	}
}

// SaveMerged writes a report that Read and Merge made. It refers to the files where they are.
func (o *Output) SaveMerged(r Report) error {
	r.mapPaths(func(path string) string {
		relative, _ := filepath.Rel(o.dir, path) // both are absolute
		return relative
	})
	return o.SaveReport(r)
}

// Merge adds up reports that were made side by side, such as those of shards.
func Merge(reports []Report) (merged Report, err error) {
	for _, r := range reports {
		merged.Seconds, merged.Runs = max(merged.Seconds, r.Seconds), merged.Runs+r.Runs
		merged.Interrupted = merged.Interrupted || r.Interrupted
		merged.Results = append(merged.Results, r.Results...)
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
	points := map[string]explore.Outcome{}
	maps.Copy(points, e.Points)
	maps.Copy(points, other.Points)
	e.Points = points
	e.Masked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Masked, other.Masked))))
	e.Notes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Notes, other.Notes))))
	for _, f := range other.Findings {
		if i := slices.IndexFunc(e.Findings, func(have Finding) bool { return have.Name == f.Name }); i >= 0 {
			e.Findings[i] = surer(e.Findings[i], f)
		} else {
			e.Findings = append(e.Findings, f)
		}
	}
	return nil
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
func (e *Exploration) MissingShards() (missing []string) {
	if len(e.Shards) == 0 {
		return nil
	}
	count := shardCount(e.Shards[0])
	for i := range count {
		if shard := (explore.Shard{Index: i + 1, Count: count}).String(); !slices.Contains(e.Shards, shard) {
			missing = append(missing, shard)
		}
	}
	return missing
}

func shardCount(text string) int {
	shard, _ := explore.ParseShard(text) // a bad one has no count, and goes with no other
	return shard.Count
}
