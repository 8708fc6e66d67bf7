package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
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
	Notes []Finding `json:"notes"`
	coverage.Hunt
	// Runs are the saved runs of the notes, stories and fields, which name them by their Dir.
	Runs []Result `json:"runs"`
	// Code sums up the Profile, which is saved in a file of its own. It is nil if there is none.
	Code    *cover.Summary `json:"code,omitempty"`
	Profile cover.Profile  `json:"-"`
	// Remarks say what was left out, and why.
	Remarks []string `json:"remarks,omitempty"`
}

// Headline introduces one of a hunt's findings.
func (f Finding) Headline() string {
	if f.Known != "" {
		return escape.Terminal(fmt.Sprintf("KNOWN %s\n  %s\n", f.Title, f.Known))
	}
	lines := []string{"FOUND " + f.Title, sentence(coverage.Finding(f).Confidence())}
	return escape.Terminal(strings.Join(append(lines, f.consequences()...), "\n  ") + "\n")
}

// consequences say why a finding matters and where its cause may be, as far as those are known.
func (f Finding) consequences() (lines []string) {
	if f.Matters != "" {
		lines = append(lines, "Why it matters: "+f.Matters)
	}
	if f.Likely != nil {
		lines = append(lines, f.likelyPlaces())
	}
	return lines
}

func (f Finding) likelyPlaces() string {
	return "Likely at fault: " + strings.Join(lists.Map(f.Likely.Places, coverage.Place.String), ", ")
}

// HowToAccept has the lines of config with which later hunts pass over a finding.
func (f Finding) HowToAccept() string {
	return escape.Terminal(fmt.Sprintf("  If this is by design, add to the config:\n    accept:\n      - {cause: %s, reason: WHY}\n", load.Quote(f.Cause)))
}

// Headline says what was found and how much was covered, as in "1 finding, after only 27 of 201 stories".
// Every summary of a hunt begins with it, so that a part is never taken for the whole.
func (h *Hunt) Headline() string { return h.tally() + ", after " + h.covered() }

// covered counts only the stories that said anything of the controller.
func (h *Hunt) covered() string {
	planned := len(h.Stories) - lists.Count(h.Stories, func(s coverage.Story) bool { return s.Outcome == coverage.Refused })
	for _, left := range h.Left {
		planned += left
	}
	text := stories(planned)
	if h.Judged() < planned {
		text = fmt.Sprintf("only %d of %s", h.Judged(), text)
	}
	if earlier := lists.Count(h.Stories, func(s coverage.Story) bool { return s.Earlier && s.Outcome.Decided() }); earlier > 0 {
		text += fmt.Sprintf(" (%d in earlier hunts)", earlier)
	}
	if len(h.MissingShards()) > 0 {
		text += " in shard " + strings.Join(h.Shards, ", ")
	}
	if hunted := lists.Count(h.Samples, func(s coverage.Sample) bool { return s.Hunted }); hunted < len(h.Samples) {
		text += fmt.Sprintf(", from %d of %s", hunted, Count(len(h.Samples), "sample"))
	}
	return text
}

// newFindings leaves out the known failures.
func (h *Hunt) newFindings() []Finding {
	return lists.Keep(h.Findings, func(f Finding) bool { return f.Known == "" })
}

// Doubts says why the shards of a hunt, judged together, prove too little. A hunt that is not split has said that itself.
func (h *Hunt) Doubts() []string {
	if h == nil || len(h.Shards) < 2 || len(h.newFindings()) > 0 {
		return nil
	}
	return oracle.HuntDoubts(h.Hunt, len(h.MissingShards()) == 0)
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
	return lists.Count(h.Stories, func(s coverage.Story) bool { return s.Family == family })
}

// tally reads as in "2 findings, 1 known, 3 notes".
func (h *Hunt) tally() string {
	known := lists.Count(h.Findings, func(f Finding) bool { return f.Known != "" })
	text := Count(len(h.Findings)-known, "finding")
	if known > 0 {
		text += fmt.Sprintf(", %d known", known)
	}
	if len(h.Notes) > 0 {
		text += ", " + Count(len(h.Notes), "note")
	}
	return text
}

