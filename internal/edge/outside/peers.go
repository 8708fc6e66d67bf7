package outside

import (
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
)

// peers is the process.World of one pod's program: the programs of other pods. What
// they say to each other is not in the history, where a heartbeat would never let it be quiet.
type peers struct {
	all  *Services
	s    *service
	from *member
}

// Resolve implements process.World.
func (p peers) Resolve(query []byte) []byte { return p.all.resolve(query, func(target) {}) }

// Connect implements process.World.
func (p peers) Connect(address netip.AddrPort) func(net.Conn) {
	p.s.mu.Lock()
	reachable := p.from.reachable
	p.s.mu.Unlock()
	if reachable == nil {
		return nil
	}
	to := p.all.locate(address.Addr().String(), int(address.Port()))
	for _, s := range p.all.services {
		if i := slices.IndexFunc(to.up, s.Pods.Fits); i >= 0 && s.Program != nil && s.Pods != nil {
			to.up = to.up[i:]
			return func(conn net.Conn) { p.join(reachable, conn, s, to) }
		}
	}
	return nil
}

// join passes bytes both ways, until either pod hangs up or is out of reach.
func (p peers) join(callerReachable context.Context, caller net.Conn, s *service, to target) {
	defer caller.Close()
	server, reachable, err := p.all.dialProgram(s, to)
	if err != nil {
		return
	}
	cut := func() { server.Close() }
	defer cut()
	defer context.AfterFunc(reachable, cut)()
	defer context.AfterFunc(callerReachable, cut)()
	go func() {
		_, _ = io.Copy(server, caller)         // either side may hang up
		_ = server.(*net.TCPConn).CloseWrite() // the program may still be answering, or may have hung up
	}()
	_, _ = io.Copy(caller, server)
}
