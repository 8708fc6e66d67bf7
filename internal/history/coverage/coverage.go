// Package coverage has what a search saves of itself, and a report reads.
package coverage

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Counts are of single faults, apart from Pairs. Found is Pruned + Tried + Left + Elsewhere.
type Counts struct {
	Found int `json:"found"`
	// Pruned faults cannot happen there, or would only repeat another.
	Pruned int `json:"pruned"`
	Tried  int `json:"tried"`
	// Unfired faults were tried, but what they waited for did not come.
	Unfired int `json:"unfired"`
	// Left faults were not tried, for lack of time.
	Left int `json:"left"`
	// Elsewhere is what other shards try.
	Elsewhere int `json:"elsewhere"`
	Pairs     int `json:"pairs"`
}

// A Cell places a single fault, by its name, in a grid of sites against sorts of fault.
type Cell struct {
	Point string `json:"point"`
	// Phase is the step that it follows.
	Phase string `json:"phase"`
	Site  string `json:"site"`
	Fault string `json:"fault"`
	// Why its trial did not pass. If that failed, Symptom is among those of the finding that it counts towards.
	Why     string `json:"why,omitempty"`
	Symptom string `json:"symptom,omitempty"`
}

// An Outcome is what came of a trial.
type Outcome string

// The outcomes. Undecided is inconclusive for another reason than Unfired, or an error.
const (
	Passed    Outcome = "passed"
	Suspect   Outcome = "suspect"
	Unfired   Outcome = "unfired"
	Undecided Outcome = "undecided"
	Left      Outcome = "left"
	// Noted is odd, but perhaps meant. Refused is a story whose objects the server did not take.
	Noted   Outcome = "noted"
	Refused Outcome = "refused"
)

// Decided reports whether the trial said anything of the controller.
func (o Outcome) Decided() bool { return o == Passed || o == Suspect || o == Noted }

// A Finding is a failure that a search wrote a scenario for.
type Finding struct {
	Name string `json:"name"`
	// File is its scenario. In report.json it is relative to that file.
	File   string `json:"file"`
	Faults string `json:"faults"`
	// It failed in Reproduced of Replays runs. With no replays it is only a suspect.
	Reproduced int `json:"reproduced"`
	Replays    int `json:"replays"`
	// Alike is how many other faults failed in the same way.
	Alike    int      `json:"alike"`
	Symptoms Symptoms `json:"symptoms,omitempty"`
	// OnKind is nil until it has been replayed there.
	OnKind *OnKind `json:"onKind,omitempty"`
	Account
}

// Confidence says how far the finding can be trusted.
func (f Finding) Confidence() string {
	if f.Replays == 0 {
		return "not confirmed before the search ended"
	}
	text := fmt.Sprintf("reproduced %d of %d", f.Reproduced, f.Replays)
	if f.OnKind != nil {
		text += "; " + f.OnKind.String()
	}
	return text
}

// Symptoms are the ways in which runs failed. The first is nearest to the cause.
type Symptoms []string

// With returns them, and those of some more that are new.
func (s Symptoms) With(more ...string) Symptoms { return lists.Add(slices.Clip(s), more...) }

// SameCause reports whether either's first symptom is among the other's.
func (s Symptoms) SameCause(other Symptoms) bool {
	return len(s) > 0 && len(other) > 0 && (slices.Contains(s, other[0]) || slices.Contains(other, s[0]))
}

// A Shard is one part of a search that is split between machines. The zero value is all of it.
type Shard struct{ Index, Count int }

// ParseShard reads I/N. I may count from 0 or from 1: shard N is shard 0.
func ParseShard(text string) (Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(i)
	count, countErr := strconv.Atoi(n)
	if indexErr != nil || countErr != nil || count < 1 || index < 0 || index > count {
		return Shard{}, fmt.Errorf("want I/N with I from 1 to N, such as 2/3, not %q", text)
	}
	return Shard{(index+count-1)%count + 1, count}, nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.Index, s.Count) }

// Has reports whether the trial of a given name is this shard's.
func (s Shard) Has(name string) bool {
	return s.Count == 0 || int(crc32.ChecksumIEEE([]byte(name))%uint32(s.Count)) == s.Index-1
}
