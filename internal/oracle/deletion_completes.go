package oracle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

// deletionCompletes finds an object that should have gone.
func deletionCompletes(j *judge) *Violation {
	d := deletionsIn(j.h, j.final)
	for _, object := range d.objects {
		label, owners := j.final.Label(object), object.GetOwnerReferences()
		stuck := outcomef("%s is stuck terminating", object.GetKind())
		switch {
		case object.GetDeletionTimestamp() == nil:
			if len(owners) > 0 && !slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return !d.gone[o.UID] }) {
				cause := object.GetKind() + " outlives its owner"
				return &Violation{Message: fmt.Sprintf("%s outlives its owner %s/%s", label, owners[0].Kind, owners[0].Name), Cause: cause, Outcome: Outcome{cause}}
			}
		case d.blockedByFault(object) || d.onlyWaits(object):
		case j.h.Ending == history.Restless && j.h.End-d.began[object.GetUID()].At < (j.h.End-lastDisturbance(j.h))/2:
			// It has not had its time. What kept the run going is for `settles` to say.
		case slices.Equal(object.GetFinalizers(), []string{claimInUse}) && d.began[object.GetUID()].Revision.Author == history.Controller:
			return &Violation{
				Message: "the controller deleted " + label + ", which stays only until its pod goes", Cause: claimKind,
				Outcome: Outcome{claimKind + " is deleted while a pod uses it", "A volume in use is deleted"},
			}
		case len(object.GetFinalizers()) > 0:
			return &Violation{Message: label + " was deleted, but is still there, held by " + strings.Join(object.GetFinalizers(), ", "), Cause: object.GetKind(), Outcome: stuck}
		case history.Is(object, "Namespace") && emptyingFails(object) != "":
			return &Violation{Message: label + " was deleted, but Kubernetes cannot empty it: " + emptyingFails(object), Outcome: stuck}
		case history.Is(object, "Namespace") && j.h.Ending != "":
			j.doubtf("Kubernetes was still emptying %s at the deadline; an `advance` after the delete gives it time", label)
		default:
			return &Violation{Message: label + " was deleted, but is still there", Outcome: stuck}
		}
	}
	return nil
}

func emptyingFails(namespace *unstructured.Unstructured) (why string) {
	for _, c := range state.Conditions(namespace) {
		if c["type"] == string(corev1.NamespaceDeletionContentFailure) && c["status"] == "True" {
			why, _ = c["message"].(string)
		}
	}
	return why
}

// deletions is what a history says of who made and deleted each object.
type deletions struct {
	final   *history.State
	objects []*unstructured.Unstructured
	strikes []history.Entry
	maker   map[types.UID]history.Actor
	// began has the revision with which each deletion began.
	began map[types.UID]history.Entry
	gone  map[types.UID]bool
	node  map[types.UID]string
}

func deletionsIn(h *history.History, final *history.State) *deletions {
	d := &deletions{final, final.All(), permanentStrikes(h), map[types.UID]history.Actor{}, map[types.UID]history.Entry{}, map[types.UID]bool{}, map[types.UID]string{}}
	for _, e := range h.Entries {
		if r := e.Revision; r != nil {
			uid := r.Object.GetUID()
			d.maker[uid], d.gone[uid] = cmp.Or(d.maker[uid], r.Author), r.Deleted
			d.node[uid] = nodeOf(r.Object)
			if _, known := d.began[uid]; !known && r.Object.GetDeletionTimestamp() != nil {
				d.began[uid] = e
			}
		}
	}
	return d
}

func nodeOf(pod *unstructured.Unstructured) (name string) {
	if history.Is(pod, "Pod") {
		name, _, _ = unstructured.NestedString(pod.Object, "spec", "nodeName")
	}
	return name
}

// blockedByFault reports whether a permanent fault can be why the object stays.
func (d *deletions) blockedByFault(object *unstructured.Unstructured) bool {
	uid := object.GetUID()
	return slices.ContainsFunc(d.strikes, func(strike history.Entry) bool {
		if strike.Fault.Pod == "" {
			return strike.At >= d.began[uid].At // it stood in the controller's way
		}
		return slices.ContainsFunc(d.objects, func(pod *unstructured.Unstructured) bool {
			stuck := strike.Fault.Action == string(kubelet.StuckTerminating) && string(pod.GetUID()) == strike.Fault.Pod ||
				strike.Fault.Action == string(kubelet.NodeLoss) && nodeOf(pod) != "" && nodeOf(pod) == d.node[types.UID(strike.Fault.Pod)]
			// A controller may wait for a pod that it made without owning it.
			return stuck && (pod == object || d.final.Owns(uid, pod) ||
				len(object.GetFinalizers()) > 0 && d.maker[pod.GetUID()] != history.User)
		})
	})
}

// onlyWaits reports whether Kubernetes alone keeps the object, for the sake of another that
// the user keeps, or that is going too and is judged by itself.
func (d *deletions) onlyWaits(object *unstructured.Unstructured) bool {
	waitsFor := func(holds func(other *unstructured.Unstructured) bool) bool {
		return slices.ContainsFunc(d.objects, func(other *unstructured.Unstructured) bool {
			return other != object && holds(other) && (other.GetDeletionTimestamp() != nil ||
				d.maker[other.GetUID()] != history.Controller && d.began[object.GetUID()].Revision.Author != history.Controller)
		})
	}
	for _, finalizer := range object.GetFinalizers() {
		if holds := protections[finalizer]; holds == nil || !waitsFor(func(other *unstructured.Unstructured) bool { return holds(other, object) }) {
			return false
		}
	}
	if history.Is(object, "Namespace") {
		isIn := func(other *unstructured.Unstructured) bool { return other.GetNamespace() == object.GetName() }
		// Kubernetes waits out half of its pods' grace period before it looks at an emptied namespace again.
		emptied := !slices.ContainsFunc(d.objects, func(other *unstructured.Unstructured) bool {
			maker := d.maker[other.GetUID()]
			return isIn(other) && !history.Is(other, "Event") && (maker == history.User || maker == history.Controller)
		})
		return emptied || waitsFor(func(other *unstructured.Unstructured) bool { return isIn(other) && other.GetDeletionTimestamp() != nil })
	}
	return len(object.GetFinalizers()) > 0
}

const claimInUse = "kubernetes.io/pvc-protection"

// protections are Kubernetes' own finalizers, with what each waits for.
var protections = map[string]func(holder, held *unstructured.Unstructured) bool{
	metav1.FinalizerDeleteDependents: func(dependent, owner *unstructured.Unstructured) bool {
		return dependent.GetDeletionTimestamp() != nil &&
			slices.ContainsFunc(dependent.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == owner.GetUID() })
	},
	claimInUse: func(pod, claim *unstructured.Unstructured) bool {
		volumes, _, _ := unstructured.NestedSlice(pod.Object, "spec", "volumes")
		return history.Is(pod, "Pod") && pod.GetNamespace() == claim.GetNamespace() && slices.ContainsFunc(volumes, func(volume any) bool {
			name, _, _ := unstructured.NestedString(volume.(map[string]any), "persistentVolumeClaim", "claimName")
			return name == claim.GetName()
		})
	},
	"kubernetes.io/pv-protection": func(claim, volume *unstructured.Unstructured) bool {
		name, _, _ := unstructured.NestedString(claim.Object, "spec", "volumeName")
		return history.Is(claim, "PersistentVolumeClaim") && name == volume.GetName()
	},
}
