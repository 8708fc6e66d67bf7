package oracle

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Scene is one moment of a run, with the part that each object plays in it.
type Scene struct {
	// Subjects are the user's objects that the controller has written to or made something for.
	Subjects []*unstructured.Unstructured
	// Children are what the controller has made since the first step, apart from what it keeps for itself.
	Children []*unstructured.Unstructured
	// Pods are those that the user did not make, and that are not going.
	Pods []*corev1.Pod

	h     *history.History
	state *history.State
	names snapshot.Names
	// own are the user's objects.
	own   []*unstructured.Unstructured
	maker map[types.UID]history.Actor
	// touched has the objects that the controller has written to.
	touched map[types.UID]bool
	facts   func() snapshot.Snapshot
}

// SceneOf returns the scene at the end of a history.
func SceneOf(h *history.History) *Scene {
	s := &Scene{h: h, state: h.Final(), names: snapshot.NamesIn(h), maker: map[types.UID]history.Actor{}, touched: map[types.UID]bool{}}
	s.facts = sync.OnceValue(s.takeFacts)
	began := false
	for _, e := range h.Entries {
		if r := e.Revision; r == nil || r.Chatter() {
			began = began || e.Step != nil
		} else if uid := r.Object.GetUID(); !began {
			s.maker[uid] = history.Setup
		} else {
			s.maker[uid], s.touched[uid] = cmp.Or(s.maker[uid], r.Author), s.touched[uid] || r.Author == history.Controller
		}
	}
	all := s.state.All()
	s.own = filter(all, func(o *unstructured.Unstructured) bool { return s.maker[o.GetUID()] == history.User })
	s.Children = filter(all, func(o *unstructured.Unstructured) bool {
		return s.maker[o.GetUID()] == history.Controller && o.GetDeletionTimestamp() == nil && !s.keepsForItself(o)
	})
	s.Subjects = filter(s.own, func(o *unstructured.Unstructured) bool {
		return s.touched[o.GetUID()] && scenario.IsCustom(o) || slices.ContainsFunc(s.Children, func(child *unstructured.Unstructured) bool { return s.state.Owns(o.GetUID(), child) })
	})
	if len(s.Subjects) == 0 {
		s.Subjects = filter(s.own, func(o *unstructured.Unstructured) bool { return s.touched[o.GetUID()] || scenario.IsCustom(o) })
	}
	for _, o := range all {
		if maker := s.maker[o.GetUID()]; history.Is(o, "Pod") && maker != history.User && maker != history.Setup && o.GetDeletionTimestamp() == nil {
			s.Pods = append(s.Pods, asPod(o))
		}
	}
	return s
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func asPod(object *unstructured.Unstructured) *corev1.Pod {
	pod := &corev1.Pod{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pod) // the server stored it as a pod
	return pod
}

// keepsForItself recognises certificates and the like: they are in a namespace apart, and have nothing to do with the user's objects.
func (s *Scene) keepsForItself(object *unstructured.Unstructured) bool {
	namespace := object.GetNamespace()
	return namespace != "" && namespace != s.h.Namespace && !slices.ContainsFunc(s.own, func(own *unstructured.Unstructured) bool {
		return own.GetNamespace() == namespace || s.state.Owns(own.GetUID(), object) || mentions(textOf(object), own.GetName())
	})
}

// Label names an object as it reads in every run.
func (s *Scene) Label(object *unstructured.Unstructured) string { return s.names.Label(object) }

// Name rewrites the parts of a name that differ from run to run.
func (s *Scene) Name(name string) string { return s.names.Name(name) }

// Own lists the user's objects.
func (s *Scene) Own() []*unstructured.Unstructured { return s.own }

// Obstacle quotes a status or an event that says what is wrong or what is being waited for, or is "".
func (s *Scene) Obstacle() string {
	return quote(s.said(0), func(st statement) bool { return st.complains() || !st.content && lackWords.MatchString(st.text) })
}

// find returns an object of the user's or a child by its label, or nil.
func (s *Scene) find(label string) *unstructured.Unstructured {
	label, _, _ = strings.Cut(label, "#")
	for _, object := range slices.Concat(s.own, s.Children) {
		if s.Label(object) == label {
			return object
		}
	}
	return nil
}

// Owner returns the object of the user's that is or owns another, or nil.
func (s *Scene) Owner(object *unstructured.Unstructured) *unstructured.Unstructured {
	for _, own := range s.own {
		if object != nil && own.GetUID() == object.GetUID() {
			return own
		}
	}
	for _, own := range s.own {
		if object != nil && s.state.Owns(own.GetUID(), object) {
			return own
		}
	}
	return nil
}

// podsOf lists the pods that an object owns, directly or not.
func (s *Scene) podsOf(owner *unstructured.Unstructured) []*corev1.Pod {
	kind, _ := s.state.Kinds.Find("Pod.")
	return filter(s.Pods, func(pod *corev1.Pod) bool {
		return s.state.Owns(owner.GetUID(), s.state.Find(kind, pod.Namespace, pod.Name))
	})
}

// Trouble says what keeps the scene from being healthy, or is "".
func (s *Scene) Trouble() string {
	if refused := s.refusal(); refused != nil {
		return describeRefusal(refused)
	}
	for _, subject := range s.Subjects {
		if complaint := complaintOf(subject); complaint != "" {
			return fmt.Sprintf("%s says %q", s.Label(subject), history.Shorten(complaint, 300))
		}
	}
	for _, pod := range s.Pods {
		if _, why := failureOf(pod); why != "" {
			return fmt.Sprintf("Pod/%s is in %s", s.names.Name(pod.Name), why)
		} else if !isReady(pod) && !isFinished(pod) {
			return fmt.Sprintf("Pod/%s is not ready", s.names.Name(pod.Name))
		}
	}
	if event := s.podsRefused(); event != nil {
		return "a pod was refused: " + text(event, "message")
	}
	return ""
}

// Unready quotes a subject whose status says that it is not ready, even if nothing has failed. It is "" if none does.
func (s *Scene) Unready() string {
	for _, subject := range s.Subjects {
		status, _ := subject.Object["status"].(map[string]any)
		why, _ := whatStatusSays(status)
		if what, _, _ := strings.Cut(why, " "); readyType.MatchString(what) || summaryField.MatchString(strings.TrimPrefix(what, "status.")) {
			return fmt.Sprintf("for %s, %s", s.Label(subject), history.Shorten(why, 300))
		}
	}
	return ""
}

// refusal returns a write since the user's last that the server found wrong, and that the controller found no way round.
func (s *Scene) refusal() *history.Request {
	var refused []*history.Request
	for _, e := range s.h.Entries {
		switch r := e.Request; {
		case r == nil || r.Answer == nil || !r.ToAPI() || !r.IsWrite() || r.Chatter() || r.Answer.Injected:
		case r.Actor == history.User && r.Verb != "create":
			refused = nil
		case r.Actor != history.Controller:
		case r.Answer.Code == http.StatusUnprocessableEntity || r.Answer.Code == http.StatusBadRequest:
			refused = append(refused, r)
		case r.Answer.Code < http.StatusMultipleChoices:
			refused = slices.DeleteFunc(refused, func(earlier *history.Request) bool {
				return earlier.GroupResource() == r.GroupResource() && (earlier.Name == r.Name && earlier.Subresource == r.Subresource || r.Verb == "create" && earlier.GenerateName == r.GenerateName && earlier.Name == "")
			})
		}
	}
	if len(refused) > 0 {
		return refused[0]
	}
	for _, streak := range streaks(s.h, func(e history.Entry) (counts, fails bool) {
		return e.Request.ToAPI() && e.Request.IsWrite() && !e.Request.Chatter(), e.Request.Refused() && e.Request.Answer.Cause != history.Quota
	}) {
		if last := streak[len(streak)-1]; last.Answer.At >= lastWriteByUser(s.h) && stillTrying(streak, s.h.End) {
			return last
		}
	}
	return nil
}

func describeRefusal(r *history.Request) string {
	return fmt.Sprintf("the server refuses to %s (%s)", history.Shorten(r.String(), 80), history.Shorten(longWord.ReplaceAllString(r.Answer.Why(), "$1..."), 240))
}

var longWord = regexp.MustCompile(`([\w.-]{24})[\w.-]{24,}`)

// podsRefused returns the event in which Kubernetes says that it cannot make the pods of a child that has none.
func (s *Scene) podsRefused() *unstructured.Unstructured {
	kind, _ := s.state.Kinds.Find("Event.")
	for _, event := range s.state.List(kind) {
		about, _ := s.state.Kinds.Find(text(event, "involvedObject", "kind"))
		object := s.state.Find(about, event.GetNamespace(), text(event, "involvedObject", "name"))
		if text(event, "reason") != "FailedCreate" || !strings.Contains(text(event, "message"), "is invalid") || object == nil || s.maker[object.GetUID()] == history.User {
			continue
		}
		if replicas, has, _ := unstructured.NestedInt64(object.Object, "spec", "replicas"); (!has || replicas > 0) && len(s.podsOf(object)) == 0 {
			return event
		}
	}
	return nil
}

func text(object *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(object.Object, path...)
	return value
}

// textOf has every name and value that an object's maker gave it.
func textOf(object *unstructured.Unstructured) string {
	var all strings.Builder
	for _, leaf := range history.Diff(nil, object.Object) {
		if leaf.Path != "metadata.namespace" && !strings.HasPrefix(leaf.Path, "status") {
			fmt.Fprintln(&all, leaf.Path, leaf.To)
		}
	}
	return all.String()
}

// mentions reports whether a name stands in a text, and not as part of a longer word.
func mentions(text, name string) bool {
	return strings.Contains(text, name) && regexp.MustCompile(`(^|[^a-zA-Z0-9])`+regexp.QuoteMeta(name)+`($|[^a-zA-Z0-9])`).MatchString(text)
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

func isFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// failureOf says why a pod keeps failing, and in which container if it is one.
func failureOf(pod *corev1.Pod) (container, why string) {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
			return status.Name, strings.Replace(waiting.Reason, "ErrImagePull", "ImagePullBackOff", 1) // it takes these in turn
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return "", c.Reason
		}
	}
	return "", ""
}

func lastWriteByUser(h *history.History) (at time.Duration) {
	for _, e := range h.Entries {
		if r := e.Request; r != nil && r.Actor == history.User && r.IsWrite() {
			at = e.At
		}
	}
	return at
}
