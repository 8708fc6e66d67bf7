package hunt

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// world is what others do around the sample.
func world(b *base) {
	from := story{base: b}
	if b.share(recreations(from)...); b.isReferred() {
		return // the stories of the object that names it cover the rest
	}
	b.share(slices.Concat(childStories(from, b.plain, b.plain.Children), referenceStories(from), serviceStories(from), twinStories(from), podStories(from), namespaceStories(from), foregroundStories(from))...)
}

// childStories delete each of some children, and edit it. The first of a kind is also deleted while its watch lags.
func childStories(from story, scene *oracle.Scene, children []*unstructured.Unstructured) (stories []story) {
	ofKind := map[string]int{}
	for _, child := range children {
		kind, label := child.GetKind(), scene.Label(child)
		ref, ok := from.refToChild(scene, child)
		if !ok || kind == "Job" || kind == "PersistentVolumeClaim" || kind == "Namespace" {
			continue
		}
		later := ofKind[kind] / 2
		ofKind[kind]++
		meddle := func(sort, did string, later int, steps ...scenario.Step) {
			stories = append(stories, from.as(coverage.World, sort, later, func(s story) draft {
				return draft{did: s.after("%s is %s", label, did), steps: then(then(s.create(s.input()), s.pause()), steps...), checks: []scenario.Check{scenario.RestoresChildren}, endsElsewhere: true}
			}))
		}
		deletion := scenario.Step{Delete: &scenario.Delete{Ref: ref}}
		meddle("a child is deleted", "deleted", later, deletion)
		if ofKind[kind] == 1 && from.watches(child) {
			meddle("a child is deleted, and the watch lags", "deleted while the controller's watch lags", 1, from.lag(child), deletion)
		}
		if patch := meddling(child); patch != nil {
			meddle("a child is edited", "edited", later+2, scenario.Step{Patch: &scenario.Patch{Ref: ref, Merge: patch}, MayBeRefused: true})
		}
	}
	return stories
}

// lag keeps the controller's cache of an object's kind behind its own writes, which makes a race between the two happen every time.
func (b *base) lag(o *unstructured.Unstructured) scenario.Step {
	return scenario.Step{Inject: &scenario.Fault{
		Name: "lag", Match: scenario.Match{Verb: scenario.Watch, Resource: b.resourceOf(o)},
		Do: scenario.Delay, By: scenario.Duration(time.Second), For: scenario.Duration(3 * time.Second),
	}}
}

// resourceOf names an object's resource as a match must.
func (b *base) resourceOf(o *unstructured.Unstructured) string {
	kind, _ := b.history.Kinds.ForObject(o)
	return b.history.Kinds.Qualified(kind.Resource, kind.Group)
}

// refToChild names a child as a step must in any run.
func (b *base) refToChild(scene *oracle.Scene, child *unstructured.Unstructured) (ref scenario.Ref, ok bool) {
	ref = b.refTo(scenario.Object{Unstructured: child})
	anyRun := strings.NewReplacer("<namespace>", "${NAMESPACE}")
	ref.Name, ref.Namespace = anyRun.Replace(scene.Name(ref.Name)), anyRun.Replace(scene.Name(ref.Namespace))
	if ref.Namespace == "${NAMESPACE}" {
		ref.Namespace = ""
	}
	if stem := ref.Name[:strings.LastIndex(ref.Name, "-")+1]; slices.Contains(b.varying, scene.Label(child)) {
		ref.Name = stem + "*"
	}
	return ref, !strings.Contains(ref.Name+ref.Namespace, "<")
}

// meddling returns an edit that somebody might make to a child, or nil.
func meddling(child *unstructured.Unstructured) object {
	if replicas, ok := (path{"spec", "replicas"}).in(child.Object).(int64); ok {
		return object{"spec": object{"replicas": replicas + 1}}
	}
	if data, _ := child.Object["data"].(object); len(data) > 0 && history.Is(child, "ConfigMap") {
		return object{"data": object{slices.Min(slices.Collect(maps.Keys(data))): "edited"}}
	}
	if selector, _ := (path{"spec", "selector"}).in(child.Object).(object); len(selector) > 0 && history.Is(child, "Service") {
		return object{"spec": object{"selector": object{slices.Min(slices.Collect(maps.Keys(selector))): "edited"}}}
	}
	return nil
}

// lateBy is long enough for a controller's quick retries to run out, and short enough that its back-off stays within its patience.
const lateBy = scenario.Duration(5 * time.Minute)

// referenceStories have each of the other objects come late, change, and go.
func referenceStories(from story) (stories []story) {
	checks := []scenario.Check{scenario.OrderFree}
	for _, reference := range from.others {
		live, label := from.live(reference), history.Label(reference.Unstructured)
		if live == nil || reference.GetKind() == "Namespace" || reference.GetKind() == "CustomResourceDefinition" || reference.GetKind() == from.subject.GetKind() {
			continue
		}
		later := 0
		if !scenario.Names(from.subject.Unstructured, reference.Unstructured) && !from.asks(live, func(r *history.Request) bool { return r.Name == "" || r.Name == live.GetName() }) {
			later = 4
		}
		add := func(sort string, rank int, write func(story) draft) {
			stories = append(stories, from.as(coverage.World, sort, later+rank, write))
		}
		// Until the reference is there, the server may refuse a child, or a pod may wait for it.
		late := func(s story, wait scenario.Step, did string) draft {
			s.without = append(slices.Clone(s.without), reference)
			steps := s.create(s.subject)
			steps[len(steps)-1-len(s.closing)].MayBeRefused = true
			return draft{did: "after " + label + did, steps: then(steps, wait, apply(reference)), checks: checks}
		}
		add("a reference comes late", 0, func(s story) draft { return late(s, s.pause(), " is created later than it") })
		if !from.realClock && from.ground.Source.Sample.Patience >= 2*lateBy {
			add("a reference comes much later", 2, func(s story) draft {
				return late(s, scenario.Step{Advance: lateBy}, " is created five minutes later than it")
			})
		}
		if change, ok := changeOfData(reference); ok {
			add("a reference changes", 1, func(s story) draft {
				return draft{did: "after " + label + " changes", steps: then(s.create(s.subject), s.pause(), s.change(reference, edited(reference, change))), checks: checks, endsElsewhere: true}
			})
		}
		if len(live.GetFinalizers()) == 0 {
			add("a reference goes and comes back", 1, func(s story) draft {
				return draft{did: "after " + label + " is deleted and comes back", steps: slices.Concat(then(s.create(s.subject), s.pause()), s.remove(reference), []scenario.Step{s.pause(), apply(reference)}), checks: checks}
			})
		}
		add("a reference goes first", 1, func(s story) draft {
			return draft{
				did: "after " + label + " is deleted, and then it is too", endsElsewhere: true, hindersDeletion: true,
				steps: then(s.create(s.subject), s.pause(), s.remove(reference)[0], s.pause(), s.remove(s.subject)[0]),
			}
		})
	}
	return stories
}

// asks reports whether the controller made a request for an object's kind in the plain run.
func (b *base) asks(o *unstructured.Unstructured, fits func(*history.Request) bool) bool {
	kind, _ := b.history.Kinds.ForObject(o)
	return slices.ContainsFunc(b.history.Entries, func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Actor == history.Controller && r.GroupResource() == kind.GroupResource() && fits(r)
	})
}
