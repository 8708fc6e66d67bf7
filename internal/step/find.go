package step

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// find gets an object by its name. A name with * that no object has is a glob, for
// names that are generated, and means the first that fits and is not being deleted.
func find(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	live, notFound := client.Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(notFound) || !strings.Contains(name, "*") {
		return live, notFound
	}
	list, err := client.List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, object := range list.Items {
		if scenario.Glob(name, object.GetName()) && object.GetDeletionTimestamp() == nil {
			return &object, nil
		}
	}
	return nil, notFound
}
