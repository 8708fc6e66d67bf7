// Package webhook leads the API server's admission and conversion calls to the
// controller under test, wherever and whenever that listens.
package webhook

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// A Dial connects to the process that serves a route.
type Dial func(context.Context, project.Route) (net.Conn, error)

// A Gateway is the one address that a cluster has for its webhooks. Processes come
// and go behind it, so that the registrations need not change between runs.
type Gateway struct {
	routes []project.Route
	url    string
	ca     []byte
	server *http.Server
	dial   atomic.Pointer[Dial]
	missed atomic.Int64
}

// Start listens on an address that the API server can reach.
func Start(ip net.IP, routes []project.Route) (*Gateway, error) {
	g := &Gateway{routes: routes}
	if len(routes) == 0 {
		return g, nil
	}
	pair, err := certs.Loopback(ip)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return nil, fmt.Errorf("listening for webhook calls: %w", err)
	}
	g.url, g.ca = "https://"+listener.Addr().String(), pair.CertPEM
	g.server = &http.Server{
		Handler: http.HandlerFunc(g.serve), TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair.TLS}},
		ReadHeaderTimeout: time.Minute, ErrorLog: silent,
	}
	go func() { _ = g.server.ServeTLS(listener, "", "") }() // ends with Close
	return g, nil
}

// Killed controllers are routine here.
var silent = log.New(io.Discard, "", 0)

// Close stops listening.
func (g *Gateway) Close() {
	if g.server != nil {
		_ = g.server.Close() // it can only fail to close the listener
	}
}

// Lead sends calls through dial until stop. At other times the gateway lets everything
// pass, so that manifests can be installed and a run's objects swept away.
func (g *Gateway) Lead(dial Dial) (stop func()) {
	g.dial.Store(&dial)
	return func() { g.dial.Store(nil) }
}

// Missed counts the calls that no process answered.
func (g *Gateway) Missed() int64 { return g.missed.Load() }

// serve takes /ROUTE/PATH, where ROUTE is an index into routes.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	first, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	index, err := strconv.Atoi(first)
	if err != nil || index < 0 || index >= len(g.routes) {
		http.NotFound(w, r)
		return
	}
	route, dial := g.routes[index], g.dial.Load()
	if dial == nil {
		standIn(w, r)
		return
	}
	(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.URL.Path = "https", route.Service+"."+route.Namespace+".svc", "/"+path
			r.Out.Host, r.Out.URL.RawPath = "", ""
		},
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return (*dial)(ctx, route) },
			// The peer is our own child, which may have made its certificate itself.
			TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
			DisableKeepAlives: true,
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			g.missed.Add(1)
			http.Error(w, fmt.Sprintf("the controller %s does not answer on port %d: %v", route.Controller, route.Port, err), http.StatusBadGateway)
		},
		ErrorLog: silent,
	}).ServeHTTP(w, r)
}
