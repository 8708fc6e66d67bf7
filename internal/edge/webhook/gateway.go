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
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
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
	// hooks are those that Redirect has met, before any call.
	hooks  []hook
	run    atomic.Pointer[run]
	missed atomic.Int64
}

type run struct {
	engine *fault.Engine
	dial   Dial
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

// Lead sends calls through the engine and dial until stop. At other times the gateway lets everything
// pass, so that manifests can be installed and a run's objects swept away.
func (g *Gateway) Lead(engine *fault.Engine, dial Dial) (stop func()) {
	g.run.Store(&run{engine, dial})
	return func() { g.run.Store(nil) }
}

// Missed counts the calls that no process answered.
func (g *Gateway) Missed() int64 { return g.missed.Load() }

// serve takes /INDEX, which is that of a hook.
func (g *Gateway) serve(w http.ResponseWriter, req *http.Request) {
	index, err := strconv.Atoi(strings.TrimPrefix(req.URL.Path, "/"))
	if err != nil || index < 0 || index >= len(g.hooks) {
		http.NotFound(w, req)
		return
	}
	h, run := g.hooks[index], g.run.Load()
	if run == nil {
		standIn(w, req)
		return
	}
	run.engine.Serve(w, req, func(body []byte) fault.Call {
		r := h.describe(body)
		return fault.Call{Request: r, MakeUp: fault.MakeUpText, Send: func() (*fault.Reply, history.Answer) {
			reply, err := h.send(req, body, run.dial)
			if err != nil {
				g.missed.Add(1)
				reply = fault.Text(http.StatusBadGateway, err.Error())
			}
			return reply, answerOf(&r, reply)
		}}
	})
}
