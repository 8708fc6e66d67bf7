package process

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A network is the harness's access to the network of a sandbox.
type network struct {
	asking  sync.Mutex
	sockets *net.UnixConn // to the supervisor, which makes sockets inside

	open   context.Context
	cancel context.CancelFunc
	relays sync.WaitGroup
}

func newNetwork(sockets *net.UnixConn) *network {
	n := &network{sockets: sockets}
	n.open, n.cancel = context.WithCancel(context.Background())
	return n
}

// close cuts the forwarded connections, so that nothing arrives from a dead program.
func (n *network) close() {
	n.cancel()
	n.sockets.Close()
	n.relays.Wait()
}

// forward listens on the ports inside, and relays to the same ports outside.
func (n *network) forward(ports []int) error {
	config := net.ListenConfig{Control: n.moveInside}
	for _, port := range lists.Distinct(ports) {
		if port < 1 || port > 65535 {
			return fmt.Errorf("cannot forward port %d: ports go from 1 to 65535", port)
		}
		listener, err := config.Listen(n.open, "tcp4", loopback(port))
		if err != nil {
			return fmt.Errorf("forwarding port %d: %w", port, err)
		}
		n.relays.Go(func() {
			<-n.open.Done()
			listener.Close()
		})
		n.relays.Go(func() {
			defer listener.Close() // better to refuse the program than to leave it waiting
			for {
				inside, err := listener.Accept()
				if err != nil {
					return
				}
				n.relays.Go(func() { relay(n.open, inside.(*net.TCPConn), port) })
			}
		})
	}
	return nil
}

func relay(ctx context.Context, inside *net.TCPConn, port int) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp4", loopback(port))
	if err != nil {
		reset(inside)
		return
	}
	outside := conn.(*net.TCPConn)
	defer inside.Close()
	defer outside.Close()
	abort := sync.OnceFunc(func() { reset(inside); reset(outside) })
	defer context.AfterFunc(ctx, abort)()
	pump := func(to, from *net.TCPConn) {
		// The wrappers rule out splice, which ties up a pipe for each idle watch.
		if _, err := io.Copy(struct{ io.Writer }{to}, struct{ io.Reader }{from}); err != nil || to.CloseWrite() != nil {
			abort()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pump(inside, outside) })
	pump(outside, inside)
	back.Wait()
}

func reset(conn *net.TCPConn) {
	_ = conn.SetLinger(0) // fails only if it is closed already
	conn.Close()
}
