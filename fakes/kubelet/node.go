package kubelet

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/version"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// The first node.
const (
	nodeName = "fake-node"
	hostIP   = "192.0.2.1"
)

func registerNode(ctx context.Context, nodes corev1client.NodeInterface, node *corev1.Node) error {
	node, err := nodes.Create(ctx, node, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err != nil || len(node.Spec.Taints) == 0 {
		return err
	}
	// Admission taints a new node as not ready, and no controller here lifts that.
	_, err = nodes.Patch(ctx, node.Name, types.MergePatchType, []byte(`{"spec":{"taints":null}}`), metav1.PatchOptions{})
	return err
}

// serverVersion is what the nodes report as their kubelet's.
func serverVersion(ctx context.Context, client rest.Interface) (string, error) {
	body, err := client.Get().AbsPath("/version").DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var info version.Info
	err = json.Unmarshal(body, &info)
	return info.GitVersion, err
}

func addressOf(node *corev1.Node) string {
	for _, a := range node.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			return a.Address
		}
	}
	return ""
}

// nodeConditions has them in a real kubelet's order. Some controllers take the last for Ready.
func nodeConditions(lost bool, now metav1.Time) []corev1.NodeCondition {
	all := []corev1.NodeCondition{
		{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: corev1.NodePIDPressure, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady", Message: "kubelet is posting ready status"},
	}
	for i := range all {
		c := &all[i]
		if c.LastHeartbeatTime, c.LastTransitionTime = now, now; lost {
			c.Status, c.Reason, c.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		}
	}
	return all
}

// A nodeState is what has been done to a node.
type nodeState struct {
	// Guarded by k.mu. cutOff is what Lose asked for, and lost what the node's pods go by.
	cutOff, lost bool

	// These belong to the node's worker. victims has the pod by which each failure struck.
	victims                       map[Failure]*corev1.Pod
	cordoned, tainted, unreported bool
	refusals                      int
}

// stateOf and nodeNamed are called with k.mu held.
func (k *Kubelet) stateOf(node string) *nodeState {
	if k.nodeStates[node] == nil {
		k.nodeStates[node] = &nodeState{victims: map[Failure]*corev1.Pod{}}
	}
	return k.nodeStates[node]
}

func (k *Kubelet) nodeNamed(name string) *worker[*corev1.Node] {
	for _, w := range k.nodes.workers {
		if w.object.Name == name && !w.gone {
			return w
		}
	}
	return nil
}

// tendNode does the work of the node lifecycle controller, and of the failures that strike a node.
func (k *Kubelet) tendNode(_ context.Context, w *worker[*corev1.Node]) error {
	node, gone := w.latest()
	if gone {
		return nil
	}
	k.mu.Lock()
	state := k.stateOf(node.Name)
	cutOff := state.cutOff
	var pods []*corev1.Pod
	for _, p := range k.pods {
		if p.pod.Spec.NodeName == node.Name && p.pod.DeletionTimestamp == nil && !p.deleted {
			pods = append(pods, p.pod)
		}
	}
	k.mu.Unlock()
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })

	lost, drained := k.strikesNode(state, pods, NodeLoss) || cutOff, k.strikesNode(state, pods, Drain)
	if err := k.showNode(w, state, k.strikesNode(state, pods, Cordon) || drained, lost); err != nil {
		return err
	}
	k.mu.Lock()
	if state.lost != lost {
		state.lost = lost
		for _, p := range k.pods {
			p.wake()
		}
	}
	k.mu.Unlock()
	if !drained {
		state.refusals = 0
		return nil
	}
	return k.drain(w, state, pods)
}

func (k *Kubelet) strikesNode(state *nodeState, pods []*corev1.Pod, f Failure) bool {
	if victim := state.victims[f]; victim != nil && k.opts.Faults(victim, nil, f) {
		return true
	}
	delete(state.victims, f)
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodRunning && k.opts.Faults(pod, nil, f) {
			state.victims[f] = pod
			return true
		}
	}
	return false
}

// showNode writes only what changes, so that it leaves alone what others have done to the node.
func (k *Kubelet) showNode(w *worker[*corev1.Node], state *nodeState, cordoned, lost bool) error {
	node, _ := w.latest()
	if lost != state.unreported {
		node = node.DeepCopy()
		node.Status.Conditions = nodeConditions(lost, k.now())
		if err := w.keep(k.client.Nodes().UpdateStatus(k.requests, node, metav1.UpdateOptions{})); err != nil {
			return err
		}
		state.unreported = lost
		node, _ = w.latest()
	}
	want := node.DeepCopy()
	if cordoned != state.cordoned {
		want.Spec.Unschedulable = cordoned
	}
	setTaint(want, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, want.Spec.Unschedulable, k.now())
	if lost != state.tainted {
		setTaint(want, corev1.TaintNodeUnreachable, corev1.TaintEffectNoSchedule, lost, k.now())
		setTaint(want, corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute, lost, k.now())
	}
	if !equality.Semantic.DeepEqual(want.Spec, node.Spec) {
		if err := w.keep(k.client.Nodes().Update(k.requests, want, metav1.UpdateOptions{})); err != nil {
			return err
		}
	}
	state.cordoned, state.tainted = cordoned, lost
	return nil
}

func setTaint(node *corev1.Node, key string, effect corev1.TaintEffect, set bool, now metav1.Time) {
	is := func(t corev1.Taint) bool { return t.Key == key && t.Effect == effect }
	if !set {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, is)
	} else if !slices.ContainsFunc(node.Spec.Taints, is) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: &now})
	}
}

// drain evicts all but a DaemonSet's pods. After a refusal it tries again when a budget changes, or else after a back-off.
func (k *Kubelet) drain(w *worker[*corev1.Node], state *nodeState, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
			continue
		}
		refused, err := k.evict(pod)
		if err != nil {
			return err
		}
		if refused && w.retryAt.IsZero() {
			state.refusals++
			w.retryAt = time.Now().Add(backOffAfter(k.opts.BackOff, state.refusals))
		}
	}
	if w.retryAt.IsZero() {
		return nil
	}
	return k.budgets.start()
}

// evict reports whether the server refused, as a budget or a webhook may.
func (k *Kubelet) evict(pod *corev1.Pod) (refused bool, err error) {
	err = k.client.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0). // a refusal may ask for a wait of 10 s
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).Do(k.requests).Error()
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return !routine(err), nil
	}
	return false, err
}
