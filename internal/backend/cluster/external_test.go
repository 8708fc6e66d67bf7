package cluster

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
)

const paintCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: paints.test.invalid}
spec:
  group: test.invalid
  scope: Cluster
  names: {kind: Paint, plural: paints}
  versions:
    - name: v1
      storage: true
      served: true
      subresources: {}
      schema:
        openAPIV3Schema:
          type: object
          description: old words
          properties: {coats: {type: integer, minimum: 1, default: 2, nullable: false}}`

func TestAnExistingCluster(t *testing.T) {
	c := must(Start(t.Context(), must(assets.Ensure(t.Context(), "", os.Stderr)), nil, 1))
	defer c.Stop()
	// Join would also wait half a minute for the garbage collector.
	install := func(texts ...string) (*External, error) {
		var objects []*unstructured.Unstructured
		for _, text := range texts {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
				t.Fatal(err)
			}
			objects = append(objects, object)
		}
		external := &External{config: c.Config, client: must(dynamic.NewForConfig(c.Config))}
		return external, external.install(t.Context(), objects)
	}
	const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: painter}, rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]}"
	ours := must(install(paintCRD, role,
		"{apiVersion: v1, kind: Namespace, metadata: {name: shared}}",
		"{apiVersion: v1, kind: Namespace, metadata: {name: unused}}",
		"{apiVersion: v1, kind: Service, metadata: {name: ours, namespace: unused}, spec: {selector: {a: b}, ports: [{port: 80}]}}"))

	t.Run("only the same CRDs and roles stand in for the manifests", func(t *testing.T) {
		for manifest, want := range map[string]string{
			role: "",
			strings.Replace(paintCRD, "old words", "new words", 1):                          "",
			strings.Replace(paintCRD, "{coats:", "{description: {type: string}, coats:", 1): "description",
			strings.Replace(paintCRD, "subresources: {}", "subresources: {status: {}}", 1):  "subresources",
			strings.Replace(paintCRD, "name: v1", "name: v2", 1):                            "v2",
			strings.Replace(role, "[get]", "[get, list]", 1):                                "verbs",
		} {
			if _, err := install(manifest); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q, for %s", err, want, manifest)
			}
		}
	})

	t.Run("what others have begun to use stays", func(t *testing.T) {
		theirs := must(install("{apiVersion: test.invalid/v1, kind: Paint, metadata: {name: theirs}}",
			"{apiVersion: v1, kind: Secret, metadata: {name: theirs, namespace: shared}}"))
		const want = "CustomResourceDefinition/paints.test.invalid is left on the cluster: Paint/theirs would be deleted with it\n" +
			"Namespace/shared is left on the cluster: Secret/theirs would be deleted with it"
		if err := ours.Leave(); err == nil || err.Error() != want {
			t.Errorf("leaving gave %v", err)
		}
		for _, object := range theirs.Created {
			if _, err := theirs.clientFor(object).Get(t.Context(), "theirs", metav1.GetOptions{}); err != nil {
				t.Error(err)
			}
		}
	})
}
