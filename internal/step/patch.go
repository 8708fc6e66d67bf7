package step

import (
	"context"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// patch sends a JSON merge patch.
func (u *user) patch(ctx context.Context, step *scenario.Step) error {
	p := step.Patch
	return u.change(ctx, step, p.Ref, func(kind kinds.Kind, client dynamic.ResourceInterface, live *unstructured.Unstructured) error {
		patch, _ := json.Marshal(p.Merge) // unstructured values always marshal
		written, err := client.Patch(ctx, live.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, strings.Fields(p.Subresource)...)
		if err == nil {
			err = u.awaitWrite(ctx, kind, live, written)
		}
		// A scale is of another kind, and the patch that lets a deleted object go returns it as it was.
		if err != nil || step.Refused != nil || p.Subresource == "scale" || live.GetDeletionTimestamp() != nil {
			return err
		}
		return u.tookEffect(step.String(), kind, p.Merge, live, written)
	})
}
