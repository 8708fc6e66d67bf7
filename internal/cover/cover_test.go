package cover

import (
	"encoding/json"
	"reflect"
	"testing"
)

var code = Code{
	{File: "m/ctl/a.go", Function: "*R.Reconcile", Line: 3, Statements: 2},
	{File: "m/ctl/a.go", Function: "*R.Reconcile", Line: 5, Statements: 2},
	{File: "m/ctl/b.go", Function: "*R.scale", Line: 7, Statements: 6},
	{File: "m/ctl/off.go", Function: "*Off.Reconcile", Line: 1, Statements: 30},
	{File: "m/main.go", Function: "main", Line: 1, Statements: 10},
}

func TestTheReconcilerIsTheTypeThatReconciled(t *testing.T) {
	want := Summary{Reconciler: Share{2, 10}, All: Share{12, 50}, Unreached: []Function{{"*R.scale", "m/ctl/b.go", 7, 6}}}
	if got := (Profile{code, Of(0, 4)}).Summary(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestProfilesMergeByBlockAndNotByIndex(t *testing.T) {
	var saved Profile
	text, err := json.Marshal(Profile{Code{code[2], code[0]}, Of(0)})
	if err == nil {
		err = json.Unmarshal(text, &saved)
	}
	if err != nil {
		t.Fatal(err)
	}
	if got := (Profile{code, Of(4)}).With(saved).Summary().All.Reached; got != 16 {
		t.Errorf("%d statements were reached, want 16", got)
	}
}
