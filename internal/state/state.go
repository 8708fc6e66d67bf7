// Package state takes what belongs to the user's objects at one moment of a run, and compares it with other runs.
package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A State is one moment of a run, with the part that each object plays in it.
type State struct {
	Names
	// History ends at that moment.
	History *history.History
	// Inputs are the user's objects, and Subjects those that the controller has written to or made something for.
	Inputs, Subjects Objects
	// Children are what the controller has made since the first step, apart from what it keeps for itself.
	Children Objects
	// Pods are those that the user did not make, and that are not going.
	Pods []*corev1.Pod
	// Facts are worked out when they are first asked for.
	Facts func() Facts

	world *history.State
	maker map[types.UID]history.Actor
	// touched has the objects that the controller has written to.
	touched map[types.UID]bool
}

// An Object is one revision of a Kubernetes object.
type Object = *unstructured.Unstructured

// Objects are some of a State's.
type Objects []Object

// Where returns those that fit.
func (all Objects) Where(fits func(Object) bool) Objects {
	return slices.DeleteFunc(slices.Clone(all), func(o Object) bool { return !fits(o) })
}

// Any reports whether one fits.
func (all Objects) Any(fits func(Object) bool) bool { return slices.ContainsFunc(all, fits) }

// OfKind returns those of a kind.
func (all Objects) OfKind(kind string) Objects {
	return all.Where(func(o Object) bool { return o.GetKind() == kind })
}

// Take returns the state at the end of a history. madeUp are a Noise's Names.
func Take(h *history.History, madeUp ...string) *State {
	s := &State{History: h, world: h.Final(), maker: map[types.UID]history.Actor{}, touched: map[types.UID]bool{}}
	s.Names = namesIn(h, s.world, madeUp)
	s.Facts = sync.OnceValue(s.takeFacts)
	began := false
	for _, e := range h.Entries {
		r := e.Revision
		switch {
		case r == nil || r.Chatter():
			began = began || e.Step != nil
		case !began:
			s.maker[r.Object.GetUID()] = history.Setup
		default:
			uid := r.Object.GetUID()
			s.maker[uid] = cmp.Or(s.maker[uid], r.Author)
			s.touched[uid] = s.touched[uid] || r.Author == history.Controller
		}
	}
	all := Objects(s.world.All())
	s.Inputs = all.Where(func(o Object) bool { return s.Maker(o) == history.User })
	for _, o := range all {
		if o.GetDeletionTimestamp() != nil || s.Maker(o) == history.User || s.Maker(o) == history.Setup {
			continue
		}
		if s.Maker(o) == history.Controller && !s.KeepsForItself(o) {
			s.Children = append(s.Children, o)
		}
		if history.Is(o, "Pod") {
			s.Pods = append(s.Pods, AsPod(o))
		}
	}
	s.Subjects = s.Inputs.Where(func(o Object) bool {
		return s.Touched(o) && scenario.IsCustom(o) || s.Children.Any(func(child Object) bool { return s.Owns(o, child) })
	})
	if len(s.Subjects) == 0 {
		s.Subjects = s.Inputs.Where(func(o Object) bool { return s.Touched(o) || scenario.IsCustom(o) })
	}
	return s
}

// HasWork reports whether the controller has made anything that it would be expected to keep up, in the cluster or in a fake.
func (s *State) HasWork() bool {
	for r := range s.History.Requests(history.Controller) {
		if r.Fake != "" && r.Answer != nil && r.Answer.Changed {
			return true
		}
	}
	return s.Children.Any(func(child Object) bool { return !IsKept(child.GetKind()) })
}

// Maker says who made an object.
func (s *State) Maker(o Object) history.Actor { return s.maker[o.GetUID()] }

// Touched reports whether the controller has written to an object.
func (s *State) Touched(o Object) bool { return s.touched[o.GetUID()] }

// Owns reports whether one object owns another, directly or not.
func (s *State) Owns(owner, o Object) bool { return s.world.Owns(owner.GetUID(), o) }

// All lists the objects of a kind, whoever made them.
func (s *State) All(kind string) Objects {
	found, _ := s.world.Kinds.Find(kind)
	return s.world.List(found)
}

