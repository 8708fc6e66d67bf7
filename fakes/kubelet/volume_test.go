package kubelet

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestANamedVolumeMustFit(t *testing.T) {
	for change, want := range map[string]string{
		"{}": "",
		"{resources: {requests: {storage: 1024Mi}}}":   "",
		"{resources: {requests: {storage: 1025Mi}}}":   "requested PV is too small",
		"{storageClassName: slow}":                     "storageClassName does not match",
		"{volumeAttributesClassName: gold}":            "volumeAttributesClassName does not match",
		"{volumeMode: Block}":                          "incompatible volumeMode",
		"{accessModes: [ReadWriteOnce, ReadOnlyMany]}": "incompatible accessMode",
	} {
		var volume corev1.PersistentVolume
		var claim corev1.PersistentVolumeClaim
		decode := func(text string, into any) {
			if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
				t.Fatal(err)
			}
		}
		decode("{storageClassName: fast, accessModes: [ReadWriteOnce, ReadWriteMany], capacity: {storage: 1Gi}}", &volume.Spec)
		decode("{storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}", &claim.Spec)
		decode(change, &claim.Spec)
		if got := mismatch(&volume, &claim); got != want {
			t.Errorf("a claim with %s: got %q, want %q", change, got, want)
		}
	}
}
