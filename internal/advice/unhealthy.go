package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Unhealthy has a note for each of the user's custom objects, and for the pods and workloads, that were in trouble
// whenever the scenario had waited, up to its first fault. It goes by what statuses commonly say.
func Unhealthy(h *history.History) []string { return watchHealth(h).notes() }

// NeverHealthy is Unhealthy for a run with custom objects, less those that may be well. None may if the controller is failing in a loop.
func NeverHealthy(h *history.History, failing bool) []string {
	w := watchHealth(h)
	if len(w.users) == 0 {
		return nil
	}
	maps.DeleteFunc(w.troubles, func(_ types.UID, t trouble) bool { return t.mayBeWell && !failing })
	return w.notes()
}

func watchHealth(h *history.History) *healthWatch {
	w := &healthWatch{users: map[types.UID]bool{}, well: map[types.UID]bool{}, warnings: map[types.UID]string{}, troubles: map[types.UID]trouble{}, read: map[schema.GroupResource]bool{}}
	var world *history.State
	waiting := false
	for e, now := range h.Replay() {
		if e.Fault != nil {
			return w
		}
		if world = now; e.Step != nil {
			if waiting {
				w.look(world)
			}
			waiting = !e.Step.Acts
		}
		w.see(e)
	}
	if world != nil && h.Ending != history.CutShort {
		w.look(world)
	}
	return w
}

// A trouble is what is wrong with an object, and what would mend it if that is known.
type trouble struct {
	label, why, mend string
	mayBeWell        bool
}

type healthWatch struct {
	// users has the custom objects that the user made, and well the objects that were once seen in no trouble.
	users, well map[types.UID]bool
	// warnings has the last Warning event about each object.
	warnings map[types.UID]string
	// acted is set once the controller has done anything since the user made a custom object.
	acted bool
	// read has the resources that the controller has asked for.
	read     map[schema.GroupResource]bool
	troubles map[types.UID]trouble
}

func (w *healthWatch) see(e history.Entry) {
	if r := e.Request; r != nil && len(w.users) > 0 && (r.IsWork() || r.Actor == history.Controller && r.IsForEvents() && r.IsWrite()) {
		w.acted = true
	}
	if r := e.Request; r != nil && r.Actor == history.Controller {
		w.read[r.GroupResource()] = true
	}
	if e.Revision == nil {
		return
	}
	switch object := e.Revision.Object; {
	case history.Is(object, "Event") && slices.Contains([]string{corev1.EventTypeWarning, "Error"}, untyped.Text(object, "type")): // kopf has the second
		w.warnings[types.UID(untyped.Text(object, "involvedObject", "uid"))] = untyped.Text(object, "reason") + ": " + untyped.Text(object, "message")
	case e.Revision.Author == history.User && !(kinds.Kind{Group: object.GroupVersionKind().Group}).BuiltIn():
		w.users[object.GetUID()] = true
	}
}

func (w *healthWatch) look(world *history.State) {
	for _, object := range world.All() {
		uid := object.GetUID()
		if w.well[uid] || object.GetDeletionTimestamp() != nil {
			continue
		}
		if why := w.whyUnhealthy(object); why == "" {
			w.well[uid] = true
			delete(w.troubles, uid)
		} else {
			w.troubles[uid] = trouble{world.Label(object), why, cmp.Or(mendAbsence(why, object, world), mendFit(why, object, world)), w.mayBeWell(object, world)}
		}
	}
}

func (w *healthWatch) whyUnhealthy(object *unstructured.Unstructured) string {
	status, _ := object.Object["status"].(map[string]any)
	warning := w.warnings[object.GetUID()]
	switch {
	case history.Is(object, "Pod"):
		return whyPodIsStuck(object, warning)
	case w.users[object.GetUID()] && !w.acted:
		return oracle.Ignored
	case w.users[object.GetUID()]:
		why, says := state.Unhealthy(object)
		if !says {
			return warning
		}
		if why != "" && warning != "" && !strings.Contains(why, ": ") {
			why += "; " + warning
		}
		return why
	case strings.HasPrefix(warning, "FailedCreate: ") && cmp.Or(status["replicas"], status["active"], status["succeeded"], status["currentNumberScheduled"], any(int64(0))) == int64(0):
		return warning
	}
	return ""
}

// mayBeWell reports whether the controller has seen an object of the user's whose status tells of no trouble.
// A Warning event may be long past, and some objects are only there to be read.
func (w *healthWatch) mayBeWell(object *unstructured.Unstructured, world *history.State) bool {
	why, _ := state.Unhealthy(object)
	kind, _ := world.Kinds.ForObject(object)
	return w.users[object.GetUID()] && why == "" && (w.acted || w.read[kind.GroupResource()])
}

// whyPodIsStuck is "" for a pod that is only slow.
func whyPodIsStuck(object *unstructured.Unstructured, warning string) string {
	var pod corev1.Pod
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod) != nil || pod.Status.Phase != corev1.PodPending {
		return ""
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable {
			return "it fits no node: " + c.Message
		}
	}
	for _, c := range podinfo.Statuses(&pod) {
		if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" {
			return waiting.Reason + ": " + waiting.Message
		}
	}
	return warning
}

// notes tells of objects with one trouble, such as a workload's pods, once.
func (w *healthWatch) notes() (notes []string) {
	const most = 4
	told := map[string]bool{}
	for _, t := range slices.SortedFunc(maps.Values(w.troubles), func(a, b trouble) int {
		return cmp.Or(cmp.Compare(min(len(b.mend), 1), min(len(a.mend), 1)), cmp.Compare(a.label, b.label))
	}) {
		if key := cmp.Or(t.mend, varying.ReplaceAllString(t.why, "")); !told[key] && len(notes) < most {
			note := fmt.Sprintf("%s did not become healthy: %s", t.label, strings.TrimSuffix(history.Shorten(t.why, 200), "."))
			told[key], notes = true, append(notes, strings.TrimSuffix(note+"; "+t.mend, "; "))
		}
	}
	return notes
}
