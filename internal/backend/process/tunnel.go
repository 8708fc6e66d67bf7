package process

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
)

// A World stands in for every address beyond a sandbox.
type World interface {
	// Resolve answers a DNS query, or returns nil.
	Resolve(query []byte) []byte
	// Connect returns what serves a TCP connection to an address, or nil to refuse it.
	Connect(to netip.AddrPort) func(net.Conn)
}

// NameServer is the World's, for the sandbox's resolv.conf. RFC 2544 sets its block aside for tests.
const NameServer = "198.18.0.2"

// resolverFiles send every lookup to the World, and none to a daemon of this machine.
var resolverFiles = map[string]string{
	"resolv.conf":   "nameserver " + NameServer + "\nsearch .\n",
	"nsswitch.conf": "hosts: files dns\n",
}

// ResolverMounts has a sandbox look names up in its World. It keeps the files for that in a folder.
func ResolverMounts(dir string) (mounts []Mount, err error) {
	err = os.MkdirAll(dir, 0o700)
	for name, content := range resolverFiles {
		source := filepath.Join(dir, name)
		mounts = append(mounts, Mount{Source: source, Target: "/etc/" + name})
		err = errors.Join(err, os.WriteFile(source, []byte(content), 0o600))
	}
	return mounts, err
}

// ownAddress is the sandbox's end of the tunnel.
var ownAddress = netip.MustParseAddr("198.18.0.1")

const (
	// Every connection is turned to one of these ports of ownAddress. Nothing listens on the second.
	acceptingPort, refusingPort = 1, 2

	dnsPort                  = 53
	tcpProtocol, udpProtocol = 6, 17
	ipHeader, udpHeader      = 20, 8
	tcpHeader                = 20
	synFlag, ackFlag         = 0x02, 0x10
)

// A tunnel gets every packet that leaves a sandbox. It has no TCP of its own: it sends each
// packet back in as if the far host were calling one listener there, and the answers likewise.
type tunnel struct {
	world World

	mu sync.Mutex
	// Each flow has an alias, the port from which it seems to call the listener.
	aliases map[ends]uint16
	flows   map[uint16]flow
	last    uint16
}

type ends struct {
	from uint16
	to   netip.AddrPort
}

type flow struct {
	ends
	serve func(net.Conn)
}

// leadTo gives the sandbox a default route that ends in world.
func (n *network) leadTo(world World) error {
	device, err := n.tunnelDevice()
	if err != nil {
		return fmt.Errorf("making a tunnel: %w", err)
	}
	// Removing a device takes the kernel a while, for which nobody need wait.
	context.AfterFunc(n.open, func() { device.Close() })
	listener, err := (&net.ListenConfig{Control: n.moveInside}).Listen(n.open, "tcp4", netip.AddrPortFrom(ownAddress, acceptingPort).String())
	if err != nil {
		return fmt.Errorf("listening on the tunnel: %w", err)
	}
	context.AfterFunc(n.open, func() { listener.Close() })
	t := &tunnel{world: world, aliases: map[ends]uint16{}, flows: map[uint16]flow{}}
	go t.relay(device)
	go t.accept(n.open, listener)
	return nil
}

func (t *tunnel) accept(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		t.mu.Lock()
		serve := t.flows[conn.RemoteAddr().(*net.TCPAddr).AddrPort().Port()].serve
		t.mu.Unlock()
		if serve == nil { // the program has called its own address
			conn.Close()
			continue
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		go serve(conn)
	}
}

func (t *tunnel) relay(device io.ReadWriter) {
	for buffer := make([]byte, 1<<16); ; {
		size, err := device.Read(buffer)
		if err != nil {
			return
		}
		if back := t.turn(buffer[:size]); back != nil {
			_, _ = device.Write(back) // a packet may be lost
		}
	}
}

var wire = binary.BigEndian

// turn returns the packet to send back in, or nil.
func (t *tunnel) turn(packet []byte) []byte {
	const plainIPv4 = 0x45 // with no options
	if len(packet) < ipHeader+udpHeader || packet[0] != plainIPv4 {
		return nil
	}
	source, destination, payload := packet[12:16], packet[16:20], packet[ipHeader:]
	e := ends{wire.Uint16(payload), netip.AddrPortFrom(netip.AddrFrom4([4]byte(destination)), wire.Uint16(payload[2:]))}
	copy(destination, source) // a swap changes no checksum
	copy(source, e.to.Addr().AsSlice())
	switch {
	case packet[9] == tcpProtocol && len(payload) >= tcpHeader && t.turnTCP(payload, e):
		return packet
	case packet[9] == udpProtocol && e.to.Port() == dnsPort:
		return t.answerDNS(packet, e)
	}
	return nil
}

func (t *tunnel) turnTCP(segment []byte, e ends) (known bool) {
	if segment[13]&(synFlag|ackFlag) == synFlag {
		t.open(e)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if e.from == acceptingPort || e.from == refusingPort {
		f, known := t.flows[e.to.Port()]
		setPorts(segment, f.to.Port(), f.from)
		return known
	}
	alias, known := t.aliases[e]
	if t.flows[alias].serve == nil {
		setPorts(segment, alias, refusingPort)
	} else {
		setPorts(segment, alias, acceptingPort)
	}
	return known
}

func (t *tunnel) open(e ends) {
	serve := t.world.Connect(e.to)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last = max(t.last+1, 1)
	if old := t.flows[t.last].ends; t.aliases[old] == t.last {
		delete(t.aliases, old)
	}
	t.aliases[e], t.flows[t.last] = t.last, flow{e, serve}
}

// setPorts mends the checksum as RFC 1624 says.
func setPorts(segment []byte, from, to uint16) {
	sum := checksum(^wire.Uint16(segment[16:]), ^wire.Uint16(segment), ^wire.Uint16(segment[2:]), from, to)
	wire.PutUint16(segment, from)
	wire.PutUint16(segment[2:], to)
	wire.PutUint16(segment[16:], sum)
}

func (t *tunnel) answerDNS(packet []byte, e ends) []byte {
	answer := t.world.Resolve(packet[ipHeader+udpHeader:])
	if answer == nil {
		return nil
	}
	packet = packet[:ipHeader]
	for _, word := range []uint16{dnsPort, e.from, uint16(udpHeader + len(answer)), 0} { // UDP needs no checksum
		packet = wire.AppendUint16(packet, word)
	}
	packet = append(packet, answer...)
	length := uint16(len(packet))
	wire.PutUint16(packet[10:], checksum(^wire.Uint16(packet[10:]), ^wire.Uint16(packet[2:]), length))
	wire.PutUint16(packet[2:], length)
	return packet
}

func checksum(words ...uint16) uint16 {
	var sum uint32
	for _, word := range words {
		sum += uint32(word)
		sum = sum&0xffff + sum>>16
	}
	return ^uint16(sum)
}
