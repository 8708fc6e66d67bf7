package record

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestNarrowed(t *testing.T) {
	pod := func(status string) *scenario.Assert {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: run}, status: "+status+"}"), object); err != nil {
			t.Fatal(err)
		}
		return &scenario.Assert{Resource: scenario.NewObjects(object)}
	}
	state := history.NewState("run", kinds.Catalog{{Version: "v1", Name: "Pod", Resource: "pods", Namespaced: true}})
	live := pod("{phase: Up, home: run, conditions: [{type: A, status: a}, {type: B, status: b}]}")
	state.Apply(history.Entry{Revision: &history.Revision{Object: (*live.Resource)[0].Unstructured}})

	got := narrowed(
		pod("{phase: Down, home: '${NAMESPACE}', conditions: [{type: A, status: x}, {type: B, status: b}]}"),
		pod("{phase: Down, home: run, conditions: [{type: A, status: x}, {type: B, status: b}]}"), state)
	if want := pod("{home: '${NAMESPACE}', conditions: [{type: B, status: b}]}"); got == nil {
		t.Error("nothing is left")
	} else if diff := cmp.Diff(want.Resource.Unstructured(), got.Resource.Unstructured()); diff != "" {
		t.Error(diff)
	}
	if got := narrowed(pod("{phase: Up}"), pod("{phase: Up}"), state); got != nil {
		t.Errorf("one that the state fits gives %v, and would be replayed for ever", got.Resource.Unstructured())
	}
	if bare := narrowed(pod("{phase: Down}"), pod("{phase: Down}"), state); saysNothing(bare, nil) || !saysNothing(bare, []scenario.Step{{Apply: live.Resource}}) {
		t.Error("that an object exists is worth saying unless a step has applied it")
	}
}
