package proxy

import (
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// answerOf reads a reply. A write changed something if it returned a version above before.
func answerOf(r *history.Request, reply *fault.Reply, before uint64) history.Answer {
	if reply == nil {
		return history.Answer{}
	}
	answer := history.Answer{Code: reply.Code}
	if reply.Code >= http.StatusBadRequest {
		status := decodeStatus(reply.Body)
		answer.Reason, answer.Message, answer.Cause = string(status.Reason), status.Message, history.CauseOf(reply.Code, status.Message)
		answer.Blocked = reply.Code >= http.StatusInternalServerError && egress.Blocked(status.Message)
		if status.Details != nil && status.Reason == metav1.StatusReasonInvalid {
			for _, cause := range status.Details.Causes {
				answer.Invalid = append(answer.Invalid, history.FieldError{Field: cause.Field, Message: cause.Message})
			}
		}
		return answer
	}
	if !r.IsWrite() {
		return answer
	}
	switch object := decodeMetadata(reply.Body); {
	case object.Kind == statusType.Kind:
		answer.Changed = true
	case r.Verb == "delete" && r.Name == "":
		if names := liveNames(reply.Body); len(names) > 0 {
			answer.Changed, answer.Reply = true, names
		}
	case r.Verb != "delete" && finalized(r, &object, reply.Body):
		// The version that comes back is an old one, and another's work.
		answer.Changed = true
	default:
		answer.Name, answer.Version = object.Name, history.ParseVersion(object.ResourceVersion)
		answer.Changed = answer.Version > before || reply.Code == http.StatusCreated && answer.Version > 0
	}
	return answer
}

// foresee says what a request is about to do beyond what it is called, so that a fault can strike it as that.
func foresee(r *history.Request, req *http.Request, state *history.State) {
	applies := strings.HasPrefix(req.Header.Get("Content-Type"), "application/apply-patch") && r.Subresource == ""
	if !applies && (r.Verb != "delete" || r.Name != "") {
		return
	}
	kind, known := state.Kinds.Find(r.Resource + "." + r.Group)
	if applies {
		r.Creates = known && state.Find(kind, r.Namespace, r.Name) == nil
		return
	}
	byLabel, labelErr := labels.Parse(req.URL.Query().Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(req.URL.Query().Get("fieldSelector"))
	for _, object := range state.List(kind) {
		if labelErr == nil && fieldErr == nil && object.GetNamespace() == r.Namespace &&
			byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(fields.Set{"metadata.name": object.GetName(), "metadata.namespace": r.Namespace}) {
			r.Deletes = append(r.Deletes, object.GetName())
		}
	}
}

// liveNames reads the reply to deleting a collection, which lists the objects as they were.
func liveNames(body []byte) (names []any) {
	items, _ := metadataOf(decodeBody(body)).Object["items"].([]any)
	for _, item := range items {
		if object := metadataOf(item); object.GetDeletionTimestamp() == nil {
			names = append(names, object.GetName())
		}
	}
	return names
}

// finalized reports whether a write left nothing to hold a deleted object, and so removed it.
func finalized(r *history.Request, object *metav1.PartialObjectMetadata, body []byte) bool {
	grace := object.DeletionGracePeriodSeconds
	if object.DeletionTimestamp == nil || len(object.Finalizers) > 0 || (grace != nil && *grace > 0) {
		return false
	}
	if r.Group == "" && r.Resource == "namespaces" {
		own, _, _ := unstructured.NestedSlice(metadataOf(decodeBody(body)).Object, "spec", "finalizers")
		return len(own) == 0
	}
	return true
}
