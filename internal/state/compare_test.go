package state

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

const readyKey = "Widget/w status.conditions[Ready]"

// nthState is the state of the nth run, with changes; a nil takes a key out.
func nthState(n int, changes Facts) *State {
	facts := Facts{
		"Widget/w": Exists, readyKey + ".status": "True", readyKey + ".reason": "Up", "Widget/w status.token": int64(n),
		"Job/j": Exists, "Job/j spec.size": int64(1), "Job/j times created": int64(2), "ControllerRevision/a": Exists,
		fmt.Sprintf("fakes.cloud instances.made-up-%d.plan", n): "small", "fakes.cloud quota.used": int64(1),
	}
	maps.Copy(facts, changes)
	maps.DeleteFunc(facts, func(_ string, value any) bool { return value == nil })
	return &State{Facts: func() Facts { return facts }}
}

func keysOf(differences []Difference) (keys []string) {
	for _, d := range differences {
		keys = append(keys, d.Key)
	}
	return keys
}

func TestCompare(t *testing.T) {
	const degraded = "Widget/w status.conditions[Degraded]"
	e := &Expected{
		// A stray object in one run allows no other.
		States: []*State{nthState(1, nil), nthState(2, Facts{"Job/stray": Exists}), nthState(3, nil)},
		Masks:  history.Ignored{"status.note", "Job.spec.note"}, Noise: Noise{Fields: []string{"Widget status.diary"}},
	}
	for name, test := range map[string]struct {
		changes Facts
		want    []string
	}{
		"noise and made-up ids":    {},
		"masked fields":            {changes: Facts{"Widget/w status.note": "a", "Job/j spec.note": "a"}},
		"a known diary":            {changes: Facts{"Widget/w status.diary[7]": "a"}},
		"fewer creates":            {changes: Facts{"Job/j times created": int64(1)}},
		"a cleared condition":      {changes: Facts{degraded + ".status": "False", degraded + ".reason": "Over"}},
		"one more revision":        {changes: Facts{"ControllerRevision/b": Exists}},
		"a renumbered revision":    {changes: Facts{"ControllerRevision/a": nil, "ControllerRevision/b": Exists}},
		"a lost revision":          {Facts{"ControllerRevision/a": nil}, []string{"ControllerRevision/a"}},
		"another kind's mask":      {Facts{"Widget/w spec.note": "a"}, []string{"Widget/w spec.note"}},
		"more creates":             {Facts{"Job/j times created": int64(3)}, []string{"Job/j times created"}},
		"a condition left on":      {Facts{degraded + ".status": "True"}, []string{degraded + ".status"}},
		"another reason":           {Facts{readyKey + ".reason": "Back"}, []string{readyKey + ".reason"}},
		"a noisy field is missing": {Facts{"Widget/w status.token": nil}, []string{"Widget/w status.token"}},
		"a missing object":         {Facts{"Job/j": nil, "Job/j spec.size": nil}, []string{"Job/j"}},
		"a fake's state":           {Facts{"fakes.cloud quota.used": int64(2)}, []string{"fakes.cloud quota.used"}},
		"a made-up id too many":    {Facts{"fakes.cloud instances.more.plan": "a"}, []string{"fakes.cloud instances.made-up-4.plan", "fakes.cloud instances.more.plan"}},
		"the most telling first": {
			Facts{"Job/k": Exists, "Job/k times created": int64(1), "Job/j spec.size": int64(2)}, []string{"Job/k", "Job/j spec.size", "Job/k times created"},
		},
	} {
		if got := keysOf(e.Compare(nthState(4, test.changes))); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	if noise := e.Unsteady(); !slices.Contains(noise, "Widget/w status.token") || slices.Contains(noise, "Job/j") {
		t.Errorf("the noise is %q", noise)
	}
}

// runOf has a Secret of each name and type.
func runOf(types map[string]string) *history.History {
	h := &history.History{Namespace: "run-1", Kinds: kinds.Catalog{{Name: "Secret"}}, Entries: entries{{Step: &history.Step{}}}}
	for _, name := range slices.Sorted(maps.Keys(types)) {
		h.Entries = append(h.Entries, child("namespace: run-1, name: "+name+", uid: uid-of-"+name, "type: "+types[name]))
	}
	return h
}

// Whatever the controller makes up, runs of it agree. What is then spoilt shows, and shows again from the `state` of a file.
func TestMadeUpNamesAndValuesHideNoDifference(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func() string { return fmt.Sprintf("x%07x", random.IntN(1<<28)) }
	for range 100 {
		shapes := []string{"a-%s-login", "b-%s", "%s-c-c", "d-e-%s-f"}
		random.Shuffle(len(shapes), reflect.Swapper(shapes))
		shapes = shapes[:1+random.IntN(len(shapes))]
		run := func() map[string]string {
			secrets := map[string]string{"password": word()}
			for i, shape := range shapes {
				secrets[fmt.Sprintf(shape, word())] = fmt.Sprint("type", i)
			}
			return secrets
		}
		e := Expect([]*history.History{runOf(run()), runOf(run())}, Noise{}, nil)
		if differences := e.Compare(Take(runOf(run()), e.Noise.Names...)); len(differences) > 0 {
			t.Fatalf("%v: a sound run has %v", shapes, differences)
		}
		spoilt := run()
		victim := slices.Sorted(maps.Keys(spoilt))[random.IntN(len(spoilt))]
		switch how := random.IntN(3); {
		case how == 0 || victim == "password":
			delete(spoilt, victim)
		case how == 1:
			spoilt[victim] = "other"
		default:
			spoilt[fmt.Sprintf(shapes[0], word())] = "type0"
		}
		end := Take(runOf(spoilt), e.Noise.Names...)
		wanted := e.Wanted(end, e.Compare(end))
		if len(Lacks(runOf(spoilt), wanted)) == 0 || len(Lacks(runOf(run()), wanted)) > 0 {
			t.Fatalf("%v: %v does not tell %v from a sound run", shapes, wanted, spoilt)
		}
	}
}

func TestAWantedStateNamesTheNamesakes(t *testing.T) {
	run := func(namespaces ...string) *history.History {
		h := &history.History{Namespace: "own", Kinds: kinds.Catalog{{Name: "Secret"}}}
		for _, namespace := range namespaces {
			h.Entries = append(h.Entries, by(history.User, "Secret", "name: copy, namespace: "+namespace+", uid: uid-"+namespace, ""))
		}
		return h
	}
	sound, lacking := run("own", "default"), Take(run("default"))
	e := Expect([]*history.History{sound, sound}, Noise{}, nil)
	wanted := e.Wanted(lacking, e.Compare(lacking))
	if got := lacking.Facts().differs(wanted); got != "Secret/copy is missing" || len(Lacks(sound, wanted)) > 0 {
		t.Errorf("%v gives %q", wanted, got)
	}
}

func TestTheLeavesOfOneFieldAreOneDifference(t *testing.T) {
	for key, want := range map[string]string{
		"Job/a": "", "Job.example.com/default/a times created": "times created", "Job/a status.state.running.startedAt": "status.state",
		"Job/a status.conditions[example.com/Ready].status":      "status.conditions[example.com/Ready]",
		"Job/a spec.template.spec.containers[main].env[A].value": "spec.template.spec.containers.env",
	} {
		if got := (Difference{Key: key}).Field(); got != want {
			t.Errorf("%s is in %q, want %q", key, got, want)
		}
	}
}

func TestUnhealthy(t *testing.T) {
	for status, want := range map[string]string{
		"ready: true": "", "ready: false": "status.ready is false", "stage: error": "status.stage is error", "logLevel: error": "",
		"conditions: [{type: WidgetReady, status: 'False'}]":                                                  "WidgetReady is False",
		"conditions: [{type: MetricsReady, status: 'False', reason: Disabled}]":                               "",
		"conditions: [{type: Installed, status: 'True'}]":                                                     "",
		"conditions: [{type: Progressing, status: 'False', reason: NoErrors}, {type: Ready, status: 'True'}]": "",
		"backupStatus: Pending, conditions: [{type: Ready, status: 'True'}]":                                  "",
		"phase: Failed, conditions: [{type: Ready, status: 'True'}]":                                          "status.phase is Failed",
		"applicationState: {state: SUBMISSION_FAILED}":                                                        "status.applicationState.state is SUBMISSION_FAILED",
		"backup: {state: Failed}":                                                                             "",
		"clusterStatus: Pending":                                                                              "status.clusterStatus is Pending",
		"conditions: [{type: Stalled, status: 'True'}]":                                                       "Stalled is True",
		"conditions: [{type: Synced, status: 'False', reason: ApplyFailed}]":                                  "Synced is False: ApplyFailed",
	} {
		if got, _ := Unhealthy(by(history.Controller, "Widget", "", "status: {"+status+"}").Revision.Object); got != want {
			t.Errorf("%s: got %q, want %q", status, got, want)
		}
	}
}

func TestAConditionComplainsOnlyWhenItHolds(t *testing.T) {
	for status, want := range map[string]bool{"False": false, "True": true} {
		widget := by(history.Controller, "Widget", "", "status: {conditions: [{type: Degraded, status: '"+status+"'}]}").Revision.Object
		if got := slices.ContainsFunc(Take(&history.History{Namespace: "run-1"}).StatusOf(widget), Statement.Complains); got != want {
			t.Errorf("Degraded=%s complains: %v", status, got)
		}
	}
}

func TestContrast(t *testing.T) {
	made := func(n int, changes Facts) *State {
		s := nthState(n, changes)
		s.Facts = func() (facts Facts) {
			facts = nthState(n, changes).Facts()
			maps.DeleteFunc(facts, func(key string, _ any) bool {
				return !Difference{Key: key}.InFake() || strings.Contains(key, "made-up")
			})
			return facts
		}
		return s
	}
	base := &Expected{States: []*State{made(1, Facts{"fakes.cloud token": "a"}), made(2, Facts{"fakes.cloud token": "b"})}}
	own := &Expected{States: []*State{made(3, Facts{
		"fakes.cloud token": "c", "fakes.cloud quota.used": int64(2), "fakes.cloud env[A].name": "A", "fakes.cloud env[A].value": "on", "fakes.cloud disks[b].size": int64(1),
	})}}
	want := []Difference{{"fakes.cloud disks[b]", Exists, nil}, {"fakes.cloud env[A]", "on", nil}, {"fakes.cloud quota.used", int64(2), int64(1)}}
	if got := own.Contrast(base); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
