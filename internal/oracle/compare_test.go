package oracle

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
)

const readyKey = "Widget/w status.conditions[Ready]"

// nthState is the state of the nth run, with changes; a nil takes a key out.
func nthState(n int, changes snapshot.Snapshot) snapshot.Snapshot {
	random := fmt.Sprint("Secret/made-up-", n)
	s := snapshot.Snapshot{
		"Widget/w": snapshot.Exists, readyKey + ".status": "True", readyKey + ".reason": "Up",
		"Widget/w status.token": int64(n), "Widget/w status.since": snapshot.SomeTime,
		"Job/j": snapshot.Exists, "Job/j spec.size": int64(1), "Job/j times created": int64(2),
		random: snapshot.Exists, random + " type": "tls", random + " times created": int64(1),
		fmt.Sprintf("fakes.cloud instances.made-up-%d.plan", n): "small", "fakes.cloud quota.used": int64(1),
	}
	maps.Copy(s, changes)
	maps.DeleteFunc(s, func(_ string, value any) bool { return value == nil })
	return s
}

func TestCompare(t *testing.T) {
	type changes = snapshot.Snapshot
	const degraded = "Widget/w status.conditions[Degraded]"
	e := &Baseline{
		// A stray object in one reference allows no other.
		references: []snapshot.Snapshot{nthState(1, nil), nthState(2, changes{"Job/stray": snapshot.Exists}), nthState(3, nil)},
		masks:      history.Ignored{"status.note", "Job.spec.note"},
	}
	for name, test := range map[string]struct {
		changes changes
		hurried bool
		want    []string
	}{
		"noise and made-up names":   {},
		"masked fields":             {changes: changes{"Widget/w status.note": "a", "Job/j spec.note": "a"}},
		"fewer creates":             {changes: changes{"Job/j times created": int64(1)}},
		"a cleared condition":       {changes: changes{degraded + ".status": "False", degraded + ".reason": "Over"}},
		"another road when hurried": {changes: changes{readyKey + ".reason": "Back", "Widget/w status.since": nil, "Job/j times created": int64(3)}, hurried: true},

		"a container that was stopped sooner": {changes: changes{"Widget/w status.state.terminated.exitCode": int64(137)}, hurried: true},

		"a container that ended otherwise": {changes: changes{"Widget/w status.state.terminated.exitCode": int64(1)}, want: []string{"Widget/w status.state.terminated.exitCode"}},
		"another kind's mask":              {changes: changes{"Widget/w spec.note": "a"}, want: []string{"Widget/w spec.note"}},
		"more creates":                     {changes: changes{"Job/j times created": int64(3)}, want: []string{"Job/j times created"}},
		"a condition left on":              {changes: changes{degraded + ".status": "True"}, want: []string{degraded + ".status"}},
		"another reason":                   {changes: changes{readyKey + ".reason": "Back"}, want: []string{readyKey + ".reason"}},
		"another end when hurried":         {changes: changes{readyKey + ".status": "False"}, hurried: true, want: []string{readyKey + ".status"}},
		"a noisy field is missing":         {changes: changes{"Widget/w status.token": nil}, want: []string{"Widget/w status.token"}},
		"a missing object":                 {changes: changes{"Job/j": nil, "Job/j spec.size": nil}, want: []string{"Job/j"}},
		"a fake's state":                   {changes: changes{"fakes.cloud quota.used": int64(2)}, want: []string{"fakes.cloud quota.used"}},
		"a made-up name too many":          {changes: changes{"Secret/more": snapshot.Exists}, want: []string{"Secret/made-up-4", "Secret/more"}},
		"a name with a UID":                {changes: changes{"Job/<uid of Widget/w>": snapshot.Exists}, want: []string{"Job/<uid of Widget/w>"}},
		"the most telling first": {
			changes: changes{"Job/k": snapshot.Exists, "Job/k times created": int64(1), "Job/j spec.size": int64(2)},
			want:    []string{"Job/k", "Job/j spec.size", "Job/k times created"},
		},
	} {
		var got []string
		for _, d := range e.compare(nthState(4, test.changes), test.hurried) {
			got = append(got, d.Key)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
	if noise := e.Noise(); !slices.Contains(noise, "Widget/w status.token") || slices.Contains(noise, "Job/j") {
		t.Errorf("the noise is %q", noise)
	}
}

func TestAStateFailsOnTheDifferenceThatItWasMadeFrom(t *testing.T) {
	run := func(namespaces ...string) *history.History {
		h := &history.History{Namespace: "own", Kinds: kinds.Catalog{{Name: "Secret"}}}
		for _, namespace := range namespaces {
			h.Entries = append(h.Entries, history.Entry{Revision: &history.Revision{Author: history.User, Object: &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "copy", "namespace": namespace, "uid": "uid-" + namespace},
			}}}})
		}
		return h
	}
	sound, lacking := run("own", "default"), run("default")
	b := NewBaseline([]*history.History{sound, sound}, nil)
	state := b.State(lacking, b.Compare(lacking, false))
	if got := snapshot.Take(lacking).Differs(state); got != "Secret/copy is missing" || snapshot.Take(sound).Differs(state) != "" {
		t.Errorf("%v gives %q", state, got)
	}
}

func TestAnExtraRevisionIsLegalButAMissingOneIsNot(t *testing.T) {
	run := func(kind string, names ...string) *history.History {
		h := &history.History{Namespace: "own", Kinds: kinds.Catalog{{Group: "apps", Name: kind}}}
		for _, name := range names {
			h.Entries = append(h.Entries, history.Entry{Revision: &history.Revision{Author: history.Controller, Object: &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "apps/v1", "kind": kind, "metadata": map[string]any{"name": name, "namespace": "own", "uid": name},
			}}}})
		}
		return h
	}
	for _, test := range []struct {
		kind  string
		names []string
		legal bool
	}{{"ControllerRevision", []string{"a", "b"}, true}, {"ControllerRevision", nil, false}, {"Deployment", []string{"a", "b"}, false}} {
		b := NewBaseline([]*history.History{run(test.kind, "a"), run(test.kind, "a")}, nil)
		if differences := b.Compare(run(test.kind, test.names...), false); (len(differences) == 0) != test.legal {
			t.Errorf("%s %v: %v", test.kind, test.names, differences)
		}
	}
}

func TestTheLeavesOfOneFieldAreOneDifference(t *testing.T) {
	for key, want := range map[string]string{
		"Job/a": "Job", "Job.example.com/default/a times created": "Job times created", "Job/a status.state.running.startedAt": "Job status.state",
		"Job/a status.conditions[example.com/Ready].status": "Job status.conditions[example.com/Ready]",
	} {
		if got := (Difference{Key: key}).Field(); got != want {
			t.Errorf("%s is in %q, want %q", key, got, want)
		}
	}
}
