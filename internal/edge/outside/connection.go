package outside

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"os"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A caller is a connection, and whom it was meant for.
type caller struct {
	net.Conn
	reader *bufio.Reader
	// to is zero at a fake's own address, and at the node's.
	to target
	// service is nil at the node's.
	service *service

	// there ends when either side hangs up.
	there  context.Context
	hangUp context.CancelFunc
}

func (c *caller) Read(p []byte) (int, error) {
	n, err := c.reader.Read(p)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.hangUp()
	}
	return n, err
}

func (c *caller) Close() error {
	c.hangUp()
	return c.Conn.Close()
}

// reset ends the connection as a host that has lost it would.
func (c *caller) reset() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if it is closed already
	}
	c.Close()
}

// call begins the record of what the caller asks.
func (c *caller) call(protocol history.Protocol) history.Request {
	r := c.to.call(protocol)
	if c.service != nil {
		r.Fake = c.service.Name
	}
	return r
}

// acceptAt serves a fake's own address, until its listener closes.
func (all *Services) acceptAt(listener net.Listener, s *service) {
	context.AfterFunc(all.open, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go all.accept(conn, target{}, s)
	}
}

// Connect implements process.World.
func (all *Services) Connect(to netip.AddrPort) func(net.Conn) {
	serve, _ := all.reach(all.locate(all.madeUp.nameOf(to.Addr()), int(to.Port())))
	return serve
}

// kubeletPort is the one that the API server calls for an exec or a log.
const kubeletPort = 10250

// Dial is the egress.Dial that leads the API server to the nodes and to pods.
func (all *Services) Dial(_ context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, egress.ErrBlocked
	}
	serve := func(conn net.Conn) { all.accept(conn, target{}, nil) }
	if to.Port() != kubeletPort {
		t := all.locate(to.Addr().String(), int(to.Port()))
		if t.service != nil || len(t.pods) == 0 { // a webhook or an aggregated API, which the controller did not ask for
			return nil, egress.ErrBlocked
		}
		if serve, err = all.reach(t); err != nil {
			return nil, err
		}
	}
	theirs, ours := net.Pipe()
	go serve(ours)
	return theirs, nil
}

// reach returns what serves a connection to a target, or records that it is refused.
func (all *Services) reach(t target) (serve func(net.Conn), err error) {
	s, why := all.serviceAt(&t)
	if s == nil && t.pod() != nil {
		s = missing
	}
	if s == nil {
		all.refuse(t.call(history.TCP), 0, why)
		return nil, why
	}
	return func(conn net.Conn) { all.accept(conn, t, s) }, nil
}

// accept takes HTTP of any version, with or without TLS, on any port.
func (all *Services) accept(conn net.Conn, to target, s *service) {
	c := &caller{Conn: conn, reader: bufio.NewReader(conn), to: to, service: s}
	c.there, c.hangUp = context.WithCancel(all.open)
	context.AfterFunc(all.open, func() { conn.Close() })
	if s != nil && s.Program != nil {
		all.relay(c)
		return
	}
	const tlsHandshake = 0x16
	switch greeting := all.greeting(c); {
	case len(greeting) > 0 && greeting[0] == tlsHandshake:
		all.acceptTLS(c)
	case isHTTP(greeting):
		all.callers.add(c)
	case len(greeting) == 0 && s != missing:
		c.Close()
	default:
		all.turnAway(c, protocolOf(greeting))
	}
}

func callerOf(conn net.Conn) *caller {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	return conn.(*caller)
}

// A queue is a listener for connections that have been accepted elsewhere.
type queue struct {
	conns chan net.Conn
	open  context.Context
}

func (q *queue) add(conn net.Conn) {
	select {
	case q.conns <- conn:
	case <-q.open.Done():
	}
}

func (q *queue) Accept() (net.Conn, error) {
	select {
	case conn := <-q.conns:
		return conn, nil
	case <-q.open.Done():
		return nil, net.ErrClosed
	}
}

func (*queue) Close() error   { return nil }
func (*queue) Addr() net.Addr { return &net.TCPAddr{} }

// keepWaiting tells Working of a caller that waits for something which no history shows.
func (all *Services) keepWaiting() (done func()) {
	all.connecting.Add(1)
	return func() { all.connecting.Add(-1) }
}
