package oracle

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// watchedElsewhere doubts a run in which the controller can have seen none of the user's
// objects, as when its Deployment confines it to its own namespace.
func watchedElsewhere(h *history.History) string {
	resource, namespace := WatchedElsewhere(h)
	if resource == "" {
		return ""
	}
	return fmt.Sprintf("the controller watches %s only in the namespace %s, so it saw nothing of the scenario; put the objects there, or give it ${NAMESPACE}", resource, namespace)
}

// WatchedElsewhere names a resource of the user's objects that the controller watches only in another namespace, if it saw none of them.
func WatchedElsewhere(h *history.History) (resource, namespace string) {
	watched, written := map[schema.GroupResource][]string{}, []*history.Request{}
	for _, e := range h.Entries {
		switch r := e.Request; {
		case r == nil:
		case r.Actor == history.User:
			written = append(written, r)
		case r.Verb == "watch":
			watched[r.GroupResource()] = append(watched[r.GroupResource()], r.Namespace)
		}
	}
	for _, r := range written {
		namespaces := watched[r.GroupResource()]
		if slices.Contains(namespaces, "") || slices.Contains(namespaces, r.Namespace) {
			return "", ""
		}
		if len(namespaces) > 0 {
			resource, namespace = r.Resource, namespaces[0]
		}
	}
	return resource, namespace
}
