package kinds

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// withCRD returns the catalog with the kind Service of example.com, in the given versions.
func withCRD(t *testing.T, apiVersion, versions string) (Catalog, error) {
	t.Helper()
	crd := &unstructured.Unstructured{}
	text := "apiVersion: apiextensions.k8s.io/" + apiVersion + "\nkind: CustomResourceDefinition\nmetadata: {name: services.example.com}\n" +
		"spec: {group: example.com, names: {kind: Service, plural: services}, versions: [" + versions + "]}"
	if err := yaml.Unmarshal([]byte(text), &crd.Object); err != nil {
		t.Fatal(err)
	}
	return Known([]*unstructured.Unstructured{crd})
}

func customKind(t *testing.T, properties string) Kind {
	t.Helper()
	catalog, err := withCRD(t, "v1", "{name: v1, served: true, schema: {openAPIV3Schema: {properties: {"+properties+"}}}}")
	if err != nil {
		t.Fatal(err)
	}
	kind, _ := catalog.Find("Service.example.com")
	return kind
}

func TestQualified(t *testing.T) {
	catalog := Catalog{{Name: "Job", Group: "a.example"}, {Name: "Job", Group: "batch"}, {Name: "Pod"}, {Name: "A", Group: "a.example"}, {Name: "B", Group: "a.example"}, {Name: "B", Group: "b.example"}}.sorted()
	var got []string
	for _, kind := range catalog {
		got = append(got, catalog.Qualified(kind.Name, kind.Group))
	}
	if want := []string{"Pod", "Job", "A", "B.a.example", "Job.a.example", "B.b.example"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFind(t *testing.T) {
	catalog, err := withCRD(t, "v1", "{name: v1beta1, served: true}, {name: v1, served: true}, {name: v2, served: false}")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"Pod":                     "pods v1",
		"statefulset":             "statefulsets.apps v1",
		"INGRESSES":               "ingresses.networking.k8s.io v1",
		"Endpoints":               "endpoints v1",
		"Event":                   "events v1",
		"HorizontalPodAutoscaler": "horizontalpodautoscalers.autoscaling v2",
		"Service":                 "services v1",
		"Service.":                "services v1",
		"services.example.com":    "services.example.com v1",
		"Deployment.":             "",
		"PodList":                 "",
		"":                        "",
	} {
		got := ""
		if kind, ok := catalog.Find(name); ok {
			got = kind.GroupResource().String() + " " + kind.Version
		}
		if got != want {
			t.Errorf("Find(%q) = %q, want %q", name, got, want)
		}
	}
}

func TestUnusableCRD(t *testing.T) {
	const want = "CRD services.example.com: it serves no version"
	if _, err := withCRD(t, "v1", "{name: v1, served: false}"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestOldCRDAllowsAnyField(t *testing.T) {
	catalog, err := withCRD(t, "v1beta1", "{name: v1, served: true}")
	if kind, ok := catalog.Find("services.example.com"); err != nil || !ok || kind.Schema != nil {
		t.Errorf("got %+v, %v", kind, err)
	}
}

func TestCRDSchema(t *testing.T) {
	kind := customKind(t, `metadata: {type: object}, spec: {properties: {
		free: {x-kubernetes-preserve-unknown-fields: true},
		open: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {properties: {known: {type: object}}}},
		grid: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: array, items: {type: object}}},
		byName: {additionalProperties: {properties: {a: {type: string}}}},
		items: {type: array, items: {properties: {a: {type: string}}}}}}`)
	for path, want := range map[string]bool{
		"kind": true, "metadata.labels.any": true, "metadata.lables": false, "status": false,
		"spec.free.any.depth": true, "spec.byName.any.a": true, "spec.byName.any.b": false,
		"spec.items.[].a": true, "spec.items.[].b": false, "spec.items.a": false,
		"spec.open.[].any.depth": true, "spec.open.[].known.any": false, "spec.open.any": false, "spec.grid.[].[].any": true,
	} {
		shape, got := kind.Schema, true
		for name := range strings.SplitSeq(path, ".") {
			if name == EachItem {
				shape = shape.Item()
			} else if got {
				shape, got = shape.Field(name)
			}
		}
		if got != want {
			t.Errorf("%s can exist: %v, want %v", path, got, want)
		}
	}
}

func TestConditionRules(t *testing.T) {
	const keyed = "conditions: {type: array, x-kubernetes-list-map-keys: [type]}"
	for _, tc := range []struct{ status, want string }{
		{"properties: {conditions: {type: array}}", "[]"},
		{"required: [conditions], properties: {conditions: {type: array}}", "[{[status] true false}]"},
		{"required: [conditions], properties: {conditions: {type: array, nullable: true}}", "[]"},
		{"required: [conditions], properties: {conditions: {type: array, default: []}}", "[]"},
		{"properties: {" + keyed + "}", "[{[status] false true}]"},
		{"properties: {parents: {type: array, items: {properties: {" + keyed + "}}}}", "[{[status parents []] false true}]"},
	} {
		if got := fmt.Sprint(customKind(t, "status: {"+tc.status+"}").Conditions); got != tc.want {
			t.Errorf("%s: got %s, want %s", tc.status, got, tc.want)
		}
	}
}

func TestSchemaFor(t *testing.T) {
	type Inner struct {
		B int `json:"b,omitempty"`
	}
	type outer struct {
		Inner
		A      *outer `json:"a"`
		Hidden string `json:"-"`
	}
	if got := SchemaFor[outer]().FieldNames(); !slices.Equal(got, []string{"a", "b"}) {
		t.Errorf("got fields %q, want a and b", got)
	}
}
