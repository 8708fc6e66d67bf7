package load

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	savedMetadata = `metadata: {name: a, namespace: prod, uid: u, resourceVersion: "7", generation: 2, creationTimestamp: 2024-01-01T00:00:00Z,
      managedFields: [{manager: kubectl}], finalizers: [example.com/guard], ownerReferences: [{kind: X, name: x, uid: gone}],
      annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}", deployment.kubernetes.io/revision: "3"}}`
	pastedScenario = scenarioHead + "steps:\n  - apply: {apiVersion: v1, kind: Pod, " + savedMetadata + ", spec: {nodeName: n1, volumes: [{name: v}]}, status: {}}\n"
)

func asJSON(objects *scenario.Objects) string {
	text, _ := json.Marshal(objects.Unstructured())
	return string(text)
}

func TestPastedObjectsAreAsCleanOnes(t *testing.T) {
	for _, tc := range []struct{ kind, pasted, clean string }{
		{"kubeflow.org/v1 Notebook", "spec: {a: 1}, status: {readyReplicas: 1, later: 2}", "spec: {a: 1}"},
		{"v1 Service", "spec: {clusterIP: 10.96.0.7, clusterIPs: [10.96.0.7], ipFamilies: [IPv6], ports: [{port: 80, nodePort: 30001}]}", "spec: {ports: [{port: 80}]}"},
		{"v1 Service", "spec: {clusterIP: None}", "spec: {clusterIP: None}"},
		{
			"v1 Pod",
			"spec: {nodeName: n1, priority: 0, volumes: [{name: kube-api-access-x}], containers: [{name: c, volumeMounts: [{name: kube-api-access-x}, {name: v}]}]}",
			"spec: {containers: [{name: c, volumeMounts: [{name: v}]}]}",
		},
		{"v1 PersistentVolumeClaim", "spec: {volumeName: pvc-1, volumeMode: Block}", "spec: {volumeMode: Block}"},
		{"v1 PersistentVolume", "spec: {claimRef: {name: c, uid: gone}}", "spec: {claimRef: {name: c}}"},
		{
			"batch/v1 Job",
			"spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}}, template: {metadata: {labels: {batch.kubernetes.io/controller-uid: u, job-name: a, app: b}}}}",
			"spec: {template: {metadata: {labels: {app: b}}}}",
		},
		{"rbac.authorization.k8s.io/v1 RoleBinding", "subjects: [{name: a, namespace: prod}, {name: b, namespace: other}]", "subjects: [{name: a}, {name: b, namespace: other}]"},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			step := "  - apply: {apiVersion: " + strings.Replace(tc.kind, " ", ", kind: ", 1) + ", "
			s := loadBody(t, "steps:\n"+step+savedMetadata+", "+tc.pasted+"}\n"+step+"metadata: {name: a}, "+tc.clean+"}\n")
			equal(t, "object", asJSON(s.Steps[0].Apply), asJSON(s.Steps[1].Apply))
			equal(t, "notices", len(s.Notices), 0)
		})
	}
}

func TestWrittenObjectsStayAsTheyAre(t *testing.T) {
	s := loadBody(t, "steps: [{apply: {apiVersion: v1, kind: Pod, metadata: {name: a, namespace: default, creationTimestamp: null, finalizers: [a/b]}, spec: {nodeName: n1}, status: {}}}]")
	equal(t, "object", asJSON(s.Steps[0].Apply),
		`[{"apiVersion":"v1","kind":"Pod","metadata":{"finalizers":["a/b"],"name":"a","namespace":"default"},"spec":{"nodeName":"n1"},"status":{}}]`)
}

func TestPastedAssertionKeepsItsStatus(t *testing.T) {
	s := loadBody(t, "steps: [{assert: {resource: {kind: Pod, "+savedMetadata+", status: {phase: Running}}}}]")
	equal(t, "object", asJSON(s.Steps[0].Assert.Resource), `[{"kind":"Pod","metadata":{"name":"a"},"status":{"phase":"Running"}}]`)
}

func TestNamespaces(t *testing.T) {
	const prod = "{apiVersion: v1, kind: Namespace, metadata: {name: prod}}"
	for name, tc := range map[string]struct{ metadata, step, manifest, want, notice string }{
		"pasted":                {metadata: "prod, uid: u"},
		"pasted from default":   {metadata: "default, resourceVersion: '1'"},
		"pasted and applied":    {metadata: "prod, uid: u", step: "  - apply: " + prod, want: "prod"},
		"pasted and installed":  {metadata: "prod, uid: u", manifest: prod, want: "prod"},
		"written and applied":   {metadata: "prod", step: "  - apply: " + prod, want: "prod"},
		"written and built in":  {metadata: "kube-system", want: "kube-system"},
		"written as the run's":  {metadata: "${NAMESPACE}", want: "namespace"},
		"written and not known": {metadata: "prod", want: "prod", notice: `s.yaml:4: no step or manifest creates the namespace "prod"`},
	} {
		t.Run(name, func(t *testing.T) {
			s := tree{
				"crd.yaml": notebookCRD + "---\n" + tc.manifest,
				"s.yaml":   scenarioHead + "steps:\n  - apply: " + configMap("a, namespace: "+tc.metadata) + tc.step,
			}.load(t, Options{}, "s.yaml")[0].Sample
			equal(t, "namespace", (*s.Steps[0].Apply)[0].GetNamespace(), tc.want)
			notice, _, _ := strings.Cut(strings.Join(s.Notices, ""), ";")
			equal(t, "notice", notice, tc.notice)
		})
	}
}
