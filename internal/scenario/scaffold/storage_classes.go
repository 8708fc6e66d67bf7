package scaffold

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// subject gives a sample all that it refers to. A StorageClass is the cluster's, so one that no file has is made up.
func (r *sampleReader) subject(o Object) Subject {
	references := referencesOf(o, r.all)
	var classes []Object
	for _, name := range classesNamedBy(append(slices.Clip(references), o)) {
		class := Object{Unstructured: storageClass(name), Path: o.Path, madeUp: true}
		isAmong := func(other Object) bool { return class.is(other.Unstructured) }
		if name != scenario.DefaultClass && !slices.ContainsFunc(r.installed, class.is) && !slices.ContainsFunc(references, isAmong) {
			classes = append(classes, class)
		}
	}
	return Subject{o, append(classes, references...)}
}

func classesNamedBy(objects []Object) (names []string) {
	m := mentions{words: map[string]string{}}
	for _, o := range objects {
		m.collect("", "spec", o.Object["spec"])
	}
	for _, word := range slices.Sorted(maps.Keys(m.words)) {
		if strings.Contains(m.words[word], "storageclass") && len(validation.IsDNS1123Subdomain(word)) == 0 {
			names = append(names, word)
		}
	}
	return names
}

// storageClass works as kind's own does, so that a found file runs there too.
func storageClass(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion":           "storage.k8s.io/v1",
		"kind":                 "StorageClass",
		"metadata":             map[string]any{"name": name},
		"provisioner":          "rancher.io/local-path",
		"volumeBindingMode":    "WaitForFirstConsumer",
		"allowVolumeExpansion": true,
	}}
}
