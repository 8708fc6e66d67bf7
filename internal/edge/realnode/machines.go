package realnode

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

const (
	// noticeLimit is well above the 50 s after which Kubernetes gives a silent node up.
	noticeLimit = 3 * time.Minute
	noticePoll  = 500 * time.Millisecond
	// drainEvery is kubectl's wait after a refusal.
	drainEvery = 5 * time.Second
)

// A machine is what the faults on pods have done to one node.
type machine struct {
	// victims has the pod by which each failure struck.
	victims        map[kubelet.Failure]*corev1.Pod
	cordoned, lost bool
	drainAt        time.Duration
}

// tendMachines carries out the failures that strike a node. It returns when a drain is to be tried again, or 0.
func (n *Node) tendMachines(ctx context.Context) (again time.Duration, err error) {
	living := map[string][]*corev1.Pod{}
	for _, p := range n.pods {
		if name := p.Spec.NodeName; name != "" && p.DeletionTimestamp == nil {
			living[name] = append(living[name], p.Pod)
			if n.machines[name] == nil {
				n.machines[name] = &machine{victims: map[kubelet.Failure]*corev1.Pod{}}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(n.machines)) {
		m, pods := n.machines[name], living[name]
		slices.SortFunc(pods, func(a, b *corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
		lost, drained := n.strikesMachine(m, pods, kubelet.NodeLoss), n.strikesMachine(m, pods, kubelet.Drain)
		if cordoned := n.strikesMachine(m, pods, kubelet.Cordon) || drained; cordoned != m.cordoned {
			m.cordoned = cordoned
			err = errors.Join(err, n.cordon(ctx, name, cordoned))
		}
		if lost != m.lost {
			m.lost = lost
			err = errors.Join(err, n.Lose(ctx, name, lost))
		}
		if drained && len(pods) > 0 && m.drainAt <= n.Log.Now() {
			m.drainAt = n.Log.Now() + drainEvery
			err = errors.Join(err, n.drain(ctx, pods))
		}
		if drained && len(pods) > 0 {
			again = max(again, m.drainAt)
		}
	}
	return again, err
}

func (n *Node) strikesMachine(m *machine, pods []*corev1.Pod, failure kubelet.Failure) bool {
	if victim := m.victims[failure]; victim != nil && n.Strikes(victim, nil, failure) {
		return true
	}
	i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodRunning && n.Strikes(pod, nil, failure)
	})
	if i < 0 {
		delete(m.victims, failure)
		return false
	}
	m.victims[failure] = pods[i]
	return true
}

func (n *Node) cordon(ctx context.Context, name string, on bool) error {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
	_, err := n.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (n *Node) drain(ctx context.Context, pods []*corev1.Pod) (err error) {
	for _, pod := range pods {
		if owner := metav1.GetControllerOf(pod); owner == nil || owner.Kind != "DaemonSet" {
			err = errors.Join(err, n.evict(ctx, pod))
		}
	}
	return err
}

// evict takes a refusal, such as a disruption budget's, for an answer.
func (n *Node) evict(ctx context.Context, pod *corev1.Pod) error {
	err := n.Client.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
		MaxRetries(0). // a refusal may ask for a wait of 10 s
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).Do(ctx).Error()
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return nil
	}
	return err
}

// Lose stops or starts a node's kubelet, and returns once Kubernetes has noticed. Its containers go on, as behind a partition.
func (n *Node) Lose(ctx context.Context, name string, lost bool) error {
	// The guard of a cluster that has other users refuses this, unless the node is allowed.
	if _, err := n.Client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, []byte("{}"), metav1.PatchOptions{}); lost && err != nil {
		return err
	}
	script := "systemctl start kubelet"
	if lost {
		script = "systemctl stop kubelet"
	}
	n.cutOff.Store(name, lost)
	n.noticing.Add(1)
	defer n.Recheck()
	defer n.noticing.Add(-1)
	if err := n.Shell(ctx, name, nil, script); err != nil {
		return err
	}
	// Nothing of a run's announces it, as the history has no changes that Kubernetes makes to others' objects.
	err := wait.PollUntilContextTimeout(ctx, noticePoll, noticeLimit, true, func(ctx context.Context) (bool, error) {
		node, err := n.Admin.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		return err == nil && podinfo.Unreachable(node) == lost, err
	})
	if err != nil {
		return fmt.Errorf("waiting for Kubernetes to notice `%s` on the node %s: %w", script, name, err)
	}
	return nil
}

func (n *Node) isCutOff(p *pod) bool {
	lost, _ := n.cutOff.Load(p.Spec.NodeName)
	return lost == true
}

// restoreMachines undoes what the faults have left.
func (n *Node) restoreMachines(ctx context.Context) (err error) {
	for name, lost := range n.cutOff.Range {
		if lost == true {
			err = errors.Join(err, n.Lose(ctx, name.(string), false))
		}
	}
	for name, m := range n.machines {
		if m.cordoned {
			err = errors.Join(err, n.cordon(ctx, name, false))
		}
	}
	return err
}
