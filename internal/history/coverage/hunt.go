package coverage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// An Account tells a finding, or a note, in words. None of it holds a secret.
type Account struct {
	// Title says the harm and its trigger, in at most 80 characters.
	Title string `json:"title,omitempty"`
	// Check names the check or the invariant.
	Check string `json:"check,omitempty"`
	// Harm is what it does to a user.
	Harm Harm `json:"harm,omitempty"`
	// Cause is what an entry under the config's `accept` must say to fit it.
	Cause string `json:"cause,omitempty"`
	// Did tells the steps, in a sentence each.
	Did []string `json:"did,omitempty"`
	// Expected is the rule, and Actual what happened.
	Expected    string       `json:"expected,omitempty"`
	Actual      string       `json:"actual,omitempty"`
	Differences []Difference `json:"differences,omitempty"`
	// Matters is what it does to a user, in a sentence or two.
	Matters string `json:"matters,omitempty"`
	// Sample is the file that it came from, by its path in the repository.
	Sample string `json:"sample,omitempty"`
	// Likely is nil unless there is good evidence of where the bug is.
	Likely *Blame `json:"likely,omitempty"`
	// Perhaps is set on a note. It is why the oddity may be meant.
	Perhaps string `json:"perhaps,omitempty"`
	// Origin says which release has it, in a hunt that has a base.
	Origin Origin `json:"origin,omitempty"`
	// Known is the link of the knownFailure that covers it. File is then the user's own.
	Known string `json:"known,omitempty"`
	// Run is the folder of a saved run that shows it.
	Run string `json:"run,omitempty"`
	// Seconds is how far into the search it was confirmed.
	Seconds float64 `json:"seconds,omitempty"`
}

// A Difference is one field of the two runs or states that were compared. With no Field, it is the whole object.
// A side is short JSON, or words in brackets.
type Difference struct {
	Object   string `json:"object"`
	Field    string `json:"field,omitempty"`
	Expected string `json:"expected"`
	Actual   string `json:"actual"`
}

// A Blame points to the lines of the controller's source that are likely at fault.
type Blame struct {
	Places []Place `json:"places"`
	// Evidence says why those, in a sentence.
	Evidence string `json:"evidence"`
}

// A Place is some lines of a file, which is named by its path in the repository.
type Place struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	EndLine int    `json:"endLine"`
	// Code quotes the first few of them. A single line comes after those that lead to it.
	Code string `json:"code,omitempty"`
}

func (p Place) String() string {
	if p.EndLine > p.Line {
		return fmt.Sprintf("%s:%d-%d", p.File, p.Line, p.EndLine)
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// A Family is a sort of story.
type Family string

// The families.
const (
	Inputs  Family = "inputs"
	Changes Family = "changes"
	World   Family = "world"
	Time    Family = "time"
	Faults  Family = "faults"
	// Upgrades are only in a hunt that has a base.
	Upgrades Family = "upgrades"
)

// Families are in the order in which they are shown.
var Families = []Family{Inputs, Changes, World, Time, Faults, Upgrades}

// FamiliesOf lists those of a hunt with a base, or of one without.
func FamiliesOf(hasBase bool) []Family {
	return lists.Keep(Families, func(f Family) bool { return hasBase || f != Upgrades })
}

// A Hunt is what a hunt covered.
type Hunt struct {
	Samples []Sample `json:"samples,omitempty"`
	Stories []Story  `json:"stories"`
	// Left counts the stories that were planned and not tried.
	Left     map[Family]int `json:"left,omitempty"`
	Fields   []Field        `json:"fields"`
	Accepted []Accepted     `json:"accepted,omitempty"`
	// Comparison is nil unless it had a base.
	Comparison *Comparison `json:"comparison,omitempty"`
}

// Judged counts the stories that said anything of the controller.
func (h Hunt) Judged() (n int) {
	for _, story := range h.Stories {
		if story.Outcome.Decided() {
			n++
		}
	}
	return n
}

// A Sample is one that a hunt was to start from, or a scenario.
type Sample struct {
	// Name is its file, and Named is set if it must be hunted: the user named that, or the base takes it.
	Name   string `json:"name"`
	Named  bool   `json:"named,omitempty"`
	Hunted bool   `json:"hunted"`
	// Why is what stood in the way, unless that was the time.
	Why string `json:"why,omitempty"`
}

func (s Sample) String() string { return s.Name + ": " + cmp.Or(s.Why, "there was no time for it") }

// Accepted is what the config says is by design, with how many trials showed it.
type Accepted struct {
	Cause  string `json:"cause"`
	Reason string `json:"reason"`
	Fits   int    `json:"fits"`
}

// A Story is one scenario that a hunt tried.
type Story struct {
	Name    string  `json:"name"`
	Family  Family  `json:"family"`
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	// Plain is set if it only takes a sample, or a scenario, as it is written.
	Plain bool `json:"plain,omitempty"`
	// Earlier is set if it was an earlier hunt that tried it, on the same build.
	Earlier bool `json:"earlier,omitempty"`
	// Why explains an outcome of refused, unfired or undecided.
	Why string `json:"why,omitempty"`
	// Run is the folder of its saved run. In a long hunt, not every story that passed has one.
	Run string `json:"run,omitempty"`
	// Changes are how an input's Run ended, as Actual, beside a run without that input. MoreChanges counts those left out.
	Changes     []Difference `json:"changes,omitempty"`
	MoreChanges int          `json:"moreChanges,omitempty"`
}

func (s Story) String() string {
	return fmt.Sprintf("%q: %s", s.Name, cmp.Or(s.Why, "its failure could be neither confirmed nor dismissed"))
}

// A Field is one of a subject's, and what came of setting it.
type Field struct {
	Kind   string `json:"kind"`
	Path   string `json:"path"`
	Effect Effect `json:"effect"`
	// Reaches has the kinds of object that its values changed.
	Reaches []string `json:"reaches,omitempty"`
	// Why is the server's refusal.
	Why string `json:"why,omitempty"`
	// Run is the folder of a saved run in which it was set.
	Run string `json:"run,omitempty"`
}

// Key is equal for accounts of the same field.
func (f Field) Key() string { return f.Kind + " " + f.Path }

// With joins two accounts of a field.
func (f Field) With(other Field) Field {
	if slices.Index(Effects, other.Effect) >= slices.Index(Effects, f.Effect) {
		f, other = other, f
	}
	f.Run, f.Reaches = cmp.Or(f.Run, other.Run), lists.Distinct(f.Reaches, other.Reaches)
	return f
}

// MergeFields returns one account of each field.
func MergeFields(have, more []Field) []Field { return lists.Joined(have, more, Field.Key, Field.With) }

// An Effect is what came of a field's values.
type Effect string

// The effects, from the one that says least.
const (
	// Untried fields were left for lack of time, or to another shard.
	Untried Effect = "untried"
	// AllRefused: the server took none of its values.
	AllRefused Effect = "refused"
	// Batched: it was tried only together with others, which between them changed something.
	Batched Effect = "batched"
	// NoEffect: no value changed what the controller made or said.
	NoEffect  Effect = "no-effect"
	HasEffect Effect = "effect"
)

// Effects are in the order above.
var Effects = []Effect{Untried, AllRefused, Batched, NoEffect, HasEffect}
