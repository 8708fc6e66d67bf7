package proxy

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// ownerDepth ends the search through owners, which may form a ring.
const ownerDepth = 8

var namespaceResource = corev1.Resource("namespaces")

// A target is an object or, with no name, a collection.
type target struct {
	resource        schema.GroupVersionResource
	namespace, name string
}

// at is one object of the target's resource.
func (t target) at(object *metav1.PartialObjectMetadata) target {
	return target{t.resource, object.Namespace, object.Name}
}

func (t target) isNamespace() bool { return t.resource.GroupResource() == namespaceResource }

// home is the namespace that the target is, or is in.
func (t target) home() string {
	if t.isNamespace() {
		return t.name
	}
	return t.namespace
}

func (t target) path() string { return strings.TrimPrefix(t.namespace+"/"+t.name, "/") }

func (t target) kind(catalog kinds.Catalog) (kinds.Kind, bool) {
	return catalog.Find(t.resource.Resource + "." + t.resource.Group)
}

func (t target) kindName(catalog kinds.Catalog) string {
	kind, known := t.kind(catalog)
	if !known {
		return t.resource.GroupResource().String()
	}
	return catalog.Qualified(kind.Name, kind.Group)
}

// lookUp returns nil if there is no such object.
func (g *Guard) lookUp(t target) (*metav1.PartialObjectMetadata, error) {
	object, err := g.client.Resource(t.resource).Namespace(t.namespace).Get(g.ctx, t.name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) { // a review is never stored
		return nil, nil
	}
	return object, err
}

// claim notes that an object is the run's.
func (g *Guard) claim(object metav1.Object, isNamespace bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.made.Insert(object.GetUID())
	if isNamespace {
		g.namespaces.Insert(object.GetName())
	}
}

// inOpenNamespace reports whether all in the target's namespace is the run's, or allowed.
func (g *Guard) inOpenNamespace(t target) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.namespaces.Has(t.home()) || g.permit.allowsNamespace(t.home())
}

// mayChange reports whether an object is the run's, or allowed.
func (g *Guard) mayChange(t target, object *metav1.PartialObjectMetadata) (bool, error) {
	if g.permit.allowsObject(g.log.Kinds(), t) {
		return true, nil
	}
	owned, err := g.owns(t, object, ownerDepth)
	return owned || g.inOpenNamespace(t), err
}

// owns reports whether the run created an object, or something that it depends on.
func (g *Guard) owns(t target, object *metav1.PartialObjectMetadata, depth int) (bool, error) {
	if g.isClaimed(object) {
		return true, nil
	}
	// What is older than the run stays another's, even if it is adopted.
	if object.CreationTimestamp.Before(&g.began) || depth == 0 {
		return false, nil
	}
	g.awaitCreations()
	if g.isClaimed(object) {
		return true, nil
	}
	for _, reference := range object.OwnerReferences {
		owned, err := g.ownsOwner(t.namespace, reference, depth-1)
		if owned {
			g.claim(object, t.isNamespace()) // it stays the run's when its owner has gone
		}
		if owned || err != nil {
			return owned, err
		}
	}
	return false, nil
}

func (g *Guard) ownsOwner(namespace string, reference metav1.OwnerReference, depth int) (bool, error) {
	if g.isClaimed(&metav1.ObjectMeta{UID: reference.UID}) {
		return true, nil
	}
	group := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).Group
	kind, known := g.log.Kinds().Find(reference.Kind + "." + group)
	if !known {
		return false, nil
	}
	t := target{resource: kind.GroupResource().WithVersion(kind.Version), name: reference.Name}
	if kind.Namespaced {
		t.namespace = namespace
	}
	owner, err := g.lookUp(t)
	if err != nil || owner == nil || owner.UID != reference.UID {
		return false, err
	}
	return g.owns(t, owner, depth)
}

func (g *Guard) isClaimed(object metav1.Object) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.made.Has(object.GetUID())
}

// awaitCreations is needed as a watch can show an object before its creation is answered.
func (g *Guard) awaitCreations() {
	g.creating.Lock()
	defer g.creating.Unlock()
}
