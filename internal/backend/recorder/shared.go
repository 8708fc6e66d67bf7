package recorder

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Share is Start for a cluster that others use too. Of what was there before a
// run, Sweep restores only the objects in ours, and only if the run wrote to them.
func Share(ctx context.Context, config *rest.Config, ours []*unstructured.Unstructured, fail func(error)) (*Recorder, error) {
	r, err := Start(ctx, config, fail)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.shared = true
	maps.DeleteFunc(r.original, func(_ key, object *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(ours, func(o *unstructured.Unstructured) bool { return o.GetUID() == object.GetUID() })
	})
	return r, nil
}

// Leftovers names what the latest run created and is still there.
func (r *Recorder) Leftovers() (names []string) {
	objects, _ := r.leftovers()
	for _, object := range objects {
		names = append(names, strings.TrimSuffix(history.Label(object)+" in "+object.GetNamespace(), " in "))
	}
	return names
}

// removeGently is remove where a real kubelet and real controllers have cleaning up to do.
func (r *Recorder) removeGently(ctx context.Context, object *unstructured.Unstructured) error {
	client := r.clientFor(object)
	if object.GetDeletionTimestamp() != nil {
		// Kubernetes' own finalizers stay, or a volume or a load balancer would leak.
		if kept := slices.DeleteFunc(object.GetFinalizers(), isForeign); len(kept) < len(object.GetFinalizers()) {
			patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.GetResourceVersion(), "finalizers": kept}})
			_, err := client.Patch(ctx, object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			return err
		}
		if grace := object.GetDeletionGracePeriodSeconds(); grace == nil || *grace <= 1 {
			return nil
		}
	}
	// With no grace at all, a pod would be gone before its containers.
	return client.Delete(ctx, object.GetName(), metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(1)), PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions: metav1.NewUIDPreconditions(string(object.GetUID())),
	})
}

func isForeign(finalizer string) bool {
	domain, _, _ := strings.Cut("."+finalizer, "/")
	return !strings.HasSuffix(domain, ".kubernetes.io") && domain != ".customresourcecleanup.apiextensions.k8s.io"
}
