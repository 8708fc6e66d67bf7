package kubelet

import (
	"context"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tendService gives a LoadBalancer its address, as a cloud would.
func (k *Kubelet) tendService(ctx context.Context, w *worker[*corev1.Service]) error {
	wants := func() (*corev1.Service, bool) {
		s, gone := w.latest()
		return s, !gone && s.DeletionTimestamp == nil && s.Spec.Type == corev1.ServiceTypeLoadBalancer &&
			s.Spec.LoadBalancerClass == nil && len(s.Status.LoadBalancer.Ingress) == 0
	}
	if _, ok := wants(); !ok {
		return nil
	}
	k.opts.Pace(ctx)
	service, ok := wants()
	if !ok || ctx.Err() != nil {
		return nil
	}
	service = service.DeepCopy()
	ip := service.Spec.LoadBalancerIP
	if _, err := netip.ParseAddr(ip); err != nil {
		k.mu.Lock()
		ip = k.addresses.unused()
		k.mu.Unlock()
	}
	service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: ip}}
	return w.keep(k.client.Services(service.Namespace).UpdateStatus(k.requests, service, metav1.UpdateOptions{}))
}
