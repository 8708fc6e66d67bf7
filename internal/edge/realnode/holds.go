package realnode

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
)

const (
	// roomPrefix begins a label that an unschedulable pod selects, and that no node has.
	roomPrefix = "unsettle.dev/room-"
	// slowVolume is the volume of a pending pod, whose ConfigMap does not exist.
	slowVolume = "unsettle-slow-volume"
	// finalizer keeps a pod that is stuck terminating.
	finalizer = "unsettle.dev/stuck-terminating"
)

// tendHolds asks about the lasting failures, and lets the pod go from those that do not strike it.
func (n *Node) tendHolds(ctx context.Context, p *pod, _ bool) (err error) {
	over := func(failure kubelet.Failure) bool {
		if held, met := p.held[failure]; met && !held {
			return false
		}
		if p.held[failure] = n.Faults.StrikesPod(p.asWritten(), nil, failure); !p.held[failure] {
			p.since = n.Log.Now()
		}
		return !p.held[failure]
	}
	if p.DeletionTimestamp != nil {
		if slices.Contains(p.Finalizers, finalizer) && over(kubelet.StuckTerminating) {
			return n.patch(ctx, p, map[string]any{"$deleteFromPrimitiveList/finalizers": []string{finalizer}}, nil)
		}
		return nil
	}
	for label := range p.Spec.NodeSelector {
		if strings.HasPrefix(label, roomPrefix) && over(kubelet.Unschedulable) {
			n.labels = append(n.labels, label)
			err = n.labelNodes(ctx, map[string]any{label: "true"})
		}
	}
	for _, volume := range p.Spec.Volumes {
		if volume.Name == slowVolume && p.Spec.NodeName != "" && over(kubelet.Pending) {
			p.mountsBy = n.Log.Now() + min(n.Log.Now()-p.began, maxMountBackOff) + lateRestart
			awaited := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: volume.ConfigMap.Name}}
			_, failure := n.Client.CoreV1().ConfigMaps(p.Namespace).Create(ctx, awaited, metav1.CreateOptions{})
			err = errors.Join(err, failure)
		}
	}
	if !p.guarded && n.planned(p.asWritten(), nil, kubelet.StuckTerminating) {
		p.guarded = true
		// It is invalid if the pod has been deleted meanwhile.
		if failure := n.patch(ctx, p, map[string]any{"finalizers": []string{finalizer}}, nil); !apierrors.IsInvalid(failure) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

// patch cannot reach a successor of the same name, as a UID does not change.
func (n *Node) patch(ctx context.Context, p *pod, metadata, spec map[string]any) error {
	metadata["uid"] = p.UID
	patch := map[string]any{"metadata": metadata}
	if spec != nil {
		patch["spec"] = spec
	}
	body, _ := json.Marshal(patch) // plain data
	_, err := n.Client.CoreV1().Pods(p.Namespace).Patch(ctx, p.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) && strings.Contains(err.Error(), "metadata.uid") {
		return nil
	}
	return err
}

func (n *Node) labelNodes(ctx context.Context, labels map[string]any) error {
	nodes, err := n.Admin.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"labels": labels}}) // plain data
	for _, node := range nodes.Items {
		if _, err := n.Admin.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// Restore leaves the nodes as they were. Run must have returned.
func (n *Node) Restore(ctx context.Context) error {
	return errors.Join(n.restoreMachines(ctx), n.restoreLabels(ctx))
}

func (n *Node) restoreLabels(ctx context.Context) error {
	if len(n.labels) == 0 {
		return nil
	}
	removed := map[string]any{}
	for _, label := range n.labels {
		removed[label] = nil
	}
	return n.labelNodes(ctx, removed)
}

func (n *Node) tendKill(ctx context.Context, p *pod, recheck bool) error {
	if p.askedKill = p.askedKill && !recheck; p.askedKill || p.killed || p.DeletionTimestamp != nil || p.Status.Phase != corev1.PodRunning {
		return nil
	}
	p.askedKill, p.killed = true, n.Faults.StrikesPod(p.asWritten(), nil, kubelet.Kill)
	if !p.killed && n.Faults.StrikesPod(p.asWritten(), nil, kubelet.Evict) {
		return n.evict(ctx, p.Pod)
	}
	if !p.killed {
		return nil
	}
	p.since = n.Log.Now()
	return n.Client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64), Preconditions: metav1.NewUIDPreconditions(string(p.UID)),
	})
}
