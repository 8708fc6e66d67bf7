package state

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/lru"

	"github.com/unsettle-k8s/unsettle/internal/hint"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Trouble says what keeps the state from being healthy, or is "".
func (s *State) Trouble() string {
	if refusal := s.Refusal(); refusal != nil {
		return refusal.What
	}
	for _, subject := range s.Subjects {
		if why, _ := Unhealthy(subject); why != "" {
			return fmt.Sprintf("for %s, %s", s.Label(subject), shorten(why))
		}
	}
	if _, trouble := s.FailingPod(); trouble != "" {
		return trouble
	}
	for _, pod := range s.Pods {
		if !podinfo.Ready(pod) && !podinfo.Ended(pod) {
			return fmt.Sprintf("Pod/%s is not ready", s.Name(pod.Name))
		}
	}
	return ""
}

// Unhealthy returns what is wrong with an object by its status, and whether that speaks of health at all.
func Unhealthy(o Object) (why string, says bool) {
	isReady := slices.ContainsFunc(Conditions(o), func(c map[string]any) bool {
		return hint.Readiness.MatchString(untyped.Text(c, "type")) && c["status"] == "True"
	})
	for _, c := range Conditions(o) {
		name, holds := untyped.Text(c, "type"), untyped.Text(c, "status") == "True"
		detail := cmp.Or(untyped.Text(c, "message"), untyped.Text(c, "reason"))
		said := joined(name+" is "+untyped.Text(c, "status"), detail)
		switch {
		case hint.Readiness.MatchString(strings.TrimPrefix(name, o.GetKind())):
			if !holds {
				return said, true
			}
			says = true
		case hint.BadIfTrue.MatchString(name):
			if holds {
				why = cmp.Or(why, said)
			}
		case !holds && !isReady && hint.Failure.MatchString(untyped.Text(c, "reason")+" "+detail):
			why = cmp.Or(why, said)
		}
	}
	status, _ := o.Object["status"].(map[string]any)
	whyByFields, fieldsSay := unhealthyIn(status, "status", isReady)
	why = cmp.Or(why, whyByFields)
	return why, says || fieldsSay || why != ""
}

// unhealthyIn is Unhealthy for the fields of a status, or of a block in it that is named like a phase.
func unhealthyIn(status map[string]any, path string, isReady bool) (why string, says bool) {
	for _, field := range slices.Sorted(maps.Keys(status)) {
		// Beside Ready=True, a field such as backupStatus speaks only of a part.
		sumsUp := hint.Phase.FindString(field) == field || !isReady && hint.Phase.MatchString(field)
		if block, isBlock := status[field].(map[string]any); isBlock && sumsUp {
			inner, _ := unhealthyIn(block, path+"."+field, isReady)
			why = cmp.Or(why, inner)
		}
		isPhase := sumsUp && untyped.Text(status, field) != ""
		isFlag := hint.Readiness.MatchString(field)
		if isPhase && hint.BadPhase.MatchString(untyped.Text(status, field)) || isFlag && status[field] == false {
			detail := cmp.Or(untyped.Text(status, field+"Message"), untyped.Text(status, "message"), untyped.Text(status, "reason"))
			why = cmp.Or(why, joined(fmt.Sprintf("%s.%s is %v", path, field, status[field]), detail))
		}
		says = says || isPhase || isFlag
	}
	return why, says
}

func joined(what, detail string) string { return strings.TrimSuffix(what+": "+detail, ": ") }

// Conditions lists those in an object's status.
func Conditions(o Object) (conditions []map[string]any) {
	list, _, _ := unstructured.NestedFieldNoCopy(o.Object, "status", "conditions")
	items, _ := list.([]any)
	for _, item := range items {
		if condition, ok := item.(map[string]any); ok {
			conditions = append(conditions, condition)
		}
	}
	return conditions
}

