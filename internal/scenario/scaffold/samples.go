package scaffold

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A sample is a file or folder of example objects.
type sample struct {
	// Path is relative to the project.
	Path    string
	Objects []*unstructured.Unstructured
	// Changed says how Objects differ from what is at Path, which the API server would refuse.
	Changed string
	// rank puts what others may refer to first: Kubernetes' own kinds, then cluster-scoped ones.
	rank int
}

// Inline returns the objects as a YAML list, indented to stand under a step's key.
func (s sample) Inline() (string, error) {
	text, err := yaml.Marshal(s.Objects)
	const indent = "\n      "
	return indent + strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", indent), err
}

// A deletion names an object in a delete step.
type deletion struct{ Kind, Name, Namespace string }

// Deletions has the samples' custom objects, last first.
func (l layout) Deletions() (deletions []deletion) {
	var objects []*unstructured.Unstructured
	for _, s := range l.Samples {
		objects = append(objects, s.Objects...)
	}
	builtIn, _ := kinds.Known(nil) // only CRDs can be wrong
	for _, object := range slices.Backward(objects) {
		if !isCustom(object) || object.GetName() == "" {
			continue
		}
		kind := object.GroupVersionKind().GroupKind()
		d := deletion{kind.Kind, object.GetName(), object.GetNamespace()}
		if _, taken := builtIn.Find(kind.Kind); taken || slices.ContainsFunc(ofKind(objects, kind.Kind), func(other *unstructured.Unstructured) bool {
			return other.GroupVersionKind().Group != kind.Group
		}) {
			d.Kind = kind.String()
		}
		if !slices.Contains(deletions, d) {
			deletions = append(deletions, d)
		}
	}
	return deletions
}

func isCustom(object *unstructured.Unstructured) bool {
	return !kinds.Scheme().Recognizes(object.GroupVersionKind())
}

func (w *writer) samplesIn(dir string, installed []*unstructured.Unstructured) (samples []sample) {
	var all []*unstructured.Unstructured
	for _, name := range w.samplePaths(dir) {
		objects, err := load.ReadObjects(w.path(name))
		if err != nil {
			w.todof("A sample is left out. %v", err)
			continue
		}
		// Each version of an API has a sample, and all have the same name.
		if slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool { return !hasSame(all, object) }) {
			samples, all = append(samples, sample{Path: name, Objects: objects}), append(all, objects...)
		}
	}
	namespaces := []string{"", metav1.NamespaceDefault, metav1.NamespaceSystem}
	for _, namespace := range ofKind(slices.Concat(installed, all), "Namespace") {
		namespaces = append(namespaces, namespace.GetName())
	}
	for i := range samples {
		w.prepare(&samples[i], installed, namespaces)
	}
	slices.SortStableFunc(samples, func(a, b sample) int { return a.rank - b.rank })
	return samples
}

func hasSame(objects []*unstructured.Unstructured, object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(ofKind(objects, object.GetKind()), func(other *unstructured.Unstructured) bool {
		return other.GroupVersionKind().Group == object.GroupVersionKind().Group &&
			other.GetNamespace() == object.GetNamespace() && other.GetName() == object.GetName()
	})
}

// samplePaths lists what the folder's kustomization does, or else its files.
func (w *writer) samplePaths(dir string) (paths []string) {
	var kustomization struct {
		Resources []string `json:"resources"`
	}
	if text, err := os.ReadFile(w.path(w.first(dir + "/kustomization.y*ml"))); err == nil && yaml.Unmarshal(text, &kustomization) == nil {
		for _, name := range kustomization.Resources {
			paths = append(paths, path.Join(dir, name))
		}
	}
	if len(paths) == 0 {
		paths, _ = fs.Glob(os.DirFS(w.dir), dir+"/*.y*ml") // a bad pattern finds nothing
	}
	return slices.DeleteFunc(paths, func(name string) bool { return strings.HasPrefix(path.Base(name), "kustomization.") })
}

// prepare mends what the API server would refuse, or else tells the user to.
func (w *writer) prepare(s *sample, installed []*unstructured.Unstructured, namespaces []string) {
	for _, object := range s.Objects {
		if !slices.Contains(namespaces, object.GetNamespace()) {
			s.Changed = "in the run's namespace, as nothing creates " + object.GetNamespace()
			object.SetNamespace("")
		}
		if !isCustom(object) {
			continue
		}
		if spec, written := object.Object["spec"]; written && spec == nil {
			s.Changed = "with an empty spec in place of its null one"
			object.Object["spec"] = map[string]any{}
		}
		crd := definitionOf(object, installed)
		if s.rank = max(s.rank, 1); crd.Spec.Scope != apiextensionsv1.ClusterScoped {
			s.rank = 2
		}
		spec, _ := object.Object["spec"].(map[string]any)
		if missing := missingFields(spec, crd, object.GroupVersionKind().Version); len(missing) > 0 {
			w.todof("Fill in the sample %s %s in the scenario or its file: the CRD requires %s.", object.GetKind(), object.GetName(), strings.Join(missing, ", "))
		}
	}
	if s.Changed != "" {
		w.todof("The scenario has a copy of %s, %s. Make later changes there.", w.path(s.Path), s.Changed)
	}
}

// definitionOf returns an empty CRD if none of the installed ones is the object's.
func definitionOf(object *unstructured.Unstructured, installed []*unstructured.Unstructured) apiextensionsv1.CustomResourceDefinition {
	for _, candidate := range ofKind(installed, kinds.CRD) {
		var crd apiextensionsv1.CustomResourceDefinition
		kind, _, _ := unstructured.NestedString(candidate.Object, "spec", "names", "kind")
		if kind == object.GetKind() && runtime.DefaultUnstructuredConverter.FromUnstructured(candidate.Object, &crd) == nil &&
			crd.Spec.Group == object.GroupVersionKind().Group {
			return crd
		}
	}
	return apiextensionsv1.CustomResourceDefinition{}
}

func missingFields(spec map[string]any, crd apiextensionsv1.CustomResourceDefinition, version string) (missing []string) {
	for _, v := range crd.Spec.Versions {
		if v.Name != version || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil || spec == nil {
			continue
		}
		schema := v.Schema.OpenAPIV3Schema.Properties["spec"]
		for _, name := range schema.Required {
			if spec[name] == nil && schema.Properties[name].Default == nil {
				missing = append(missing, "spec."+name)
			}
		}
	}
	return missing
}
