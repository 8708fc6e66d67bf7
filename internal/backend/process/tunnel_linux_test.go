package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"testing"
)

// parrot says whom it was called as, and then echoes. It refuses port 1.
type parrot struct{}

func (parrot) Resolve(query []byte) []byte { return append([]byte("re: "), query...) }

func (parrot) Connect(to netip.AddrPort) func(net.Conn) {
	if to.Port() == 1 {
		return nil
	}
	return func(conn net.Conn) {
		fmt.Fprint(conn, to)
		_, _ = io.Copy(conn, conn)
		conn.Close()
	}
}

// withWorld returns a dialer whose sockets are inside a sandbox.
func withWorld(t testing.TB, world World) *net.Dialer {
	if !Tunnels() {
		t.Skip("this system allows no private network with a tunnel")
	}
	p := must(Start(sandboxed(Spec{Command: []string{"sleep", "60"}}, Sandbox{World: world})))
	t.Cleanup(p.Kill)
	return &net.Dialer{Control: p.supervisor.network.moveInside}
}

func TestEveryAddressAndPortLeadsToTheWorld(t *testing.T) {
	inside := withWorld(t, parrot{})
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			address, sent := fmt.Sprintf("198.51.100.%d:%d", 1+i%3, 2+i*3000), bytes.Repeat([]byte{byte(i)}, 200_000)
			conn := must(inside.Dial("tcp4", address)).(*net.TCPConn)
			defer conn.Close()
			go func() {
				must(conn.Write(sent))
				_ = conn.CloseWrite()
			}()
			if got := must(io.ReadAll(conn)); !bytes.Equal(got, append([]byte(address), sent...)) {
				t.Errorf("%s: got %d bytes, that begin with %.20q", address, len(got), got)
			}
		})
	}
	calls.Wait()
	if _, err := inside.Dial("tcp4", "198.51.100.1:1"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a refused call gave %v", err)
	}
}

// BenchmarkSandbox starts and ends a program. Every isolated controller pays for a World.
func BenchmarkSandbox(b *testing.B) {
	for name, world := range map[string]World{"closed": nil, "world": parrot{}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				<-must(Start(sandboxed(Spec{Command: []string{"true"}}, Sandbox{World: world}))).Done()
			}
		})
	}
}
