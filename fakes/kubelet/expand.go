package kubelet

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// expand takes a claim that asks for more than it has through one stage of a CSI
// volume's growth. The API server has refused those whose class does not allow it.
func (v *binder) expand(ctx context.Context, w *claimWorker) error {
	if claim, _ := w.latest(); v.grown(claim) == nil {
		return nil
	}
	v.opts.Pace(ctx)
	claim, _ := w.latest()
	next := v.grown(claim)
	if next == nil || ctx.Err() != nil {
		return nil
	}
	if !has(next, corev1.PersistentVolumeClaimResizing) {
		patch := fmt.Appendf(nil, `{"spec":{"capacity":{"storage":%q}}}`, claim.Spec.Resources.Requests.Storage())
		if _, err := v.client.PersistentVolumes().Patch(v.requests, claim.Spec.VolumeName, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return w.keep(v.client.PersistentVolumeClaims(claim.Namespace).UpdateStatus(v.requests, next, metav1.UpdateOptions{}))
}

// grown returns the claim after its next stage, or nil if it has none now.
func (v *binder) grown(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	resizing, pending := has(claim, corev1.PersistentVolumeClaimResizing), has(claim, corev1.PersistentVolumeClaimFileSystemResizePending)
	if v.opts.Cluster == nil || claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) <= 0 {
		return nil
	}
	next := claim.DeepCopy()
	condition := corev1.PersistentVolumeClaimCondition{Status: corev1.ConditionTrue, LastTransitionTime: v.now()}
	switch {
	case !resizing && !pending:
		condition.Type = corev1.PersistentVolumeClaimResizing
	case resizing && ptr.Deref(claim.Spec.VolumeMode, "") != corev1.PersistentVolumeBlock:
		condition.Type = corev1.PersistentVolumeClaimFileSystemResizePending
		condition.Message = "Waiting for user to (re-)start a pod to finish file system resize of volume on node."
	case resizing || v.inUse(claim, func(pod *corev1.Pod) bool { return !podinfo.Ended(pod) && pod.DeletionTimestamp == nil }):
		next.Status.Capacity, next.Status.Conditions = capacity(claim), nil
		return next
	default:
		return nil
	}
	next.Status.Conditions = []corev1.PersistentVolumeClaimCondition{condition}
	return next
}

func has(claim *corev1.PersistentVolumeClaim, condition corev1.PersistentVolumeClaimConditionType) bool {
	return slices.ContainsFunc(claim.Status.Conditions, func(c corev1.PersistentVolumeClaimCondition) bool { return c.Type == condition })
}
