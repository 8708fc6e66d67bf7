package cluster

import (
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
)

func TestLeaveKeepsACRDThatOthersUse(t *testing.T) {
	parse := func(text string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), &object.Object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	c := must(Start(t.Context(), must(assets.Ensure(t.Context(), "", os.Stderr)), nil, 1))
	defer c.Stop()
	// Join would also wait half a minute for the garbage collector.
	external := &External{config: c.Config, client: must(dynamic.NewForConfig(c.Config))}
	err := external.install(t.Context(), []*unstructured.Unstructured{parse(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: paints.test.invalid}
spec:
  group: test.invalid
  scope: Cluster
  names: {kind: Paint, plural: paints}
  versions: [{name: v1, storage: true, served: true, schema: {openAPIV3Schema: {type: object}}}]`)})
	if err != nil {
		t.Fatal(err)
	}
	paints := external.client.Resource(schema.GroupVersionResource{Group: "test.invalid", Version: "v1", Resource: "paints"})
	if _, err := paints.Create(t.Context(), parse("{apiVersion: test.invalid/v1, kind: Paint, metadata: {name: theirs}}"), metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	if err := external.Leave(); err == nil || !strings.Contains(err.Error(), "Paint/theirs would be deleted with it") {
		t.Errorf("leaving gave %v", err)
	}
	if _, err := paints.Get(t.Context(), "theirs", metav1.GetOptions{}); err != nil {
		t.Error(err)
	}
}
