package convert

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

func copyOf(body any) map[string]any {
	if fields, ok := body.(map[string]any); ok {
		return runtime.DeepCopyJSON(fields)
	}
	return map[string]any{}
}

// manifestOf is the object that a write created, as a person would have written it.
func manifestOf(w write) map[string]any {
	object := unstructured.Unstructured{Object: copyOf(w.Object)}
	dropBlanks(object.Object)
	dropBookkeeping(object.Object)
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		object.SetGroupVersionKind(w.kind.GroupKind().WithVersion(w.kind.Version))
	}
	if object.SetNamespace(w.id.Namespace); w.id.Name != "" {
		// A generated name is kept, as later steps use it.
		object.SetName(w.id.Name)
		object.SetGenerateName("")
	}
	if status, _ := object.Object["status"].(map[string]any); len(status) == 0 || w.kind.BuiltIn() || w.after == nil || !reflect.DeepEqual(w.after.Object["status"], status) {
		delete(object.Object, "status") // the server did not take it
	}
	if len(untyped.Map(object.Object, "spec")) == 0 && w.kind.BuiltIn() {
		delete(object.Object, "spec")
	}
	return object.Object
}

// dropBlanks removes what Go's types write for fields that nobody set. Other empty maps, such as emptyDir, have a meaning.
func dropBlanks(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			dropBlanks(field)
			inner, isMap := field.(map[string]any)
			if field == nil || isMap && len(inner) == 0 && (key == "metadata" || key == "resources" && value["image"] != nil || key == "strategy" && value["selector"] != nil) {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			dropBlanks(item)
		}
	}
}

func dropBookkeeping(fields map[string]any) {
	remove(fields, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	remove(fields, "metadata", "labels", corev1.LabelMetadataName)
	for _, key := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		remove(fields, "metadata", key)
	}
}

// remove deletes a field, and the maps that this leaves empty.
func remove(fields map[string]any, path ...string) {
	if len(path) == 1 {
		delete(fields, path[0])
	} else if inner, ok := fields[path[0]].(map[string]any); ok {
		if remove(inner, path[1:]...); len(inner) == 0 {
			delete(fields, path[0])
		}
	}
}

// patchOf is the least merge patch that does what an update, or a patch of any type, did or asked for.
func patchOf(w write) map[string]any {
	var before map[string]any
	if w.before != nil {
		before = w.before.Object
	}
	from, to := copyOf(before), asked(w, before)
	if w.after != nil {
		to = copyOf(w.after.Object)
	}
	for _, fields := range []map[string]any{from, to} {
		dropBookkeeping(fields)
		remove(fields, "metadata", "name")
		remove(fields, "metadata", "namespace")
		maps.DeleteFunc(fields, func(key string, _ any) bool {
			return key == "apiVersion" || key == "kind" || w.Subresource == "status" && key != "status" ||
				key == "status" && w.after == nil && w.Subresource == ""
		})
	}
	patch := difference(from, to)
	// The rest is the work of defaults and webhooks. A body in another version, or a scale, may share nothing with it.
	if body, ok := w.Object.(map[string]any); ok && w.Subresource != "scale" {
		if meant := within(patch, body); len(meant) > 0 {
			return meant
		}
	}
	return patch
}

// asked is the object that a write would have made of before.
func asked(w write, before map[string]any) map[string]any {
	body, _ := json.Marshal(w.Object) // unstructured values always marshal
	text, _ := json.Marshal(copyOf(before))
	if _, isList := w.Object.([]any); isList {
		if patch, err := jsonpatch.DecodePatch(body); err == nil {
			text, _ = patch.Apply(text) // the server could not either
		}
	} else if w.Verb == "patch" {
		text, _ = jsonpatch.MergePatch(text, body)
	} else {
		text = body
	}
	var object map[string]any
	if utiljson.Unmarshal(text, &object) != nil || object == nil {
		return copyOf(before)
	}
	dropBlanks(object)
	return object
}

// difference is the merge patch from one object to another.
func difference(from, to map[string]any) map[string]any {
	patch := map[string]any{}
	for key, was := range from {
		if _, kept := to[key]; kept {
			continue
		}
		// The controller may have labels of its own there by then.
		if patch[key] = nil; key == "metadata" || key == "labels" || key == "annotations" {
			patch[key] = difference(copyOf(was), nil)
		}
	}
	for key, value := range to {
		was, wasMap := from[key].(map[string]any)
		now, isMap := value.(map[string]any)
		switch {
		case strings.HasPrefix(key, "$setElementOrder/"), key == "$retainKeys", reflect.DeepEqual(from[key], value):
		case wasMap && isMap:
			if inner := difference(was, now); len(inner) > 0 {
				patch[key] = inner
			}
		default:
			patch[key] = value
		}
	}
	return patch
}

// within keeps the removals in a patch, and the values for which a body has a field too.
func within(patch, body map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range patch {
		sent, has := body[key]
		if key == "data" && body["stringData"] != nil {
			sent, has = nil, true
		}
		inner, isMap := value.(map[string]any)
		if sentFields, sentMap := sent.(map[string]any); isMap && len(inner) > 0 && (sentMap || !has) {
			if inner = within(inner, sentFields); len(inner) > 0 || sentMap && len(sentFields) == 0 {
				kept[key] = inner
			}
		} else if has || value == nil {
			kept[key] = value
		}
	}
	return kept
}