// KeepsForItself recognises certificates and the like: they are in a namespace apart, and have nothing to do with the user's objects.
func (s *State) KeepsForItself(o Object) bool {
	namespace := o.GetNamespace()
	return namespace != "" && namespace != s.History.Namespace && !s.Inputs.Any(func(input Object) bool {
		return input.GetNamespace() == namespace || s.Owns(input, o) || Mentions(TextOf(o), input.GetName())
	})
}

// Find returns an input or a child by its label, or nil.
func (s *State) Find(label string) Object {
	label, _, _ = strings.Cut(label, "#")
	return cmp.Or(slices.Concat(s.Inputs, s.Children).Where(func(o Object) bool { return s.Label(o) == label })...)
}

// Now returns the present revision of the very object, even if it is going, or nil.
func (s *State) Now(o Object) Object {
	kind, _ := s.world.Kinds.ForObject(o)
	if now := s.world.Find(kind, o.GetNamespace(), o.GetName()); now != nil && now.GetUID() == o.GetUID() {
		return now
	}
	return nil
}

// Owner returns the input that is or owns an object, or nil.
func (s *State) Owner(o Object) Object {
	if o == nil || s.Maker(o) == history.User {
		return o
	}
	return cmp.Or(s.Inputs.Where(func(input Object) bool { return s.Owns(input, o) })...)
}

// Ref names an object as a step must in any run. It reports false if that cannot be done.
func (s *State) Ref(o Object) (scenario.Ref, bool) {
	ref := scenario.RefTo(o, s.History.Kinds)
	ref.Name = anyLetters.ReplaceAllString(toVariable.Replace(s.Name(ref.Name)), "*")
	ref.Namespace = toVariable.Replace(s.Name(ref.Namespace))
	if ref.Namespace == "${NAMESPACE}" {
		ref.Namespace = ""
	}
	return ref, !strings.Contains(ref.Name+ref.Namespace, "<")
}

var (
	toVariable = strings.NewReplacer("<namespace>", "${NAMESPACE}")
	anyLetters = regexp.MustCompile(`\?+`)
)

// TextOf has every name and value that an object's maker gave it.
func TextOf(o Object) string {
	var all strings.Builder
	for _, leaf := range history.Diff(nil, o.Object) {
		if leaf.Path != "metadata.namespace" && !strings.HasPrefix(leaf.Path, "status") {
			fmt.Fprintln(&all, leaf.Path, leaf.To)
		}
	}
	return all.String()
}

// Mentions reports whether a name stands in a text, and not as part of a longer word.
func Mentions(text, name string) bool {
	return strings.Contains(text, name) && regexp.MustCompile(`(^|[^a-zA-Z0-9])`+regexp.QuoteMeta(name)+`($|[^a-zA-Z0-9])`).MatchString(text)
}

// accountVolume fits the name of the volume that the server adds to each pod.
var accountVolume = regexp.MustCompile(`kube-api-access-\w+`)

// Form is equal for pods that run the same thing in the same way, wherever they are.
func Form(pod *corev1.Pod) string {
	spec := pod.Spec
	spec.NodeName = ""
	text, _ := json.Marshal(spec) // it was decoded from JSON
	form := accountVolume.ReplaceAllString(string(text), "")
	if strings.Contains(form, `"metadata.annotations`) || strings.Contains(form, `"metadata.labels`) { // it reads them
		form += fmt.Sprint(pod.Labels, pod.Annotations)
	}
	return form
}

// ScalerOf returns the autoscaler that names a workload, or nil.
func (s *State) ScalerOf(workload Object) Object {
	return cmp.Or(slices.Concat(s.Children, s.Inputs).Where(func(o Object) bool {
		kind, name := untyped.Text(o.Object, "spec", "scaleTargetRef", "kind"), untyped.Text(o.Object, "spec", "scaleTargetRef", "name")
		return name == workload.GetName() && cmp.Or(kind, "Deployment") == workload.GetKind() && o.GetNamespace() == workload.GetNamespace()
	})...)
}

// ownPods has what the controller asked for in each pod that it made itself. Facts leave that out, as few controllers replace a pod for it.
func (s *State) ownPods() (pods []string) {
	for _, pod := range s.Children.OfKind("Pod") {
		text, _ := json.Marshal([]any{pod.GetLabels(), pod.GetAnnotations(), pod.Object["spec"]}) // it was decoded from JSON
		pods = append(pods, fmt.Sprint(s.Value(accountVolume.ReplaceAllString(string(text), ""))))
	}
	return slices.Sorted(slices.Values(pods))
}
