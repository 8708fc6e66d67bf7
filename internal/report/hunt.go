package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// shownNotes is how many of a hunt's notes the console lists.
const shownNotes = 5

// A Hunt is what came of `unsettle hunt`.
type Hunt struct {
	Seed uint64 `json:"seed"`
	// Shards are the parts of a split hunt that this covers, as "2/3".
	Shards   []string `json:"shards,omitempty"`
	Subjects []string `json:"subjects"`
	// Findings include the known ones. The run of each is among the report's Results.
	Findings []Finding `json:"findings"`
	// Notes are odd, but perhaps meant.
	Notes   []Finding        `json:"notes"`
	Stories []coverage.Story `json:"stories"`
	// Left counts the stories that were planned and not tried.
	Left   map[coverage.Family]int `json:"left,omitempty"`
	Fields []coverage.Field        `json:"fields"`
	// Runs are the saved runs of the notes, stories and fields, which name them by their Dir.
	Runs []Result `json:"runs"`
	// Remarks say what was left out, and why.
	Remarks []string `json:"remarks,omitempty"`
}

// Headline introduces one of a hunt's findings.
func (f Finding) Headline() string {
	if f.Known != "" {
		return escape.Terminal(fmt.Sprintf("KNOWN %s\n  %s\n", f.Title, f.Known))
	}
	confidence := coverage.Finding(f).Confidence()
	return escape.Terminal(fmt.Sprintf("FOUND %s\n  %s.\n", f.Title, strings.ToUpper(confidence[:1])+confidence[1:]))
}

// MissingShards lists the parts of a split hunt that this lacks. A nil Hunt lacks none.
func (h *Hunt) MissingShards() []string {
	if h == nil {
		return nil
	}
	return missingShards(h.Shards)
}

// Tried counts the stories of a family.
func (h *Hunt) Tried(family coverage.Family) int {
	return count(h.Stories, func(s coverage.Story) bool { return s.Family == family })
}

func count[T any](items []T, fits func(T) bool) (n int) {
	for _, item := range items {
		if fits(item) {
			n++
		}
	}
	return n
}

// tally reads as in "2 findings, 1 known, 3 notes".
func (h *Hunt) tally() string {
	known := count(h.Findings, func(f Finding) bool { return f.Known != "" })
	text := Count(len(h.Findings)-known, "finding")
	if known > 0 {
		text += fmt.Sprintf(", %d known", known)
	}
	return text + ", " + Count(len(h.Notes), "note")
}

// String sums the hunt up: its findings, its coverage and its first notes.
func (h *Hunt) String() string {
	text := fmt.Sprintf("HUNTED %s  %s", history.Shorten(cmp.Or(strings.Join(h.Subjects, ", "), "nothing"), 100), h.tally())
	for _, f := range h.Findings {
		text += fmt.Sprintf("\n  %s: %s", f.Check, scenario.Display(f.File))
	}
	var families, effects []string
	left := 0
	for _, family := range coverage.Families {
		families, left = append(families, fmt.Sprint(h.Tried(family), " ", family)), left+h.Left[family]
	}
	text += "\n  Stories: " + strings.Join(families, ", ")
	if n := count(h.Stories, func(s coverage.Story) bool { return !s.Outcome.Decided() && s.Outcome != coverage.Refused }); n > 0 {
		text += fmt.Sprintf("; %d of them undecided", n)
	}
	if left > 0 {
		text += fmt.Sprintf("; %d left for lack of time", left)
	}
	for _, effect := range slices.Backward(coverage.Effects) {
		if n := count(h.Fields, func(f coverage.Field) bool { return f.Effect == effect }); n > 0 {
			effects = append(effects, fmt.Sprint(n, " ", effectWords[effect]))
		}
	}
	if len(effects) > 0 {
		text += "\n  Fields: " + strings.Join(effects, ", ")
	}
	for _, remark := range h.Remarks {
		text += "\n  " + remark
	}
	for _, note := range h.Notes[:min(len(h.Notes), shownNotes)] {
		text += "\n  Note: " + history.Shorten(note.Title, 200)
	}
	if more := len(h.Notes) - shownNotes; more > 0 {
		text += fmt.Sprintf("\n  The report has %d more", more)
	}
	return escape.Terminal(text + "\n")
}

var effectWords = map[coverage.Effect]string{
	coverage.HasEffect: "with an effect", coverage.NoEffect: "without", coverage.Batched: "tried only with others", coverage.AllRefused: "refused", coverage.Untried: "not tried",
}

// with merges two parts of a hunt. Either may be nil.
func (h *Hunt) with(other *Hunt) (*Hunt, error) {
	if h == nil || other == nil {
		return cmp.Or(h, other), nil
	}
	for _, shard := range other.Shards {
		if len(h.Shards) > 0 && (slices.Contains(h.Shards, shard) || shardCount(shard) != shardCount(h.Shards[0]) || h.Seed != other.Seed) {
			return nil, fmt.Errorf("the hunt's shard %s, of seed %d, does not go with %v, of seed %d", shard, other.Seed, h.Shards, h.Seed)
		}
	}
	merged := &Hunt{
		Seed: h.Seed, Shards: slices.Concat(h.Shards, other.Shards), Subjects: withNew(h.Subjects, other.Subjects), Remarks: withNew(h.Remarks, other.Remarks),
		Findings: oneForEachCause(h.Findings, other.Findings), Notes: oneForEachCause(h.Notes, other.Notes),
		Stories: slices.Clone(h.Stories), Fields: slices.Clone(h.Fields), Runs: slices.Concat(h.Runs, other.Runs), Left: map[coverage.Family]int{},
	}
	for _, family := range coverage.Families {
		merged.Left[family] = h.Left[family] + other.Left[family]
	}
	for _, story := range other.Stories {
		if !slices.ContainsFunc(h.Stories, func(have coverage.Story) bool { return have.Name == story.Name }) { // every shard makes the plain runs
			merged.Stories = append(merged.Stories, story)
		}
	}
	for _, f := range other.Fields {
		if i := slices.IndexFunc(merged.Fields, func(have coverage.Field) bool { return have.Kind == f.Kind && have.Path == f.Path }); i < 0 {
			merged.Fields = append(merged.Fields, f)
		} else if slices.Index(coverage.Effects, f.Effect) > slices.Index(coverage.Effects, merged.Fields[i].Effect) {
			merged.Fields[i] = f
		}
	}
	return merged, nil
}

func withNew(have, more []string) []string {
	return slices.Concat(have, slices.DeleteFunc(slices.Clone(more), func(item string) bool { return slices.Contains(have, item) }))
}

// withPaths returns a copy with the paths of runs and files changed.
func (h *Hunt) withPaths(change func(string) string) *Hunt {
	if h == nil {
		return nil
	}
	c := *h
	c.Findings, c.Notes, c.Runs = append([]Finding{}, h.Findings...), append([]Finding{}, h.Notes...), append([]Result{}, h.Runs...)
	c.Stories, c.Fields = append([]coverage.Story{}, h.Stories...), append([]coverage.Field{}, h.Fields...)
	var paths []*string
	for _, findings := range [][]Finding{c.Findings, c.Notes} {
		for i := range findings {
			paths = append(paths, &findings[i].File, &findings[i].Run)
		}
	}
	for i := range c.Runs {
		paths = append(paths, &c.Runs[i].Dir)
	}
	for i := range c.Stories {
		paths = append(paths, &c.Stories[i].Run)
	}
	for i := range c.Fields {
		paths = append(paths, &c.Fields[i].Run)
	}
	for _, path := range paths {
		if *path != "" {
			*path = change(*path)
		}
	}
	return &c
}
