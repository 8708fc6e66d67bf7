package cover

import (
	"reflect"
	"testing"
)

func TestFilesSayWhichLinesNeverRan(t *testing.T) {
	block := func(file, function string, line, end int) Block {
		return Block{File: file, Function: function, Line: line, EndLine: end, Statements: 2}
	}
	p := Profile{Reached: Of(2, 4, 7), Code: Code{
		block("m/main.go", "flags", 3, 9), block("m/main.go", "main", 11, 20),
		block("m/r.go", "*r.Reconcile", 10, 12), block("m/r.go", "*r.Reconcile", 30, 31), block("m/r.go", "*r.Reconcile", 20, 29),
		block("m/r.go", "*r.Reconcile", 12, 14), block("m/r.go", "*r.Reconcile", 15, 19), block("m/r.go", "whole", 40, 41),
	}}
	want := []File{
		{Name: "m/r.go", Share: Share{6, 12}, InReconciler: true, Gaps: []Gap{{"*r.Reconcile", Share{4, 10}, [][2]int{{12, 19}, {30, 31}}}}},
		{Name: "m/main.go", Share: Share{0, 4}, Gaps: []Gap{{"flags", Share{0, 2}, [][2]int{{3, 9}}}, {"main", Share{0, 2}, [][2]int{{11, 20}}}}},
	}
	if got := p.Files(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
