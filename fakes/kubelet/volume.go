package kubelet

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const noProvisioner = "kubernetes.io/no-provisioner"

// volumeFor returns a volume that is bound to the claim, or else notes in b what that waits for.
func (v *binder) volumeFor(b *binding) (*corev1.PersistentVolume, error) {
	claim := b.claim
	switch named := claim.Spec.VolumeName; {
	case v.opts.Cluster == nil && named != "":
		return newVolume(claim), nil // taken on trust
	case v.opts.Cluster == nil:
		return v.provision(newVolume(claim))
	case named != "":
		volume, err := v.persistentVolumes.get("", named, func(*corev1.PersistentVolume) bool { return false })
		if volume == nil || err != nil {
			return nil, err
		}
		if volume.Spec.ClaimRef != nil && !volumehelpers.IsVolumeBoundToClaim(volume, claim) {
			b.why = event{eventType: corev1.EventTypeWarning, reason: reasonFailedBinding, message: fmt.Sprintf("volume %q already bound to a different claim.", named)}
			return nil, nil
		}
		if why := mismatch(volume, claim); why != "" && volume.Spec.ClaimRef == nil {
			b.why = event{eventType: corev1.EventTypeWarning, reason: reasonVolumeMismatch, message: fmt.Sprintf("Cannot bind to requested volume %q: %s", named, why)}
			return nil, nil
		}
		return v.reserve(volume, claim)
	}

	name := volumehelpers.GetPersistentVolumeClaimClass(claim)
	class, err := v.classes.get("", name, anyWillDo)
	if err != nil {
		return nil, err
	}
	var node *corev1.Node
	delayed := class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
	v.mu.Lock()
	if w := v.nodeNamed(claim.Annotations[volumehelpers.AnnSelectedNode]); w != nil && delayed {
		node = w.object
	}
	v.mu.Unlock()
	if b.volumes, err = v.offeredVolumes(); err != nil {
		return nil, err
	}
	if volume := matchingVolume(claim, b.volumes, node, delayed); volume != nil {
		return v.reserve(volume, claim)
	}

	b.onlyStatic = class != nil && class.Provisioner == noProvisioner
	volume := newVolume(claim)
	switch {
	case delayed && node == nil:
		b.why = event{eventType: corev1.EventTypeNormal, reason: reasonWaitForConsumer, message: "waiting for first consumer to be created before binding"}
	case !volumehelpers.PersistentVolumeClaimHasClass(claim): // where there is no default class, it stands in for one
		return v.provision(volume)
	case name == "":
		b.why = event{eventType: corev1.EventTypeNormal, reason: reasonFailedBinding, message: "no persistent volumes available for this claim and no storage class is set"}
	case class == nil:
		b.why = event{eventType: corev1.EventTypeWarning, reason: reasonProvisioningFailed, message: fmt.Sprintf("storageclass.storage.k8s.io %q not found", name)}
	case b.onlyStatic:
		b.why = event{eventType: corev1.EventTypeWarning, reason: reasonProvisioningFailed, message: "no volume plugin matched name: " + noProvisioner}
	default:
		volume.Spec.PersistentVolumeReclaimPolicy = ptr.Deref(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
		volume.Spec.NodeAffinity = inZoneOf(node)
		return v.provision(volume)
	}
	return nil, nil
}

// mismatch says, in the real controller's words, why a volume will not do for a claim that names it; "" if it will.
func mismatch(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) string {
	switch {
	case volume.DeletionTimestamp != nil:
		return fmt.Sprintf("the volume is marked for deletion %q", volume.Name)
	case volume.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0:
		return "requested PV is too small"
	case volumehelpers.GetPersistentVolumeClass(volume) != volumehelpers.GetPersistentVolumeClaimClass(claim):
		return "storageClassName does not match"
	case ptr.Deref(volume.Spec.VolumeAttributesClassName, "") != ptr.Deref(claim.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case volumehelpers.CheckVolumeModeMismatches(&claim.Spec, &volume.Spec):
		return "incompatible volumeMode"
	case !volumehelpers.CheckAccessModes(claim, volume):
		return "incompatible accessMode"
	}
	return ""
}

// asOffered returns a volume that no claim has taken as Available, and any other as it is.
func asOffered(volume *corev1.PersistentVolume) *corev1.PersistentVolume {
	if ref := volume.Spec.ClaimRef; ref != nil && ref.UID != "" {
		return volume
	}
	volume = volume.DeepCopy()
	volume.Status.Phase = corev1.VolumeAvailable
	return volume
}

func (v *binder) tendVolume(_ context.Context, w *worker[*corev1.PersistentVolume]) error {
	volume, gone := w.latest()
	offered := asOffered(volume)
	if gone || offered.Status.Phase == volume.Status.Phase {
		return nil
	}
	return w.keep(v.client.PersistentVolumes().UpdateStatus(v.requests, offered, metav1.UpdateOptions{}))
}

// offeredVolumes lists all volumes. It does not wait for tendVolume, so that a claim's choice depends on no race.
func (v *binder) offeredVolumes() ([]*corev1.PersistentVolume, error) {
	volumes, err := v.persistentVolumes.list()
	for i := range volumes {
		volumes[i] = asOffered(volumes[i])
	}
	return volumes, err
}

// matchingVolume picks among the volumes that exist, as the real controller and the scheduler do.
func matchingVolume(claim *corev1.PersistentVolumeClaim, volumes []*corev1.PersistentVolume, node *corev1.Node, delayed bool) *corev1.PersistentVolume {
	candidates := lists.Keep(volumes, func(v *corev1.PersistentVolume) bool { return volumehelpers.CheckAccessModes(claim, v) })
	match, _ := volumehelpers.FindMatchingVolume(claim, candidates, node, nil, delayed, true) // a bad selector matches none
	return match
}

func inZoneOf(node *corev1.Node) *corev1.VolumeNodeAffinity {
	if node == nil || node.Labels[corev1.LabelTopologyZone] == "" {
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{
			Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[corev1.LabelTopologyZone]},
		}},
	}}}}
}

