package outside

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

const clusterDomain = ".cluster.local"

// A target is what a host and a port stand for.
type target struct {
	host string
	port int
	// fullName is what the cluster's DNS calls it, if anything.
	fullName string
	// names and ports have all that a fake may know it by.
	names []string
	ports []int
	// service is set if the host is a Service's.
	service *corev1.Service
	// pods are those behind it, and up those of them that take connections.
	pods, up []*corev1.Pod
}

func (t target) call(protocol history.Protocol) history.Request {
	r := history.Request{Actor: history.Controller, Protocol: protocol, Host: t.host, Port: t.port}
	if t.service != nil {
		r.Host = t.fullName
	}
	if pod := t.pod(); pod != nil {
		r.Pod = podID(pod)
	}
	return r
}

// pod is the one that answers, or nil.
func (t target) pod() *corev1.Pod { return cmp.Or(t.up...) }

// podPort is where a connection arrives in that pod.
func (t target) podPort() int {
	if t.service != nil && !headless(t.service) && t.pod() != nil {
		for _, port := range t.service.Spec.Ports {
			if int(port.Port) == t.port {
				return targetPort(port, t.pod())
			}
		}
	}
	return t.port
}

func (t target) namespace() string {
	switch {
	case t.service != nil:
		return t.service.Namespace
	case len(t.pods) > 0:
		return t.pods[0].Namespace
	}
	return ""
}

// locate looks a name or an address up among the Services and the pods.
func (all *Services) locate(host string, port int) target {
	defer all.keepWaiting()()
	t := all.find(host, port)
	t.up = lists.Drop(t.up, all.isLost)
	return t
}

func (all *Services) find(host string, port int) target {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	t := target{host: host, port: port, names: []string{host}, ports: []int{port}}
	services, pods := all.Cluster.Services(all.open), all.Cluster.Pods(all.open, metav1.NamespaceAll)
	for i := range services {
		if slices.Contains(serviceNames(&services[i]), host) {
			t.atService(&services[i], pods)
			return t
		}
	}
	for i := range pods {
		// The address of a pod that has ended may be another's by now.
		if names := podNames(&pods[i], services); slices.Contains(names, host) && len(t.up) == 0 {
			t.atPod(&pods[i], names, services)
		}
	}
	return t
}

func (t *target) atService(service *corev1.Service, pods []corev1.Pod) {
	t.service, t.names = service, append(serviceNames(service), service.Spec.ExternalName)
	t.fullName = t.names[0]
	i := slices.IndexFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return int(p.Port) == t.port })
	for j := range pods {
		if pod := &pods[j]; podinfo.Selects(service, pod.Namespace, pod.Labels) {
			if t.pods = append(t.pods, pod); published(service, pod) && (i >= 0 || t.port == 0 || headless(service)) {
				t.up = append(t.up, pod)
			}
			if i >= 0 {
				t.ports = append(t.ports, targetPort(service.Spec.Ports[i], pod))
			}
		}
	}
}

func (t *target) atPod(pod *corev1.Pod, names []string, services []corev1.Service) {
	t.pods, t.names = []*corev1.Pod{pod}, append(names, pod.Name)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, t.host+".") || name == t.host }); i >= 0 {
		t.fullName = names[i]
	}
	if runs(pod) {
		t.up = t.pods
	}
	for i := range services {
		if service := &services[i]; podinfo.Selects(service, pod.Namespace, pod.Labels) {
			t.names = append(t.names, serviceNames(service)...)
			for _, port := range service.Spec.Ports {
				if targetPort(port, pod) == t.port {
					t.ports = append(t.ports, int(port.Port))
				}
			}
		}
	}
}

// serviceAt returns the first fake that answers a target, and narrows the target to that fake's pods.
func (all *Services) serviceAt(t *target) (*service, refusal) {
	for _, s := range all.services {
		if !s.Listens() || len(s.Ports) > 0 && !slices.ContainsFunc(t.ports, func(port int) bool { return slices.Contains(s.Ports, port) }) {
			continue
		}
		if own := lists.Keep(t.up, s.Pods.Fits); len(own) > 0 && s.Pods != nil {
			if t.up = lists.Keep(own, s.answersFor); len(t.up) > 0 {
				return s, ""
			}
		}
		if slices.ContainsFunc(t.names, s.ServesHost) {
			return s, ""
		}
	}
	if len(t.up) == 0 && (len(t.pods) > 0 || t.service != nil && len(t.service.Spec.Selector) > 0) {
		return nil, nothingIsUp
	}
	return nil, noFake
}

// answersFor is false of a pod in which only a sidecar runs, if the fake follows the life of the first container.
func (s *service) answersFor(pod *corev1.Pod) bool {
	return s.roster == nil || firstContainer(pod).State.Running != nil
}

// serviceNames begins with the full name, and ends with the addresses.
func serviceNames(service *corev1.Service) []string {
	names := append(shortened(service.Name+"."+service.Namespace), service.Name)
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		names = append(names, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return append(names, service.Spec.ClusterIP)
}

// podNames has the pod's address, and the names that the cluster's DNS has for it now.
func podNames(pod *corev1.Pod, services []corev1.Service) []string {
	dashed := strings.ReplaceAll(pod.Status.PodIP, ".", "-")
	names := []string{pod.Status.PodIP, dashed + "." + pod.Namespace + ".pod" + clusterDomain, dashed + "." + pod.Namespace + ".pod"}
	for i := range services {
		if service := &services[i]; podinfo.Selects(service, pod.Namespace, pod.Labels) && published(service, pod) {
			own := dashed
			if pod.Spec.Subdomain == service.Name {
				own = cmp.Or(pod.Spec.Hostname, own)
			}
			names = append(append(names, shortened(own+"."+service.Name+"."+service.Namespace)...), own+"."+service.Name)
		}
	}
	return names
}

// shortened has a name in a namespace in full, and as a pod's search path lets one write it.
func shortened(name string) []string {
	return []string{name + ".svc" + clusterDomain, name + ".svc", name}
}

func headless(service *corev1.Service) bool { return service.Spec.ClusterIP == corev1.ClusterIPNone }

// published reports whether a Service that selects a pod sends it traffic.
func published(service *corev1.Service, pod *corev1.Pod) bool {
	ready := pod.DeletionTimestamp == nil && podinfo.Ready(pod)
	return pod.Status.PodIP != "" && (ready || service.Spec.PublishNotReadyAddresses)
}

func targetPort(port corev1.ServicePort, pod *corev1.Pod) int {
	for _, container := range pod.Spec.Containers {
		for _, p := range container.Ports {
			if p.Name != "" && p.Name == port.TargetPort.StrVal {
				return int(p.ContainerPort)
			}
		}
	}
	return int(cmp.Or(port.TargetPort.IntVal, port.Port))
}
