package scenario

import "testing"

func TestMarksPartWhereScenariosDo(t *testing.T) {
	settle := Step{Settle: &Settle{}}
	plain := Scenario{Steps: []Step{settle, {Advance: 1}, settle}}
	for name, c := range map[string]struct {
		change func(*Scenario)
		shared int
	}{
		"another check":     {func(s *Scenario) { s.Checks, s.Disable = []Check{FollowsSpec}, []BuiltIn{NoStuckWrite} }, 4},
		"another step":      {func(s *Scenario) { s.Steps = []Step{settle, {Advance: 2}, settle} }, 2},
		"another setting":   {func(s *Scenario) { s.Clock = Real }, 0},
		"a loop is allowed": {func(s *Scenario) { s.Disable = []BuiltIn{Settles} }, 0},
	} {
		other, shared := plain, 0
		c.change(&other)
		for i, mark := range other.Marks() {
			if mark == plain.Marks()[i] {
				shared++
			}
		}
		if shared != c.shared {
			t.Errorf("%s: %d marks are shared, want %d", name, shared, c.shared)
		}
	}
}
