package step

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

var nodeResource = corev1.SchemeGroupVersion.WithResource("nodes")

// nodes takes the node steps, and remembers what they have left to undo.
type nodes struct {
	client         dynamic.Interface
	log            *history.Log
	wait           *wait.Waiter
	lose           func(ctx context.Context, name string, lost bool) error
	cordoned, lost sets.Set[string]
}

func (n *nodes) change(ctx context.Context, change *scenario.NodeChange) error {
	names, err := n.meant(ctx, change)
	for i := 0; i < len(names) && err == nil; i++ {
		err = n.do(ctx, change.Do, names[i])
	}
	if err != nil || change.Do != scenario.Drain {
		return err
	}
	return evictAll(ctx, n.wait, n.client, func() []*corev1.Pod {
		return slices.DeleteFunc(ownPods(n.log), func(pod *corev1.Pod) bool {
			owner := metav1.GetControllerOf(pod)
			return !slices.Contains(names, pod.Spec.NodeName) || owner != nil && owner.Kind == "DaemonSet"
		})
	})
}

func (n *nodes) meant(ctx context.Context, change *scenario.NodeChange) (names []string, err error) {
	if change.Pod != nil {
		for _, pod := range podsThatFit(n.log, change.Pod) {
			if pod.Spec.NodeName != "" {
				return []string{pod.Spec.NodeName}, nil
			}
		}
		return nil, unmet(fmt.Sprintf("could not %s the node of Pod/%s: no such pod is on a node", change.Do, change.Pod.Text))
	}
	list, err := n.client.Resource(nodeResource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	var all []string
	for _, node := range list.Items {
		if all = append(all, node.GetName()); scenario.Glob(change.Name, node.GetName()) {
			names = append(names, node.GetName())
		}
	}
	if len(names) == 0 {
		return nil, change.Pos.Mistakef("no node is named %q; the cluster has %s", change.Name, strings.Join(all, ", "))
	}
	return names, nil
}

// do returns once the history shows the change.
func (n *nodes) do(ctx context.Context, action scenario.NodeAction, name string) (err error) {
	on := action != scenario.Uncordon && action != scenario.Recover
	marked, shows := n.cordoned, func(node *corev1.Node) bool { return node.Spec.Unschedulable }
	if action == scenario.Lose || action == scenario.Recover {
		marked, shows = n.lost, podinfo.Unreachable
		err = n.lose(ctx, name, on)
	} else {
		patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
		_, err = n.client.Resource(nodeResource).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
	if apierrors.IsForbidden(err) {
		return err // nothing has changed
	}
	if !on {
		marked.Delete(name)
		return client.IgnoreNotFound(err) // a fault may still hold it, so there is nothing to wait for
	}
	if marked.Insert(name); err == nil {
		n.wait.Until(ctx, wait.At(n.wait.Now()+wait.RecordLimit), func() bool {
			return slices.ContainsFunc(listAs[corev1.Node](n.log, "Node."), func(node *corev1.Node) bool { return node.Name == name && shows(node) })
		})
	}
	return err
}

// RestoreNodes uncordons and recovers those that the steps left otherwise.
func (t *Taker) RestoreNodes(ctx context.Context) (err error) {
	for _, name := range sets.List(t.nodes.lost) {
		err = errors.Join(err, t.nodes.do(ctx, scenario.Recover, name))
	}
	for _, name := range sets.List(t.nodes.cordoned) {
		err = errors.Join(err, t.nodes.do(ctx, scenario.Uncordon, name))
	}
	return err
}
