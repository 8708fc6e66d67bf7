package kubelet

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"
)

// claimProtection is put on every claim by admission. The controller that
// lifts it seldom runs beside a test's API server.
const claimProtection = "kubernetes.io/pvc-protection"

// A binder does the work of the volume controllers and of a provisioner.
type binder struct {
	*Kubelet
	turn sync.Mutex // serializes work on claims
}

type claimWorker = worker[*corev1.PersistentVolumeClaim]

func (v *binder) tendClaim(ctx context.Context, w *claimWorker) error {
	claim, gone := w.latest()
	switch {
	case gone:
		return v.releaseVolume(claim)
	case claim.DeletionTimestamp != nil && !v.inUse(claim, func(*corev1.Pod) bool { return true }):
		return v.unprotect(claim)
	case claim.Status.Phase == corev1.ClaimBound:
		return v.expand(ctx, w)
	}
	b, err := v.bindClaim(claim.Namespace, claim.Name, "")
	if _, told := w.events[b.why]; b.why.reason != "" && !told {
		v.record(ctx, w.events, refTo("PersistentVolumeClaim", claim), "", b.why)
	}
	return err
}

// wakeUsers wakes the pods that have claim. The caller holds k.mu.
func (k *Kubelet) wakeUsers(claim *corev1.PersistentVolumeClaim) {
	for _, p := range k.pods {
		if uses(p.pod, claim) {
			p.wake()
		}
	}
}

// inUse reports whether a pod on a node has claim, and matches.
func (v *binder) inUse(claim *corev1.PersistentVolumeClaim, match func(*corev1.Pod) bool) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, w := range v.pods {
		if w.pod.Spec.NodeName != "" && uses(w.pod, claim) && match(w.pod) {
			return true
		}
	}
	return false
}

func uses(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	return pod.Namespace == claim.Namespace && slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return claimName(pod, &v) == claim.Name })
}

func claimName(pod *corev1.Pod, volume *corev1.Volume) string {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return volume.PersistentVolumeClaim.ClaimName
	case volume.Ephemeral != nil:
		return ephemeral.VolumeClaimName(pod, volume)
	}
	return ""
}

// claimOf names the claim that a volume waits for, if any. An ephemeral one's takes a controller manager.
func (k *Kubelet) claimOf(pod *corev1.Pod, volume *corev1.Volume) string {
	if volume.Ephemeral != nil && k.opts.Cluster == nil {
		return ""
	}
	return claimName(pod, volume)
}

// A binding is how far a claim has come. Its claim is nil if there is none.
type binding struct {
	claim *corev1.PersistentVolumeClaim
	// why is what it waits for, and onlyStatic is set if no volume will be made for it.
	why        event
	onlyStatic bool
	// volumes are those that exist, if it came to choosing among them.
	volumes []*corev1.PersistentVolume
}

func (b binding) bound() bool { return b.claim != nil && b.claim.Status.Phase == corev1.ClaimBound }

// bindClaim binds a claim if it can be, for a pod that is to run on node if that is given.
// It asks the server, since the watch of claims may be behind the watch of pods.
func (v *binder) bindClaim(namespace, name, node string) (b binding, err error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	for {
		claim, err := v.client.PersistentVolumeClaims(namespace).Get(v.requests, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return binding{}, nil
		}
		if b = (binding{claim: claim}); err != nil || b.bound() || claim.DeletionTimestamp != nil {
			return b, err
		}
		if err = v.tryToBind(&b, node); !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) || v.alive.Err() != nil {
			return b, err
		}
	}
}

func (v *binder) tryToBind(b *binding, node string) (err error) {
	claim, claims := b.claim, v.client.PersistentVolumeClaims(b.claim.Namespace)
	if node != "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnSelectedNode, node)
	}
	volume, err := v.volumeFor(b)
	if volume == nil || err != nil {
		return err
	}
	if claim.Spec.VolumeName == "" {
		claim.Spec.VolumeName = volume.Name
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumehelpers.AnnBindCompleted, "yes")
		if claim, err = claims.Update(v.requests, claim, metav1.UpdateOptions{}); err != nil {
			return err
		}
	}
	claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = corev1.ClaimBound, volume.Spec.AccessModes, volume.Spec.Capacity
	b.claim, err = claims.UpdateStatus(v.requests, claim, metav1.UpdateOptions{})
	return err
}

func (v *binder) unprotect(claim *corev1.PersistentVolumeClaim) error {
	i := slices.Index(claim.Finalizers, claimProtection)
	if i < 0 {
		return nil
	}
	claim = claim.DeepCopy()
	claim.Finalizers = slices.Delete(claim.Finalizers, i, i+1)
	_, err := v.client.PersistentVolumeClaims(claim.Namespace).Update(v.requests, claim, metav1.UpdateOptions{})
	return err
}
