package lists

import (
	"reflect"
	"strconv"
	"testing"
)

func TestOperationsLeaveTheirInputAlone(t *testing.T) {
	given := []int{3, 2, 1, 2}
	even := func(n int) bool { return n%2 == 0 }
	for name, c := range map[string]struct{ got, want any }{
		"Keep":             {Keep(given, even), []int{2, 2}},
		"Drop":             {Drop(given, even), []int{3, 1}},
		"Map":              {Map(given, strconv.Itoa), []string{"3", "2", "1", "2"}},
		"Map of none":      {Map([]int{}, strconv.Itoa), []string(nil)},
		"Count":            {Count(given, even), 2},
		"Add":              {Add(given, 1, 4, 4), []int{3, 2, 1, 2, 4}},
		"Distinct":         {Distinct(given), []int{1, 2, 3}},
		"Distinct of two":  {Distinct(given, []int{0, 3}), []int{0, 1, 2, 3}},
		"Distinct of none": {Distinct([]int{}), []int(nil)},
		"the input":        {given, []int{3, 2, 1, 2}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}
