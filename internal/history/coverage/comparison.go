package coverage

// An Origin says which of two releases has a finding. It is "" where a hunt compares none.
type Origin string

// The origins.
const (
	New   Origin = "new"
	Old   Origin = "old"
	Fixed Origin = "fixed"
)

// InBase reports whether the base has it.
func (o Origin) InBase() bool { return o == Old || o == Fixed }

// A Comparison is how a controller differs from its base, beside its findings.
type Comparison struct {
	Base string `json:"base"`
	// Stories counts those whose ends were compared.
	Stories int      `json:"stories"`
	Changes []Change `json:"changes"`
	// Unconfirmed counts the fields that differed, but were not tried again for lack of time.
	Unconfirmed int `json:"unconfirmed,omitempty"`
	// Lines are the changed ones that hold code. They are nil if there is no code coverage, or no source of the base.
	Lines []Line `json:"lines"`
}

// A Change is one way in which the objects differ, in however many stories.
type Change struct {
	// Object is the label of an example. With no Field, the whole of it differs.
	Object string `json:"object"`
	Field  string `json:"field,omitempty"`
	// From and To are short JSON, or "" where there is none.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
	// Refused is set instead if the server no longer takes an object of the user's.
	Refused string `json:"refused,omitempty"`
	// When is the shortest story that shows it, or "" if a sample does as it is written.
	When string `json:"when,omitempty"`
	// Every is set if each object of that kind showed it, in each story.
	Every   bool `json:"every,omitempty"`
	Stories int  `json:"stories"`
}

// A Line is one of the controller's source.
type Line struct {
	File    string `json:"file"`
	Number  int    `json:"number"`
	Reached bool   `json:"reached"`
}
