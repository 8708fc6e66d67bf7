package oracle

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Symptoms lists how a run failed: first what the controller did wrong, then what it left undone, then the
// step that gave up on it. A run with no violation has those of its first oddity.
func (j Judgement) Symptoms() (symptoms coverage.Symptoms) {
	for _, v := range j.Failures() {
		symptoms = symptoms.With(v.symptoms()...)
	}
	return symptoms
}

// AllSymptoms adds each field that a check found wrong.
func (j Judgement) AllSymptoms() coverage.Symptoms {
	symptoms := j.Symptoms()
	for _, v := range j.Violations {
		symptoms = symptoms.With(v.Also...)
	}
	return symptoms
}

// Shows reports whether a run has a symptom, as a violation or as an oddity.
func (j Judgement) Shows(symptom string) bool {
	return slices.Contains(j.shown(), symptom)
}

// ShowsInAnyRelease is Shows for a symptom of another release, in which the lines of a crash may have moved.
func (j Judgement) ShowsInAnyRelease(symptom string) bool {
	return slices.Contains(lists.Map(j.shown(), WithoutLines), WithoutLines(symptom))
}

func (j Judgement) shown() coverage.Symptoms {
	symptoms := j.AllSymptoms()
	for _, d := range j.Oddities {
		symptoms = symptoms.With(d.symptoms()...)
	}
	return symptoms
}

var placeInSource = regexp.MustCompile(`\S*?([^/\s]+\.go):\d+`)

// WithoutLines leaves of each place in a cause only the name of its file, which an edit or another checkout does not change.
func WithoutLines(cause string) string { return placeInSource.ReplaceAllString(cause, "$1") }

// Failures lists the violations, the one that is nearest to the cause first, or else the first oddity.
func (j Judgement) Failures() []Violation {
	if len(j.Violations) == 0 && len(j.Oddities) > 0 {
		return []Violation{j.Oddity().Violation}
	}
	return slices.SortedStableFunc(slices.Values(j.Violations), func(a, b Violation) int { return cmp.Or(a.remoteness()-b.remoteness(), cmp.Compare(a.At, b.At)) })
}

// Oddity returns the first that the user has not listed, or else the first. There must be one.
func (j Judgement) Oddity() Departure {
	return j.Oddities[max(0, slices.IndexFunc(j.Oddities, func(d Departure) bool { return d.Listed == "" }))]
}

func (v Violation) remoteness() int {
	switch {
	case v.IsCrash():
		return 0
	case v.Invariant == Assertion || v.Invariant == State:
		return 3
	case v.At == 0:
		return 2
	}
	return 1
}

// IsCrash reports whether it is a crash or a data race, which is a bug however seldom it comes.
func (v Violation) IsCrash() bool {
	return v.Invariant == string(scenario.NoCrash) || v.Invariant == string(scenario.NoRace)
}

// NeverCame reports whether it is only a wait that ran out, which a timer might yet end.
func (v Violation) NeverCame() bool {
	if len(v.Differences) > 0 && v.Differences[0].IsExcess() {
		return false
	}
	loops := v.Invariant == string(scenario.Settles) || v.Invariant == string(scenario.NoStuckWrite)
	return v.At == 0 && !loops && !v.IsCrash() || v.Invariant == Assertion || v.Invariant == State
}

// restChecks are the checks that one bug breaks together, as each only makes the controller look again in another way.
var restChecks = []string{string(scenario.Deterministic), string(scenario.RestartChangesNothing), string(scenario.IdleChangesNothing)}

func (v Violation) symptoms() coverage.Symptoms {
	symptom := func(invariant string) string { return strings.TrimSuffix(invariant+": "+v.Cause, ": ") }
	symptoms := coverage.Symptoms{symptom(v.Invariant)}
	if slices.Contains(restChecks, v.Invariant) {
		for _, check := range restChecks {
			symptoms = symptoms.With(symptom(check))
		}
	}
	if v.Invariant != Assertion && v.Invariant != State {
		return symptoms // two bugs may spoil one child, and each is a finding
	}
	return symptoms.With(v.Also...)
}

var (
	// particulars are what differs between two messages of one failure: times, counts, ids and quoted values.
	particulars = regexp.MustCompile(`"[^"]*"|[\w.:-]*\d[\w.:-]*`)
	named       = regexp.MustCompile(`\b([A-Z]\w*)/[\w.-]+`)
)

// gist is the cause of a failure of which nothing is known but its message.
func gist(message string) string {
	line, _, _ := strings.Cut(message, "\n")
	return history.Shorten(particulars.ReplaceAllString(named.ReplaceAllString(line, "$1"), "#"), 120)
}
