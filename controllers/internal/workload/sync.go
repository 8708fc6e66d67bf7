package workload

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// templateHashAnnotation stands in for the template in comparisons, because the
// stored template is full of server defaults.
const templateHashAnnotation = "unsettle.dev/template-hash"

// Spec is what an owner wants of its children.
type Spec struct {
	// Labels go on every child and select the pod. They must never change.
	Labels   map[string]string
	Template corev1.PodTemplateSpec
	// Ports must set Protocol and TargetPort, which the server would default.
	Ports   []corev1.ServicePort
	Stopped bool
}

// Sync returns the writes that take the children to spec: none if they are there.
func (c Client) Sync(children Children, spec Spec) ([]Write, error) {
	template := *spec.Template.DeepCopy()
	template.Labels = labels.Merge(template.Labels, spec.Labels)
	encoded, err := json.Marshal(template)
	if err != nil {
		return nil, fmt.Errorf("hash the pod template: %w", err)
	}
	hash := Hash(encoded)
	replicas := int32(1)
	if spec.Stopped {
		replicas = 0
	}

	writes := syncChild(c, children, spec, children.statefulSet, func(set *appsv1.StatefulSet) {
		if set.Spec.Selector == nil {
			set.Spec.Selector = &metav1.LabelSelector{MatchLabels: maps.Clone(spec.Labels)}
			set.Spec.ServiceName = children.name
		}
		set.Spec.Replicas = &replicas
		if set.Annotations[templateHashAnnotation] != hash || !sameImages(set.Spec.Template, template) {
			metav1.SetMetaDataAnnotation(&set.ObjectMeta, templateHashAnnotation, hash)
			set.Spec.Template = template
		}
	})
	// A pod is only judged against a StatefulSet that needs no change.
	if len(writes) == 0 && !spec.Stopped && children.podStuck() {
		writes = append(writes, c.deletePod(children.Pod))
	}
	return append(writes, syncChild(c, children, spec, children.service, func(service *corev1.Service) {
		service.Spec.Selector = maps.Clone(spec.Labels)
		service.Spec.Ports = spec.Ports
	})...), nil
}

// Hash returns a short digest that is valid in names and labels.
func Hash(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:5])
}

// sameImages catches the commonest edit that leaves the hash behind, kubectl set image.
func sameImages(a, b corev1.PodTemplateSpec) bool {
	return slices.EqualFunc(a.Spec.Containers, b.Spec.Containers, func(a, b corev1.Container) bool {
		return a.Image == b.Image
	})
}

// syncChild returns at most one write, which creates, adopts or repairs a child.
func syncChild[T any, P interface {
	*T
	client.Object
}](c Client, children Children, spec Spec, existing P, mutate func(P)) []Write {
	owner := children.owner
	owned := existing != nil && metav1.IsControlledBy(existing, owner)
	desired := P(new(T))
	switch {
	case existing == nil:
		desired.SetNamespace(owner.GetNamespace())
		desired.SetName(children.name)
	case !owned && !labels.SelectorFromSet(spec.Labels).Matches(labels.Set(existing.GetLabels())):
		return []Write{func(context.Context) error {
			return fmt.Errorf("%T %s exists and is not ours", existing, children.name)
		}}
	case existing.GetDeletionTimestamp() != nil, !owned && metav1.GetControllerOf(existing) != nil:
		// It is going, or the garbage collector has yet to take it from an earlier
		// owner of the same name. Its deletion will bring us back.
		return nil
	default:
		desired = existing.DeepCopyObject().(P)
	}
	desired.SetLabels(labels.Merge(desired.GetLabels(), spec.Labels))
	mutate(desired)

	switch {
	case !owned:
		return []Write{func(ctx context.Context) error {
			if alive, err := c.ownerAlive(ctx, owner); err != nil || !alive {
				return err
			}
			if err := ctrl.SetControllerReference(owner, desired, c.Scheme()); err != nil {
				return err
			}
			if existing == nil {
				return c.tell(owner, c.Create(ctx, desired))
			}
			return c.patch(ctx, existing, desired)
		}}
	case !equality.Semantic.DeepEqual(existing, desired):
		return []Write{func(ctx context.Context) error { return c.tell(owner, c.patch(ctx, existing, desired)) }}
	}
	return nil
}

// tell passes an error on. Of one that only the user can mend, it also tells the user.
func (c Client) tell(owner client.Object, err error) error {
	if apierrors.IsInvalid(err) {
		c.Events.Eventf(owner, nil, corev1.EventTypeWarning, "ChildRefused", "Reconcile", "%.1000s", err)
	}
	return err
}

// ownerAlive is asked after the child was read: a child that is missing or
// orphaned may be so because its owner was deleted in the meantime.
func (c Client) ownerAlive(ctx context.Context, owner client.Object) (bool, error) {
	if c.SkipOwnerCheck {
		return true, nil
	}
	live := owner.DeepCopyObject().(client.Object)
	if err := c.Live.Get(ctx, client.ObjectKeyFromObject(owner), live); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return live.GetUID() == owner.GetUID() && live.GetDeletionTimestamp() == nil, nil
}

// patch pins the child's UID rather than its version, which the StatefulSet
// controller's status writes would keep moving.
func (c Client) patch(ctx context.Context, existing, desired client.Object) error {
	base := existing.DeepCopyObject().(client.Object)
	base.SetUID("")
	return client.IgnoreNotFound(c.Patch(ctx, desired, client.MergeFrom(base)))
}

func (c Client) deletePod(pod *corev1.Pod) Write {
	return func(ctx context.Context) error {
		ctrl.LoggerFrom(ctx).Info("Deleting an unready pod of an old revision", "pod", pod.Name)
		return client.IgnoreNotFound(c.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
	}
}
