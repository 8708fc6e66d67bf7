package outside

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A Cluster lists what is there now. The history will not do, as a controller may see a pod before it does.
type Cluster interface {
	Pods(ctx context.Context, namespace string) []corev1.Pod
	Services(ctx context.Context) []corev1.Service
	Secrets(ctx context.Context, namespace string) []corev1.Secret
	// IsLost reports whether a node has stopped reporting.
	IsLost(ctx context.Context, node string) bool
}

// Live is the Cluster behind a client. It is empty if the API server fails, which ends the run in any case.
type Live struct{ Client corev1client.CoreV1Interface }

// Pods implements Cluster.
func (l Live) Pods(ctx context.Context, namespace string) []corev1.Pod {
	list, _ := l.Client.Pods(namespace).List(ctx, metav1.ListOptions{})
	return list.Items
}

// Services implements Cluster.
func (l Live) Services(ctx context.Context) []corev1.Service {
	list, _ := l.Client.Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	return list.Items
}

// Secrets implements Cluster.
func (l Live) Secrets(ctx context.Context, namespace string) []corev1.Secret {
	list, _ := l.Client.Secrets(namespace).List(ctx, metav1.ListOptions{})
	return list.Items
}

// IsLost implements Cluster.
func (l Live) IsLost(ctx context.Context, name string) bool {
	node, err := l.Client.Nodes().Get(ctx, name, metav1.GetOptions{})
	return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	})
}
