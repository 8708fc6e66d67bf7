package scaffold

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// referencesOf lists the samples that a subject names or selects, each after those that it refers to in turn.
// Where several of a kind have one name, the nearest counts. One from another folder of samples must be named under a key that says its kind.
func referencesOf(subject Object, all []Object) (references []Object) {
	all = lists.Keep(all, func(o Object) bool { return o.GetKind() != "Namespace" })
	slices.SortStableFunc(all, func(a, b Object) int { return nearness(subject, b) - nearness(subject, a) })
	seen := []Object{subject}
	var visit func(from Object)
	visit = func(from Object) {
		m := mentions{words: map[string]string{}}
		for key, value := range from.Object {
			if key != "apiVersion" && key != "kind" && key != "data" && key != "stringData" {
				m.collect("", key, value)
			}
		}
		for _, o := range all {
			if (m.namesByKind(o) || o.folder == subject.folder && m.cover(o)) && !o.sameKind(subject.Unstructured) && !slices.ContainsFunc(seen, func(other Object) bool {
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
	// words has, for each text, the keys that it stands under, in lower case.
	words     map[string]string
	selectors []labels.Set
}

// notNames are the keys under which a word that is also a sample's name is so by chance.
var notNames = []string{"metadata", "labels", "annotations", "status", "image", "namespace"}

func (m *mentions) collect(parent, key string, value any) {
	if slices.Contains(notNames, key) {
		return
	}
	switch value := value.(type) {
	case string:
		m.words[value] += strings.ToLower(parent + " " + key + " ")
	case []any:
		for _, item := range value {
			if container, ok := item.(map[string]any); ok && (key == "containers" || key == "initContainers") {
				container = maps.Clone(container)
				delete(container, "name")
				item = container
			}
			m.collect(parent, key, item)
		}
	case map[string]any:
		selector := labels.Set{}
		for field, inner := range value {
			if key == "matchLabels" {
				selector[field], _ = inner.(string)
			} else {
				m.collect(key, field, inner)
			}
		}
		if len(selector) > 0 {
			m.selectors = append(m.selectors, selector)
		}
	}
}

func (m *mentions) cover(o Object) bool {
	return m.words[o.GetName()] != "" || isCustom(o.Unstructured) && slices.ContainsFunc(m.selectors, func(selector labels.Set) bool {
		return selector.AsSelector().Matches(labels.Set(o.GetLabels()))
	})
}

func (m *mentions) namesByKind(o Object) bool {
	return strings.Contains(m.words[o.GetName()], strings.ToLower(o.GetKind()))
}
