package coverage

import "strings"

// OnKind is what came of replaying a finding on a real node.
type OnKind struct {
	Result Sighting `json:"result"`
	Why    string   `json:"why,omitempty"`
}

// A Sighting says whether a finding showed.
type Sighting string

// The sightings.
const (
	Seen        Sighting = "seen"
	NotSeen     Sighting = "not seen"
	NotPossible Sighting = "not possible"
)

func (o OnKind) String() string {
	return strings.TrimSuffix(string(o.Result)+" on kind: "+o.Why, ": ")
}
