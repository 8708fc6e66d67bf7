package step

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// delete returns once the object is gone or going.
func (u *user) delete(ctx context.Context, step *scenario.Step) error {
	d := step.Delete
	return u.change(ctx, step, d.Ref, func(kind kinds.Kind, client dynamic.ResourceInterface, live *unstructured.Unstructured) error {
		policy := cmp.Or(metav1.DeletionPropagation(d.Propagation), metav1.DeletePropagationBackground)
		if err := client.Delete(ctx, live.GetName(), metav1.DeleteOptions{PropagationPolicy: &policy}); err != nil {
			return err
		}
		return u.awaitRecorded(ctx, kind, func(r *history.Revision) bool {
			return r.Object.GetUID() == live.GetUID() && (r.Deleted || r.Object.GetDeletionTimestamp() != nil)
		})
	})
}
