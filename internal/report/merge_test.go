package report

import (
	"reflect"
	"slices"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// shard is the report of a search that tried 2 of 6 points.
func shard(name string, findings ...Finding) Report {
	return Report{Runs: 5, Seconds: 2, Explorations: []Exploration{{
		File: "s.yaml", Shards: []string{name}, Findings: findings, Masked: []string{"noise"},
		Coverage: coverage.Counts{Found: 7, Pruned: 1, Tried: 2, Unfired: 1, Elsewhere: 4, Pairs: 3},
		Points:   map[string]coverage.Outcome{name + "a": coverage.Passed, name + "b": coverage.Unfired},
	}}}
}

func TestMergeAddsUpShards(t *testing.T) {
	for _, test := range []struct {
		reports  []Report
		coverage coverage.Counts
		missing  []string
	}{
		{[]Report{shard("3/3"), shard("1/3")}, coverage.Counts{Found: 7, Pruned: 1, Tried: 4, Unfired: 2, Elsewhere: 2, Pairs: 6}, []string{"2/3"}},
		{[]Report{shard("3/3"), shard("1/3"), shard("2/3")}, coverage.Counts{Found: 7, Pruned: 1, Tried: 6, Unfired: 3, Pairs: 9}, nil},
	} {
		merged, err := Merge(test.reports)
		if err != nil || len(merged.Explorations) != 1 || merged.Runs != 5*len(test.reports) || merged.Seconds != 2 {
			t.Fatalf("got %+v and %v", merged, err)
		}
		if e := merged.Explorations[0]; e.Coverage != test.coverage || len(e.Points) != e.Coverage.Tried || len(e.Masked) != 1 || !slices.Equal(e.MissingShards(), test.missing) {
			t.Errorf("got %#v, want %+v and %q missing", e, test.coverage, test.missing)
		}
	}
}

func TestMergeKeepsOneOfEachFinding(t *testing.T) {
	unconfirmed, confirmed := Finding{Name: "c", Faults: "x", Alike: 1, Symptoms: coverage.Symptoms{"c"}},
		Finding{Name: "a", Symptoms: coverage.Symptoms{"a", "c"}, Faults: "y", Reproduced: 3, Replays: 3, Alike: 2}
	faultless := Finding{Name: "b", Reproduced: 3, Replays: 3}
	first := shard("1/2", unconfirmed, faultless)
	first.Explorations[0].Points = nil
	merged, err := Merge([]Report{first, shard("2/2", faultless, confirmed)})
	if err != nil {
		t.Fatal(err)
	}
	confirmed.Alike = 4
	if got, want := merged.Explorations[0].Findings, []Finding{confirmed, faultless}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMergeRefusesShardsThatOverlap(t *testing.T) {
	for _, other := range []string{"1/2", "2/3"} {
		_, err := Merge([]Report{shard("1/2"), shard(other)})
		if want := "s.yaml: shard " + other + " does not go with [1/2]"; err == nil || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
