package cluster

import (
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

func clientOf(client dynamic.Interface, likeness *unstructured.Unstructured) dynamic.ResourceInterface {
	resource := likeness.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(likeness.GetKind()) + "s")
	return client.Resource(resource).Namespace(likeness.GetNamespace())
}

// createLikenesses leaves out those that the server refuses: few controllers look for them, and the others must still run.
func createLikenesses(ctx context.Context, config *rest.Config, likenesses []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	uids := map[string]types.UID{}
	for _, likeness := range likenesses {
		object, owners := likeness.DeepCopy(), likeness.GetOwnerReferences()
		for i, owner := range owners {
			owners[i].UID = uids[owner.Kind+owner.Name]
		}
		object.SetOwnerReferences(owners)
		created, err := clientOf(client, object).Create(ctx, object, metav1.CreateOptions{})
		if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) {
			continue
		}
		if err == nil && object.GetKind() == "Pod" {
			created.Object["status"] = object.Object["status"]
			_, err = clientOf(client, object).UpdateStatus(ctx, created, metav1.UpdateOptions{})
		}
		if err != nil {
			return fmt.Errorf("creating the controller's own %s: %w", object.GetKind(), err)
		}
		uids[object.GetKind()+object.GetName()] = created.GetUID()
	}
	return nil
}

// awaitLikenesses returns once Kubernetes has given them their statuses, which would otherwise land in a run's history.
func awaitLikenesses(ctx context.Context, config *rest.Config, likenesses []*unstructured.Unstructured) error {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return err
	}
	return Poll(ctx, func(ctx context.Context) (bool, error) {
		for _, likeness := range likenesses {
			now, err := clientOf(client, likeness).Get(ctx, likeness.GetName(), metav1.GetOptions{})
			if apierrors.IsNotFound(err) || likeness.GroupVersionKind().Group != appsv1.GroupName {
				continue
			}
			if err != nil || untyped.At(now.Object, "status", "observedGeneration") != now.GetGeneration() {
				return false, err
			}
		}
		return true, nil
	})
}
