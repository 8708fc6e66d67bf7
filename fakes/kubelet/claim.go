package kubelet

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// claimProtection is put on every claim by admission. The controller that
// lifts it seldom runs beside a test's API server.
const claimProtection = "kubernetes.io/pvc-protection"

// claimWorker looks after one PersistentVolumeClaim.
type claimWorker struct {
	task

	// Guarded by k.mu.
	claim *corev1.PersistentVolumeClaim
	gone  bool
}

func (k *Kubelet) claimChanged(ctx context.Context, claim *corev1.PersistentVolumeClaim) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w, ok := k.claims[claim.UID]
	if !ok {
		w = &claimWorker{task: newTask(k)}
		k.claims[claim.UID] = w
		k.goroutines.Go(func() {
			for ctx.Err() == nil && w.step(ctx) {
				w.sleep(ctx, time.Time{}, false)
			}
			w.retire(func() { delete(k.claims, claim.UID) })
		})
	}
	w.claim = claim
	w.wake()
	for _, p := range k.pods {
		if uses(p.pod, claim) {
			p.wake()
		}
	}
}

func (k *Kubelet) claimGone(claim *corev1.PersistentVolumeClaim) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if w, ok := k.claims[claim.UID]; ok {
		w.gone = true
		w.wake()
	}
}

// step does what the claim needs now, and reports whether it still exists.
func (w *claimWorker) step(ctx context.Context) bool {
	k := w.k
	k.mu.Lock()
	claim, gone := w.claim, w.gone
	released := claim.DeletionTimestamp != nil && !k.inUse(claim)
	k.mu.Unlock()

	w.persist(ctx, func() (err error) {
		switch {
		case gone:
			err = k.deleteVolume(claim)
		case released:
			err = k.unprotect(claim)
		case claim.Status.Phase != corev1.ClaimBound:
			_, err = k.bindClaim(claim.Namespace, claim.Name)
		}
		// After a conflict, the watch brings the newer claim.
		if err != nil && !routine(err) {
			return fmt.Errorf("kubelet: claim %s/%s: %w", claim.Namespace, claim.Name, err)
		}
		return nil
	})
	return !gone
}

// inUse reports whether a pod on a node has claim. The caller holds k.mu.
func (k *Kubelet) inUse(claim *corev1.PersistentVolumeClaim) bool {
	for _, w := range k.pods {
		if w.pod.Spec.NodeName != "" && uses(w.pod, claim) {
			return true
		}
	}
	return false
}

func uses(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	return pod.Namespace == claim.Namespace && slices.Contains(claimNames(pod), claim.Name)
}

func claimNames(pod *corev1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		if source := pod.Spec.Volumes[i].PersistentVolumeClaim; source != nil {
			names = append(names, source.ClaimName)
		}
	}
	return names
}

// bindClaimsOf binds pod's claims, or names one that is missing. It asks the
// server, since the watch of claims may be behind the watch of pods.
func (k *Kubelet) bindClaimsOf(pod *corev1.Pod) (missing string, err error) {
	for _, name := range claimNames(pod) {
		claim, err := k.bindClaim(pod.Namespace, name)
		switch {
		case apierrors.IsNotFound(err):
			return name, nil
		case err != nil:
			return "", err
		case claim.DeletionTimestamp != nil && pod.Spec.NodeName == "":
			return name, nil
		}
	}
	return "", nil
}

// bindClaim returns the named claim, bound unless it is being deleted.
func (k *Kubelet) bindClaim(namespace, name string) (*corev1.PersistentVolumeClaim, error) {
	k.volumes.Lock()
	defer k.volumes.Unlock()
	claims := k.client.PersistentVolumeClaims(namespace)
	for {
		claim, err := claims.Get(k.requests, name, metav1.GetOptions{})
		if err != nil || claim.Status.Phase == corev1.ClaimBound || claim.DeletionTimestamp != nil {
			return claim, err
		}
		if claim.Spec.VolumeName == "" {
			if err := k.createVolume(claim); err != nil {
				return nil, err
			}
			claim.Spec.VolumeName = volumeName(claim)
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, "pv.kubernetes.io/bind-completed", "yes")
			claim, err = claims.Update(k.requests, claim, metav1.UpdateOptions{})
		}
		if err == nil {
			claim.Status.Phase = corev1.ClaimBound
			claim.Status.AccessModes = claim.Spec.AccessModes
			claim.Status.Capacity = capacity(claim)
			claim, err = claims.UpdateStatus(k.requests, claim, metav1.UpdateOptions{})
		}
		if !apierrors.IsConflict(err) {
			return claim, err
		}
	}
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func capacity(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]}
}

func (k *Kubelet) createVolume(claim *corev1.PersistentVolumeClaim) error {
	volumes, name := k.client.PersistentVolumes(), volumeName(claim)
	_, err := volumes.Create(k.requests, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      capacity(claim),
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              ptr.Deref(claim.Spec.StorageClassName, ""),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: nodeName, VolumeHandle: name},
			},
			ClaimRef: &corev1.ObjectReference{
				APIVersion: "v1", Kind: "PersistentVolumeClaim",
				Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID,
			},
		},
	}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	_, err = volumes.Patch(k.requests, name, types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`), metav1.PatchOptions{}, "status")
	return err
}

func (k *Kubelet) deleteVolume(claim *corev1.PersistentVolumeClaim) error {
	k.volumes.Lock()
	defer k.volumes.Unlock()
	volumes, name := k.client.PersistentVolumes(), volumeName(claim)
	if err := volumes.Delete(k.requests, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	const unprotect = `{"metadata":{"$deleteFromPrimitiveList/finalizers":["kubernetes.io/pv-protection"]}}`
	_, err := volumes.Patch(k.requests, name, types.StrategicMergePatchType, []byte(unprotect), metav1.PatchOptions{})
	return err
}

func (k *Kubelet) unprotect(claim *corev1.PersistentVolumeClaim) error {
	i := slices.Index(claim.Finalizers, claimProtection)
	if i < 0 {
		return nil
	}
	claim = claim.DeepCopy()
	claim.Finalizers = slices.Delete(claim.Finalizers, i, i+1)
	_, err := k.client.PersistentVolumeClaims(claim.Namespace).Update(k.requests, claim, metav1.UpdateOptions{})
	return err
}
