package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

const claimTaken = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"

// A placement is the node that a pod would get now, or else why it fits none of so many.
type placement struct {
	node, misfit string
	nodes        int
	// delayed names its claims that wait for that node.
	delayed []string
}

func (k *Kubelet) schedules(pod *corev1.Pod) bool {
	c := k.opts.Cluster
	return c == nil || !c.NoScheduler && pod.Spec.SchedulerName == corev1.DefaultSchedulerName
}

// place finds a pod's placement. With promise, other pods reckon with it from now on.
func (w *podWorker) place(pod *corev1.Pod, promise bool) (p placement, err error) {
	k := w.k
	s := &scheduling{pod: pod, requests: requestsOf(pod)}
	if p.misfit, p.delayed, err = k.claimsOf(s); err != nil || k.opts.Cluster == nil {
		p.node = nodeName
		return p, err
	}
	if selectsNamespaces(pod) {
		if err := k.namespaces.start(); err != nil {
			return p, err
		}
	}

	k.mu.Lock()
	defer k.mu.Unlock()
	s.labelsOf = func(namespace string) map[string]string {
		if known, ok := k.namespaces.objects[types.NamespacedName{Name: namespace}]; ok {
			return known.Labels
		}
		return map[string]string{corev1.LabelMetadataName: namespace}
	}
	sites := map[string]*site{}
	for _, node := range k.nodes.workers {
		if !node.gone {
			s.sites = append(s.sites, &site{Node: node.object})
			sites[node.object.Name] = s.sites[len(s.sites)-1]
		}
	}
	slices.SortFunc(s.sites, func(a, b *site) int { return strings.Compare(a.Name, b.Name) })
	for _, other := range k.pods {
		if at := sites[cmp.Or(other.pod.Spec.NodeName, other.promised)]; at != nil && other != w && !other.deleted && !podinfo.Ended(other.pod) {
			at.pods = append(at.pods, resident{other.pod, other.requests})
		}
	}
	if p.nodes = len(s.sites); p.misfit == "" {
		p.node, p.misfit = s.choose()
	}
	if promise {
		w.promised = p.node
	}
	return p, nil
}

// claimsOf binds those of the pod's claims that need no node, and gives s the limits
// that they set. It returns why no node will do, if none will, and the claims that wait for one.
func (k *Kubelet) claimsOf(s *scheduling) (misfit string, delayed []string, err error) {
	for i := range s.pod.Spec.Volumes {
		volume := &s.pod.Spec.Volumes[i]
		name := k.claimOf(s.pod, volume)
		if name == "" {
			continue
		}
		b, err := k.binder.bindClaim(s.pod.Namespace, name, "")
		switch {
		case err != nil:
			return "", nil, err
		case b.claim == nil && volume.Ephemeral != nil:
			return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name), nil, nil
		case b.claim == nil:
			return fmt.Sprintf("persistentvolumeclaim %q not found", name), nil, nil
		case b.claim.DeletionTimestamp != nil:
			return fmt.Sprintf("persistentvolumeclaim %q is being deleted", name), nil, nil
		case k.opts.Cluster == nil:
		case b.bound():
			bound, err := k.persistentVolumes.get("", b.claim.Spec.VolumeName, anyWillDo)
			if err != nil {
				return "", nil, err
			}
			s.volumes = append(s.volumes, volumeLimit{"node(s) didn't match PersistentVolume's node affinity", func(node *corev1.Node) bool {
				return bound == nil || volumehelpers.CheckNodeAffinity(bound, node.Labels) == nil
			}})
		case b.why.reason == reasonWaitForConsumer:
			delayed = append(delayed, name)
			s.volumes = append(s.volumes, volumeLimit{"node(s) didn't find available persistent volumes to bind", func(node *corev1.Node) bool {
				return !b.onlyStatic || matchingVolume(b.claim, b.volumes, node, true) != nil
			}})
		default:
			return "pod has unbound immediate PersistentVolumeClaims", nil, nil
		}
		if slices.Contains(b.claim.Spec.AccessModes, corev1.ReadWriteOncePod) {
			s.volumes = append(s.volumes, volumeLimit{claimTaken, func(*corev1.Node) bool { return !s.inUse(b.claim) }})
		}
	}
	return "", delayed, nil
}

// schedule binds a pod, and returns its node. It returns "" if things have changed and the pod must be looked at again.
func (w *podWorker) schedule(pod *corev1.Pod) (node string, err error) {
	k := w.k
	if k.opts.Cluster == nil {
		return nodeName, w.bind(pod, nodeName)
	}
	p, err := w.place(pod, true)
	if err != nil || p.node == "" {
		return "", err
	}
	defer func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		if w.promised = ""; w.pod.Spec.NodeName == "" && err == nil {
			k.wakeUnbound()
		}
	}()
	if current, err := k.isCurrent(p.node); err != nil || !current {
		return "", err
	}
	for _, claim := range p.delayed {
		if b, err := k.binder.bindClaim(pod.Namespace, claim, p.node); err != nil || !b.bound() {
			return "", err
		}
	}
	return p.node, w.bind(pod, p.node)
}

// isCurrent asks the server whether a node is as the watch has it, so that no pod slips past a cordon that came before it.
func (k *Kubelet) isCurrent(name string) (bool, error) {
	node, err := k.client.Nodes().Get(k.requests, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	w := k.nodeNamed(name)
	if w == nil {
		return false, nil
	}
	current := !isNewer(node, w.object)
	w.observe(node)
	return current, nil
}

// wakeUnbound has the pods without a node try again. The caller holds k.mu.
func (k *Kubelet) wakeUnbound() {
	for _, w := range k.pods {
		if w.pod.Spec.NodeName == "" {
			w.wake()
		}
	}
}
