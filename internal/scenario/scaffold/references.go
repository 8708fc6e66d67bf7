package scaffold

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// referencesOf lists the samples that a subject names or selects, each after those that it refers to in turn.
// Where several of a kind have one name, the nearest counts.
func referencesOf(subject Object, all []Object) (references []Object) {
	all = lists.Keep(all, func(o Object) bool { return o.folder == subject.folder && o.GetKind() != "Namespace" })
	slices.SortStableFunc(all, func(a, b Object) int { return nearness(subject, b) - nearness(subject, a) })
	seen := []Object{subject}
	var visit func(from Object)
	visit = func(from Object) {
		m := mentions{words: sets.New[string]()}
		for key, value := range from.Object {
			if key != "apiVersion" && key != "kind" && key != "data" && key != "stringData" {
				m.collect(key, value)
			}
		}
		for _, o := range all {
			if m.cover(o) && !o.sameKind(subject.Unstructured) && !slices.ContainsFunc(seen, func(other Object) bool {
				return o.sameKind(other.Unstructured) && o.GetName() == other.GetName()
			}) {
				seen = append(seen, o)
				visit(o)
				references = append(references, o)
			}
		}
	}
	visit(subject)
	return references
}

// nearness is how many folders, and then the file, two samples share.
func nearness(a, b Object) (shared int) {
	x, y := strings.Split(filepath.ToSlash(a.Path), "/"), strings.Split(filepath.ToSlash(b.Path), "/")
	for shared < min(len(x), len(y)) && x[shared] == y[shared] {
		shared++
	}
	return shared
}

// mentions are what in an object may stand for another.
type mentions struct {
	words     sets.Set[string]
	selectors []labels.Set
}

// notNames are the keys under which a word that is also a sample's name is so by chance.
var notNames = []string{"metadata", "labels", "annotations", "status", "image", "namespace"}

func (m *mentions) collect(key string, value any) {
	if slices.Contains(notNames, key) {
		return
	}
	switch value := value.(type) {
	case string:
		m.words.Insert(value)
	case []any:
		for _, item := range value {
			if container, ok := item.(map[string]any); ok && (key == "containers" || key == "initContainers") {
				container = maps.Clone(container)
				delete(container, "name")
				item = container
			}
			m.collect(key, item)
		}
	case map[string]any:
		selector := labels.Set{}
		for field, inner := range value {
			if key == "matchLabels" {
				selector[field], _ = inner.(string)
			} else {
				m.collect(field, inner)
			}
		}
		if len(selector) > 0 {
			m.selectors = append(m.selectors, selector)
		}
	}
}

func (m *mentions) cover(o Object) bool {
	return m.words.Has(o.GetName()) || isCustom(o.Unstructured) && slices.ContainsFunc(m.selectors, func(selector labels.Set) bool {
		return selector.AsSelector().Matches(labels.Set(o.GetLabels()))
	})
}
