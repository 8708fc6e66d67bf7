package wait

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestRoundsAreOfOnePodAndNoFault(t *testing.T) {
	revisionOf := func(kind, name string, uid int, deleted bool) *history.Revision {
		o := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": kind}}
		o.SetName(name)
		o.SetUID(types.UID(fmt.Sprint(kind, uid)))
		return &history.Revision{Object: o, Deleted: deleted}
	}
	for name, c := range map[string]struct {
		pods, want int
		fault      bool
	}{"one pod": {1, 19, false}, "a rollout": {20, 1, false}, "a pod that is killed": {1, 0, true}} {
		churn := newChurn(time.Minute)
		if c.fault {
			churn.fault(0, &history.Fault{Name: "kill", State: history.Fired})
		}
		for i := range 20 {
			churn.revision(0, revisionOf("StatefulSet", "a", 0, false), history.Controller, false)
			for _, deleted := range []bool{false, true} {
				churn.revision(0, revisionOf("Pod", fmt.Sprint(i%c.pods), i, deleted), history.Kubernetes, !deleted)
			}
		}
		if churn.spell.rounds != c.want {
			t.Errorf("%s: %d rounds, want %d", name, churn.spell.rounds, c.want)
		}
	}
}
