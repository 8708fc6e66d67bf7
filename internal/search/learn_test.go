package search

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

func TestAStateInWhichAHuntedControllerWaitsIsNoBaseline(t *testing.T) {
	source := sourceOf(t, []string{apply("a"), settleStep})
	written := story.Of(source)
	disturbed := written.With(story.Move{
		Name: "time passes", Steps: []scenario.Step{{Advance: scenario.Duration(time.Second)}}, Waits: []scenario.Step{story.Settle},
	})
	for name, c := range map[string]struct {
		story story.Story
		phase string
		want  bool
	}{
		"a hunt's, and well":         {disturbed, "Succeeded", true},
		"a hunt's, and in trouble":   {disturbed, "Pending", false},
		"the user's, and in trouble": {written, "Pending", true},
	} {
		pod := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "status": map[string]any{"phase": c.phase}}}
		pod.SetName("p")
		pod.SetUID("uid-p")
		h := &history.History{Kinds: source.Sample.Kinds}
		h.Entries = []history.Entry{{Step: &history.Step{}}, {Revision: &history.Revision{Object: pod, Author: history.Controller}}}
		references := References{Trial: Trial{Story: c.story}}
		references.learnStates([]*history.History{h}, source.Sample)
		if got := len(references.Trial.Baselines) > 0; got != c.want {
			t.Errorf("%s: has a baseline: %v", name, got)
		}
	}
}
