package outside

import (
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// mostRecords fit in a reply of 512 bytes.
const mostRecords = 16

// Resolve implements process.World. It has IPv4 addresses, and no other records.
func (all *Services) Resolve(query []byte) []byte {
	return all.resolve(query, func(t target) { all.refuse(t.call(history.DNS), 0, noFake) })
}

// resolve calls unknown with a name that neither the cluster nor a fake has.
func (all *Services) resolve(query []byte, unknown func(target)) []byte {
	var m dnsmessage.Message
	if m.Unpack(query) != nil || len(m.Questions) != 1 {
		return nil
	}
	q := m.Questions[0]
	m.Response, m.Authoritative, m.RecursionAvailable, m.Additionals = true, true, true, nil
	t := all.locate(q.Name.String(), 0)
	addresses := all.addressesOf(t)
	if len(addresses) == 0 {
		m.RCode = dnsmessage.RCodeNameError
		if q.Type == dnsmessage.TypeA && t.namespace() == "" && !isThisMachine(t.host) && !all.isUnderService(t.host) {
			unknown(t)
		}
	}
	name := q.Name
	// Operators learn the cluster's domain from the canonical name of a Service.
	if full, err := dnsmessage.NewName(t.fullName + "."); err == nil && len(addresses) > 0 && t.fullName != "" && t.fullName != t.host {
		m.Answers, name = []dnsmessage.Resource{record(name, &dnsmessage.CNAMEResource{CNAME: full})}, full
	}
	for _, address := range addresses[:min(len(addresses), mostRecords)] {
		if q.Type == dnsmessage.TypeA {
			m.Answers = append(m.Answers, record(name, &dnsmessage.AResource{A: address.As4()}))
		}
	}
	reply, _ := m.Pack() // nil is no reply
	return reply
}

func record(name dnsmessage.Name, body dnsmessage.ResourceBody) dnsmessage.Resource {
	return dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: name, Class: dnsmessage.ClassINET}, Body: body}
}

// isUnderService knows the name of a pod that is not there yet.
func (all *Services) isUnderService(host string) bool {
	_, parent, _ := strings.Cut(host, ".")
	return parent != "" && all.locate(parent, 0).service != nil
}

// isThisMachine knows the name that libraries look up unasked.
func isThisMachine(host string) bool {
	own, _ := os.Hostname() // "" is no host
	return strings.EqualFold(own, host)
}

func (all *Services) addressesOf(t target) (addresses []netip.Addr) {
	add := func(text string) {
		if address, err := netip.ParseAddr(text); err == nil && address.Is4() {
			addresses = append(addresses, address)
		}
	}
	switch {
	case t.service == nil:
		for _, pod := range t.pods {
			add(pod.Status.PodIP)
		}
	case headless(t.service):
		for _, pod := range t.up {
			add(pod.Status.PodIP)
		}
	default:
		add(t.service.Spec.ClusterIP)
	}
	if len(addresses) == 0 && slices.ContainsFunc(all.services, func(s *service) bool { return slices.ContainsFunc(t.names, s.ServesHost) }) {
		addresses = append(addresses, all.madeUp.addressOf(t.host))
	}
	return addresses
}

// An addressBook gives addresses to the hosts of fakes, from a block that RFC 2544 sets aside for tests.
type addressBook struct {
	mu    sync.Mutex
	names []string
}

func (b *addressBook) addressOf(name string) netip.Addr {
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.Index(b.names, name)
	if i < 0 {
		i, b.names = len(b.names), append(b.names, name)
	}
	return netip.AddrFrom4([4]byte{198, 19, byte(i >> 8), byte(i)})
}

// nameOf returns any other address as it is.
func (b *addressBook) nameOf(address netip.Addr) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	parts := address.As4()
	if i := int(parts[2])<<8 | int(parts[3]); parts[0] == 198 && parts[1] == 19 && i < len(b.names) {
		return b.names[i]
	}
	return address.String()
}