// String sums the hunt up: its findings, its coverage and its first notes.
func (h *Hunt) String() string {
	text := "HUNTED " + h.Headline()
	for _, f := range h.Findings {
		text += fmt.Sprintf("\n  %s\n    %s%s: %s", f.Title, f.Check, strings.TrimSuffix(" ("+string(f.Harm)+")", " ()"), scenario.Display(f.File))
		if f.Likely != nil {
			text += "\n    " + f.likelyPlaces()
		}
		if f.OnKind != nil {
			text += "\n    " + sentence(f.OnKind.String())
		}
	}
	text += "\n  Objects: " + history.Shorten(cmp.Or(strings.Join(h.Subjects, ", "), "none"), 100)
	var families, effects []string
	left := 0
	for _, family := range coverage.FamiliesOf(h.Comparison != nil) {
		families, left = append(families, fmt.Sprint(h.Tried(family), " ", family)), left+h.Left[family]
	}
	text += "\n  Stories: " + strings.Join(families, ", ")
	if n := lists.Count(h.Stories, func(s coverage.Story) bool { return !s.Outcome.Decided() && s.Outcome != coverage.Refused }); n > 0 {
		text += fmt.Sprintf("; %d of them undecided", n)
	}
	if left > 0 {
		text += fmt.Sprintf("; %d left for lack of time", left)
	}
	for _, effect := range slices.Backward(coverage.Effects) {
		if n := lists.Count(h.Fields, func(f coverage.Field) bool { return f.Effect == effect }); n > 0 {
			effects = append(effects, fmt.Sprint(n, " ", effectWords[effect]))
		}
	}
	if len(effects) > 0 {
		text += "\n  Fields: " + strings.Join(effects, ", ")
	}
	for _, remark := range slices.Concat(h.codeLines(), h.remarks()) {
		text += "\n  " + remark
	}
	if h.Comparison != nil {
		return escape.Terminal(text + "\n" + h.comparisonText())
	}
	for _, note := range h.Notes[:min(len(h.Notes), shownNotes)] {
		text += "\n  Note: " + note.Title
	}
	if more := len(h.Notes) - shownNotes; more > 0 {
		text += fmt.Sprintf("\n  The report has %d more", more)
	}
	return escape.Terminal(text + "\n")
}

// remarks adds the samples that could not be hunted, and what came of the config's `accept`.
func (h *Hunt) remarks() []string {
	remarks := slices.Clone(h.Remarks)
	for _, sample := range h.Samples {
		if !sample.Hunted && sample.Why != "" && !slices.ContainsFunc(h.Remarks, func(remark string) bool { return strings.HasSuffix(remark, sample.Why) }) {
			remarks = append(remarks, "left out "+sample.String())
		}
	}
	for _, a := range h.Accepted {
		if a.Fits > 0 {
			remarks = append(remarks, fmt.Sprintf("Accepted, in %d of the stories: %s (%s)", a.Fits, a.Cause, a.Reason))
		} else {
			remarks = append(remarks, fmt.Sprintf("Nothing in this hunt fits the accepted cause %q; remove it from the config if that is fixed", a.Cause))
		}
	}
	return remarks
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
		Seed: h.Seed, Shards: slices.Concat(h.Shards, other.Shards),
		Subjects: lists.Add(slices.Clip(h.Subjects), other.Subjects...), Remarks: lists.Add(slices.Clip(h.Remarks), other.Remarks...),
		Findings: oneForEachCause(h.Findings, other.Findings), Notes: oneForEachCause(h.Notes, other.Notes),
		Runs: slices.Concat(h.Runs, other.Runs), Hunt: coverage.Hunt{Left: map[coverage.Family]int{}},
	}
	merged.Comparison = mergedComparison(h.Comparison, other.Comparison)
	for _, family := range coverage.FamiliesOf(merged.Comparison != nil) {
		merged.Left[family] = h.Left[family] + other.Left[family]
	}
	// Every shard makes the plain runs.
	merged.Stories = lists.Joined(h.Stories, other.Stories, func(s coverage.Story) string { return s.Name }, func(a, _ coverage.Story) coverage.Story { return a })
	merged.Samples = lists.Joined(h.Samples, other.Samples, func(s coverage.Sample) string { return s.Name }, func(a, b coverage.Sample) coverage.Sample {
		a.Hunted, a.Why = a.Hunted || b.Hunted, cmp.Or(a.Why, b.Why)
		return a
	})
	slices.SortStableFunc(merged.Findings, func(a, b Finding) int { return a.Harm.Compare(b.Harm) })
	merged.Fields = coverage.MergeFields(h.Fields, other.Fields)
	merged.SetProfile(h.Profile.With(other.Profile))
	merged.Accepted = lists.Joined(h.Accepted, other.Accepted, func(a coverage.Accepted) string { return a.Cause }, func(a, b coverage.Accepted) coverage.Accepted {
		a.Fits += b.Fits
		return a
	})
	return merged, nil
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