// A Refusal is a child, or a child's pod, that the server will not take.
type Refusal struct {
	// What reads as in "the server refuses to create services a (...)". Why is the server's own message.
	What, Why string
	// Request is nil for a pod that Kubernetes was to make.
	Request *history.Request
}

// Refusal returns one since the user's last change that the controller found no way round, or nil.
func (s *State) Refusal() *Refusal {
	var refused []*history.Request
	for _, e := range s.History.Entries {
		switch r := e.Request; {
		case r == nil || r.Answer == nil || !r.ToAPI() || !r.IsWrite() || r.Chatter() || r.Answer.Injected:
		case r.Actor == history.User && r.Verb != "create":
			refused = nil
		case r.Actor != history.Controller:
		case r.Answer.Code == http.StatusUnprocessableEntity || r.Answer.Code == http.StatusBadRequest || r.Answer.Cause == history.WebhookDenied:
			refused = append(refused, r)
		case r.Answer.Code < http.StatusMultipleChoices:
			refused = slices.DeleteFunc(refused, func(earlier *history.Request) bool { return replaces(r, earlier) })
		}
	}
	if len(refused) > 0 {
		r := refused[0]
		return &Refusal{fmt.Sprintf("the server refuses to %s (%s)", history.Shorten(r.String(), 80), shorten(r.Answer.Why())), r.Answer.Why(), r}
	}
	for _, event := range s.All("Event.") {
		_, why, invalid := strings.Cut(untyped.Text(event.Object, "message"), "is invalid: ")
		if invalid && untyped.Text(event.Object, "reason") == "FailedCreate" && len(s.Pods) == 0 {
			return &Refusal{What: "the server refuses the pods (" + shorten(why) + ")", Why: why}
		}
	}
	return nil
}

// replaces reports whether a write that succeeded does what an earlier one was to do.
func replaces(r, earlier *history.Request) bool {
	sameObject := earlier.Name == r.Name && earlier.Subresource == r.Subresource
	sameGenerated := r.Verb == "create" && earlier.Name == "" && earlier.GenerateName == r.GenerateName
	return earlier.GroupResource() == r.GroupResource() && (sameObject || sameGenerated)
}

// FailingPod says how the pods keep failing, and in which container if it is one.
func (s *State) FailingPod() (container, trouble string) {
	for _, pod := range s.Pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := status.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
				why := strings.Replace(waiting.Reason, "ErrImagePull", "ImagePullBackOff", 1) // it takes these in turn
				return status.Name, fmt.Sprintf("the container %s of Pod/%s is in %s", status.Name, s.Name(pod.Name), why)
			}
		}
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable }) {
			return "", fmt.Sprintf("Pod/%s is Unschedulable", s.Name(pod.Name))
		}
	}
	for _, job := range s.Children.OfKind("Job") {
		if slices.ContainsFunc(Conditions(job), func(c map[string]any) bool { return c["type"] == "Failed" && c["status"] == "True" }) {
			return "", s.Label(job) + " has failed"
		}
	}
	return "", ""
}

// AsPod reads an object that the server stored as a pod. The result is shared, and must not be changed.
func AsPod(o Object) *corev1.Pod {
	if pod, known := typedPods.Get(o); known {
		return pod.(*corev1.Pod)
	}
	pod := &corev1.Pod{}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, pod)
	typedPods.Add(o, pod)
	return pod
}

// typedPods saves reading a revision again for each of the many states that are taken of one run.
var typedPods = lru.New(256)

// IsFinished reports whether an object is a pod that has ended.
func IsFinished(o Object) bool {
	phase := corev1.PodPhase(untyped.Text(o.Object, "status", "phase"))
	return history.Is(o, "Pod") && (phase == corev1.PodSucceeded || phase == corev1.PodFailed)
}

// IsKept reports whether objects of a kind are kept or finished with, and not brought up to date.
func IsKept(kind string) bool {
	return slices.Contains([]string{"PersistentVolumeClaim", "PersistentVolume", "VolumeSnapshot", "Job", "ControllerRevision"}, kind)
}
