package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

func TestOnlyAPortThatTheServerAllotsMayDiffer(t *testing.T) {
	s := load(t, "")
	input := by(history.User, stored("apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: id-1}, spec: {port: 30007}"))
	d := deviation{trace: newTrace(timeline{action, input}.history(s, history.Quiet), s, &Evidence{})}
	for name, c := range map[string]struct {
		key       string
		want      int64
		mayDiffer bool
	}{
		"an allotted node port":   {"Service/a spec.ports[0].nodePort", 30002, true},
		"one that the user chose": {"Service/a spec.ports[0].nodePort", 30007, false},
		"a host port":             {"Deployment/a spec.template.spec.containers[a].ports[0].hostPort", 30002, false},
	} {
		if got := d.dependsOnHistory(state.Difference{Key: c.key, Have: int64(30001), Want: c.want}); got != c.mayDiffer {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
