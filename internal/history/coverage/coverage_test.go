package coverage

import "testing"

func TestParseShard(t *testing.T) {
	for text, want := range map[string]Shard{"1/1": {1, 1}, "2/3": {2, 3}, "0/3": {3, 3}, "4/3": {}, "-1/3": {}, "0/0": {}, "2": {}, "a/b": {}} {
		if got, err := ParseShard(text); got != want || (err != nil) != (want == Shard{}) {
			t.Errorf("%s gives %v and %v, want %v", text, got, err, want)
		}
	}
}
