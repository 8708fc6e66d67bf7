package workload

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
)

// Children are the objects that run an owner's pod, as one reader saw them.
type Children struct {
	// ReadyReplicas is that of the owner's StatefulSet, or 0 if it has none.
	ReadyReplicas int32
	// Pod is nil unless it belongs to the owner, by UID. An earlier owner of the
	// same name may have left one behind.
	Pod *corev1.Pod

	owner client.Object
	name  string
	// These hold whatever has the children's name, whoever owns it, or nil.
	statefulSet *appsv1.StatefulSet
	service     *corev1.Service
}

// Observe reads the owner's children. The StatefulSet and the Service are both
// called name.
func Observe(ctx context.Context, reader client.Reader, owner client.Object, name string) (Children, error) {
	children := Children{owner: owner, name: name}
	key := client.ObjectKey{Namespace: owner.GetNamespace(), Name: name}
	var err error
	if children.service, err = Find[corev1.Service](ctx, reader, key); err != nil {
		return children, err
	}
	if children.statefulSet, err = Find[appsv1.StatefulSet](ctx, reader, key); err != nil {
		return children, err
	}
	if children.statefulSet == nil || !metav1.IsControlledBy(children.statefulSet, owner) {
		return children, nil
	}
	children.ReadyReplicas = children.statefulSet.Status.ReadyReplicas

	key.Name += "-0"
	pod, err := Find[corev1.Pod](ctx, reader, key)
	if pod != nil && metav1.IsControlledBy(pod, children.statefulSet) {
		children.Pod = pod
	}
	return children, err
}

// Find returns the object with the given key, or nil if there is none.
func Find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, key client.ObjectKey) (*T, error) {
	object := new(T)
	err := reader.Get(ctx, key, P(object))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("get %T %s: %w", object, key, err)
	}
	return object, nil
}

// Watch makes a controller follow its children. It goes by the label that names
// their owner, since pods and orphans have no reference to it.
func Watch(b *builder.Builder, ownerLabel string) *builder.Builder {
	toOwner := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, child client.Object) []ctrl.Request {
		name := child.GetLabels()[ownerLabel]
		if name == "" {
			return nil
		}
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: child.GetNamespace(), Name: name}}}
	})
	return b.
		Watches(&appsv1.StatefulSet{}, toOwner).
		Watches(&corev1.Service{}, toOwner).
		Watches(&corev1.Pod{}, toOwner)
}

// PodReady reports whether the pod's Ready condition is true.
func PodReady(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}

// PodCurrent reports whether the pod was made from the StatefulSet's template
// as it is now, and is not on its way out.
func (c Children) PodCurrent() bool {
	current, known := c.podRevision()
	return known && current
}

// podStuck reports whether the pod is out of date and will never be replaced:
// a StatefulSet waits for the old pod to be ready before it rolls
// (kubernetes/kubernetes issue 67250).
func (c Children) podStuck() bool {
	current, known := c.podRevision()
	return known && !current && !PodReady(c.Pod)
}

// podRevision compares the pod with the template. Nothing is known until the
// StatefulSet's controller has named the template's revision.
func (c Children) podRevision() (current, known bool) {
	if c.Pod == nil || c.Pod.DeletionTimestamp != nil {
		return false, false
	}
	status := c.statefulSet.Status
	known = status.ObservedGeneration == c.statefulSet.Generation && status.UpdateRevision != ""
	return c.Pod.Labels[appsv1.StatefulSetRevisionLabel] == status.UpdateRevision, known
}