func volumeName(claim *corev1.PersistentVolumeClaim) string { return "pvc-" + string(claim.UID) }

func capacity(claim *corev1.PersistentVolumeClaim) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: claim.Spec.Resources.Requests[corev1.ResourceStorage]}
}

func newVolume(claim *corev1.PersistentVolumeClaim) *corev1.PersistentVolume {
	name := volumeName(claim)
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      capacity(claim),
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              volumehelpers.GetPersistentVolumeClaimClass(claim),
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: nodeName, VolumeHandle: name},
			},
			ClaimRef: new(refTo("PersistentVolumeClaim", claim)),
		},
	}
}

func (v *binder) provision(volume *corev1.PersistentVolume) (*corev1.PersistentVolume, error) {
	if _, err := v.client.PersistentVolumes().Create(v.requests, volume, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, err
	}
	return v.setPhase(volume.Name, corev1.VolumeBound)
}

// reserve gives a volume that exists to a claim.
func (v *binder) reserve(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	if ref := volume.Spec.ClaimRef; ref == nil || ref.UID != claim.UID {
		volume = volume.DeepCopy()
		volume.Spec.ClaimRef = new(refTo("PersistentVolumeClaim", claim))
		if _, err := v.client.PersistentVolumes().Update(v.requests, volume, metav1.UpdateOptions{}); err != nil {
			return nil, err
		}
	}
	return v.setPhase(volume.Name, corev1.VolumeBound)
}

func (v *binder) setPhase(volume string, phase corev1.PersistentVolumePhase) (*corev1.PersistentVolume, error) {
	patch := fmt.Appendf(nil, `{"status":{"phase":%q}}`, phase)
	return v.client.PersistentVolumes().Patch(v.requests, volume, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
}

// releaseVolume deletes the volume that was made for a claim that has gone, unless it is to be kept.
func (v *binder) releaseVolume(claim *corev1.PersistentVolumeClaim) error {
	v.turn.Lock()
	defer v.turn.Unlock()
	volumes, name := v.client.PersistentVolumes(), volumeName(claim)
	if v.opts.Cluster != nil {
		volume, err := volumes.Get(v.requests, cmp.Or(claim.Spec.VolumeName, name), metav1.GetOptions{})
		if err != nil || volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID != claim.UID {
			return err
		}
		if name = volume.Name; volume.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete {
			_, err = v.setPhase(name, corev1.VolumeReleased)
			return err
		}
	}
	if err := volumes.Delete(v.requests, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	const unprotect = `{"metadata":{"$deleteFromPrimitiveList/finalizers":["kubernetes.io/pv-protection"]}}`
	_, err := volumes.Patch(v.requests, name, types.StrategicMergePatchType, []byte(unprotect), metav1.PatchOptions{})
	return err
}
