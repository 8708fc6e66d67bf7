package coverage

import "slices"

// A Harm is what a bug does to its user.
type Harm string

// The harms.
const (
	DataLoss    Harm = "data loss"
	Outage      Harm = "outage"
	Stuck       Harm = "stuck"
	WrongStatus Harm = "wrong status"
	Leak        Harm = "leak"
	Cosmetic    Harm = "cosmetic"
)

// Compare puts the worse harm first, and one that is not known last.
func (h Harm) Compare(other Harm) int {
	order := []Harm{Cosmetic, Leak, WrongStatus, Stuck, Outage, DataLoss}
	return slices.Index(order, other) - slices.Index(order, h)
}
