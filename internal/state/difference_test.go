package state

import "testing"

func TestOnlyAnotherWayToWriteAQuantityIsSpelling(t *testing.T) {
	for _, c := range []struct {
		have, want any
		is         bool
	}{
		{"1024Mi", "1Gi", true},
		{"500m", "0.5", true},
		{int64(2), "2", true},
		{"1Gi", "2Gi", false},
		{"1.10", "1.1", false},
		{nil, "0", false},
	} {
		if got := (Difference{Key: "App/a spec.size", Have: c.have, Want: c.want}).IsSpelling(); got != c.is {
			t.Errorf("%v and %v: got %v", c.have, c.want, got)
		}
	}
}
