package advice

import (
	"strings"
	"testing"
)

func TestAPodThatFitsNoNodeIsOfferedOne(t *testing.T) {
	for refusal, want := range map[string]string{
		"1 node(s) didn't match pod anti-affinity rules":      "`cluster: {nodes: 3}`",
		"1 Insufficient example.com/gpu":                      "`cluster: {allocatable: {\"example.com/gpu\":\"1Pi\"}}`",
		"1 node(s) didn't match Pod's node affinity/selector": "`cluster: {labels: {\"disk\":\"ssd\"}}`",
		"pod has unbound immediate PersistentVolumeClaims":    `kind: StorageClass, metadata: {name: "gp3"}`,
		"1 node(s) were unschedulable":                        "were unschedulable",
	} {
		h := timeline{action,
			stored("apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, uid: data}, spec: {storageClassName: gp3}"),
			stored(`apiVersion: v1, kind: Pod, metadata: {name: p, uid: p}, spec: {nodeSelector: {disk: ssd}, volumes: [{persistentVolumeClaim: {claimName: data}}]}, ` +
				`status: {phase: Pending, conditions: [{type: PodScheduled, reason: Unschedulable, message: "0/1 nodes are available: ` + refusal + `."}]}`),
		}.history()
		if got := strings.Join(Unhealthy(h), "\n"); !strings.Contains(got, want) {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}
