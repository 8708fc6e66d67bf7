package kubelet

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
)

// Pod addresses come from the blocks that RFC 5737 sets aside for
// documentation, which no network routes. The Endpoints API refuses loopback.
var podNetworks = [...]string{"198.51.100", "203.0.113", "192.0.2"}

const (
	hostsPerNetwork = 253 // .2 to .254
	poolSize        = len(podNetworks) * hostsPerNetwork
)

// addressPool hands out addresses in turn, so that a pod's successor gets a
// new one. When all are in use, pods share.
type addressPool struct {
	next  int
	users map[string]int
}

func (p *addressPool) take(pod *corev1.Pod) string {
	switch {
	case pod.Status.PodIP != "":
		return p.reserve(pod.Status.PodIP)
	case pod.Spec.HostNetwork:
		return p.reserve(hostIP)
	}
	return p.reserve(p.unused())
}

func (p *addressPool) unused() (ip string) {
	// One more than a full round, so that sharing moves on too.
	for range poolSize + 1 {
		ip = fmt.Sprintf("%s.%d", podNetworks[p.next/hostsPerNetwork], 2+p.next%hostsPerNetwork)
		p.next = (p.next + 1) % poolSize
		if p.users[ip] == 0 {
			break
		}
	}
	return ip
}

func (p *addressPool) reserve(ip string) string {
	if p.users == nil {
		p.users = map[string]int{}
	}
	p.users[ip]++
	return ip
}

func (p *addressPool) release(ip string) {
	if p.users[ip]--; p.users[ip] == 0 {
		delete(p.users, ip)
	}
}
