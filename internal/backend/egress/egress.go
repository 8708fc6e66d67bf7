// Package egress stands between the API server and all that it calls: nodes, pods,
// Services and webhooks. Their addresses are made up, and must not reach a real network.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

// ErrBlocked is the answer for an address beyond loopback. The API server quotes it to its caller.
var ErrBlocked = errors.New("unsettle blocked this call: the node and its pods are simulated, and the API server reaches only loopback")

// Blocked reports whether a message of the API server quotes ErrBlocked.
func Blocked(message string) bool { return strings.Contains(message, ErrBlocked.Error()) }

// A Dial connects the API server to a host and port that it asked for, or to a fake of them.
type Dial func(ctx context.Context, address string) (net.Conn, error)

// Loopback is the Dial that blocks all else. It looks up no name, as that too would leave the machine.
func Loopback(ctx context.Context, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	if !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback() {
		return nil, ErrBlocked
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Selector is the file for --egress-selector-config-file that sends the calls of Kubernetes 1.minor to a socket.
func Selector(socket string, minor uint) []byte {
	urls := "controlplane" // the traffic to webhooks that are given by URL; "cluster" is the rest
	if minor < 20 {
		urls = "master"
	}
	return fmt.Appendf(nil, `apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
  - {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
  - {name: %[2]s, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`, socket, urls)
}

// Serve answers HTTP CONNECT requests until stop. A tunnel lasts until one of its ends closes.
func Serve(listener net.Listener, dial Dial) (stop func()) {
	server := &http.Server{Handler: dial, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // ends with stop
	return func() { _ = server.Close() }
}

func (dial Dial) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	target, err := dial(r.Context(), r.Host)
	if err != nil {
		// The API server passes on the status line, and drops the body.
		fmt.Fprintf(caller, "HTTP/1.1 502 %v\r\nContent-Length: 0\r\n\r\n", err)
		return
	}
	fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
	gone := make(chan struct{})
	go func() {
		_, _ = io.Copy(target, caller) // each end reports its own errors
		target.Close()
		_, _ = io.Copy(io.Discard, caller)
		close(gone)
	}()
	_, _ = io.Copy(caller, target)
	// If a write of its own failed, the API server would drop the rest of the reply.
	if socket, ok := caller.(*net.UnixConn); ok && socket.CloseWrite() == nil {
		<-gone
	}
}
