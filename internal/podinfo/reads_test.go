package podinfo

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestReadAtStart(t *testing.T) {
	const volumes = `, volumes: [{name: all, configMap: {name: a}}, {name: some, projected: {sources: [secret: {name: s, items: [{key: k, path: p}, {key: l, path: q}]}]}}]`
	for spec, want := range map[string]string{
		`containers: [{envFrom: [configMapRef: {name: a}], env: [{name: V, valueFrom: {secretKeyRef: {name: s, key: k}}}]}]`: "[{ConfigMap a  envFrom} {Secret s k $V}]",
		`containers: [volumeMounts: [name: all]]`:                                                         "[]",
		`containers: [volumeMounts: [{name: all, subPath: f}, {name: some, subPath: q}]]`:                 "[{ConfigMap a f a subPath} {Secret s l a subPath}]",
		`initContainers: [{name: i, volumeMounts: [name: all]}]`:                                          "[{ConfigMap a  the init container i}]",
		`initContainers: [{name: i, volumeMounts: [name: all]}], containers: [volumeMounts: [name: all]]`: "[]",
		`initContainers: [{restartPolicy: Always, volumeMounts: [name: all]}]`:                            "[]",
	} {
		var pod corev1.Pod
		if err := yaml.UnmarshalStrict([]byte("{"+spec+volumes+"}"), &pod.Spec); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(ReadAtStart(&pod)); got != want {
			t.Errorf("%s: got %s", spec, got)
		}
	}
}
