package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestAStuckRolloutExplainsWhatWaitsForIt(t *testing.T) {
	s := load(t, "")
	h := timeline{
		action, stored("apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: run, name: db, uid: uid-1}"),
		by(history.Kubernetes, stored("apiVersion: v1, kind: Pod, metadata: {namespace: run, name: db-0, uid: uid-2, ownerReferences: [{uid: uid-1, controller: true}]}")),
	}.history(s, history.Quiet)
	p := newPlot(h, s, Comparisons{})
	for key, explained := range map[string]bool{"Service/follower": true, "App/a status.ready": true, "StatefulSet/db spec.template.spec.containers[db].image": false} {
		if differences := []Difference{{Key: key}}; (p.stuckRollout(differences, differences) != "") != explained {
			t.Errorf("%s: want explained to be %v", key, explained)
		}
	}
}
