package oracle

// A review looks again at the violations of a run, and makes notes of those that need not be the controller's fault.
type review struct{ *judge }

func (j review) all() {
	j.weighListed()
	j.weighGenerated()
	j.weighOnRealClock()
	j.weighObstacles()
}

// reweigh judges each violation again.
func (j review) reweigh(weigh func(Violation) Departure) {
	violations := j.Violations
	j.Violations = nil
	for _, v := range violations {
		j.depart(weigh(v))
	}
}
