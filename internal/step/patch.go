package step

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// patch sends a JSON merge patch.
func (u *user) patch(ctx context.Context, step *scenario.Step, p *scenario.Patch) error {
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

type object = map[string]any

func (u *user) scale(ctx context.Context, step *scenario.Step) error {
	merge := object{"spec": object{"replicas": *step.Scale.Replicas}}
	return u.patch(ctx, step, &scenario.Patch{Ref: step.Scale.Ref, Merge: merge, Subresource: "scale"})
}

// rolloutRestart writes a time that is finer than kubectl's, so that two steps in a row each have an effect.
func (u *user) rolloutRestart(ctx context.Context, step *scenario.Step, now time.Time) error {
	annotations := object{"kubectl.kubernetes.io/restartedAt": now.UTC().Format(time.RFC3339Nano)}
	merge := object{"spec": object{"template": object{"metadata": object{"annotations": annotations}}}}
	return u.patch(ctx, step, &scenario.Patch{Ref: step.RolloutRestart.Ref, Merge: merge})
}
