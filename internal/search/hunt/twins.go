package hunt

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const otherNamespace = "${NAMESPACE}-other"

// twinStories create a second object like the subject, and delete it again.
func twinStories(from story) (stories []story) {
	if from.isReferred() || from.subject.GetName() == "" {
		return nil
	}
	add := func(sort, which string, twin func(story) scenario.Objects) {
		comes := func(s story) []scenario.Step { return then(s.create(s.input()), s.rest(), apply(twin(s)...)) }
		checks := []scenario.Check{scenario.NeighboursApart}
		// Two objects may ask for what only one can have, and the check decides whether the controller says so.
		disable := []scenario.BuiltIn{scenario.NoStuckWrite}
		stories = append(stories,
			from.as(coverage.World, sort, 0, func(s story) draft {
				return draft{did: s.after("%s is created", which), steps: then(comes(s), s.finish()...), checks: checks, disable: disable, endsElsewhere: true}
			}),
			from.as(coverage.World, sort+" goes", 1, func(s story) draft {
				objects := twin(s)
				steps := slices.Concat(then(comes(s), s.pause(), s.remove(objects[len(objects)-1])[0]), s.finish())
				return draft{did: s.after("%s is created and deleted", which), steps: steps, checks: checks, disable: disable, endsElsewhere: true}
			}))
	}
	add("a twin", "a second one", func(s story) scenario.Objects {
		return scenario.Objects{edited(s.twin(), edit{path: path{"metadata", "name"}, value: s.subject.GetName() + "-twin"})}
	})
	if live := from.live(from.subject); live.GetNamespace() != "" && from.asks(live, func(r *history.Request) bool { return r.Namespace == "" && r.Name == "" }) {
		add("a namesake", "one of the same name in another namespace", func(s story) scenario.Objects {
			objects := scenario.Objects{newObject("Namespace", otherNamespace, nil)}
			for _, o := range append(s.references(), s.twin()) {
				if kind, _ := s.history.Kinds.ForObject(o.Unstructured); kind.Namespaced && o.GetNamespace() == s.subject.GetNamespace() {
					objects = append(objects, edited(o, edit{path: path{"metadata", "namespace"}, value: otherNamespace}))
				}
			}
			return objects
		})
	}
	return stories
}

var (
	naming      = regexp.MustCompile(`(?i)(name|id|prefix|key|secret|configmap|target|namespace)$`)
	portOfANode = regexp.MustCompile(`(?i)(node|host)Port$`)
)

// twin is the story's input with values of its own wherever the spec says what a child, or something outside, is to be called.
func (s story) twin() scenario.Object {
	var taken []string
	for _, child := range s.plain.Children {
		if !strings.Contains(child.GetName(), s.subject.GetName()) || child.GetNamespace() != s.live(s.subject).GetNamespace() {
			taken = append(taken, child.GetName())
		}
	}
	for _, e := range s.history.Entries {
		if r := e.Request; r != nil && r.Fake != "" && r.IsWrite() {
			taken = append(taken, r.Name, r.Path)
			if body, ok := r.Object.(object); ok {
				taken = append(taken, history.Show(keyOf(body)))
			}
		}
	}
	twin, references := s.input(), s.references()
	var visit func(at path)
	visit = func(at path) {
		switch value := at.in(twin.Object).(type) {
		case object:
			for key := range value {
				visit(at.to(key))
			}
		case []any:
			for i := range value {
				visit(at.to(i))
			}
		case int64:
			if portOfANode.MatchString(at.key(0)) {
				at.set(twin.Object, value+1)
			}
		case string:
			isChild := slices.ContainsFunc(s.plain.Children, func(child *unstructured.Unstructured) bool { return child.GetName() == value })
			isTaken := isChild || slices.ContainsFunc(taken, func(name string) bool { return strings.Contains(name, value) }) ||
				slices.ContainsFunc(s.edits, func(e edit) bool { return e.path.overlaps(at) })
			if value != "" && isTaken && (isChild || naming.MatchString(at.key(0))) && !slices.ContainsFunc(references, func(o scenario.Object) bool { return o.GetName() == value }) {
				at.set(twin.Object, value+"-twin")
			}
		}
	}
	visit(path{"spec"})
	return twin
}
