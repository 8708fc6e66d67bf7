// Package webhook leads the API server's admission and conversion calls to the
// controller under test, wherever and whenever that listens.
package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// A Dial connects to the process that serves a route.
type Dial func(context.Context, project.Route) (net.Conn, error)

// A Gateway is the one address that a cluster has for its webhooks. Processes come
// and go behind it, so that the registrations need not change between runs.
type Gateway struct {
	// mu guards routes and hooks, which Reroute changes.
	mu     sync.Mutex
	routes []project.Route
	// listen sets the three that follow, the first time.
	listen  func() error
	address string
	pair    certs.Pair
	server  *http.Server
	// hooks are those that Redirect has met.
	hooks  []hook
	run    atomic.Pointer[run]
	missed atomic.Int64

	// HandBack sets these clients, by which Dial fills services: a *behind for each host name.
	objects  dynamic.Interface
	names    metadata.Interface
	core     corev1client.CoreV1Interface
	services sync.Map
	// registered has the last that was read of each object that may name webhooks.
	registered sync.Map
}

// A Run is where calls are led.
type Run struct {
	Engine *fault.Engine
	Dial   Dial
	// Route finds the controller behind a port of a Service.
	Route func(service *corev1.Service, port int) (project.Route, bool)
	// Files is the folder that has the controllers' own.
	Files string
}

type run struct {
	Run
	// called has the routes that calls have taken.
	called sync.Map
}

// route takes any Service between runs, when the gateway answers by itself.
func (r *run) route(service *corev1.Service, port int) (project.Route, bool) {
	if r == nil {
		return project.Route{}, true
	}
	return r.Route(service, port)
}

// Start listens on an address that the API server can reach. With no routes, it does so at the first call.
func Start(ip net.IP, routes []project.Route) (*Gateway, error) {
	g := &Gateway{routes: routes}
	g.server = &http.Server{Handler: http.HandlerFunc(g.serve), ReadHeaderTimeout: time.Minute, ErrorLog: silent}
	if g.listen = sync.OnceValue(func() error { return g.start(ip) }); len(routes) == 0 {
		return g, nil
	}
	return g, g.listen()
}

func (g *Gateway) start(ip net.IP) (err error) {
	if g.pair, err = certs.Loopback(ip); err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return fmt.Errorf("listening for webhook calls: %w", err)
	}
	g.address = listener.Addr().String()
	g.server.TLSConfig = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if b := g.behind(hello.ServerName); b != nil {
			return b.certificate, nil
		}
		return &g.pair.TLS, nil
	}}
	go func() { _ = g.server.ServeTLS(listener, "", "") }() // ends with Close
	return nil
}

// Killed controllers are routine here.
var silent = log.New(io.Discard, "", 0)

// Close stops listening.
func (g *Gateway) Close() { _ = g.server.Close() } // it can only fail to close the listener

// Lead sends calls to a run until stop. At other times the gateway lets everything
// pass, so that manifests can be installed and a run's objects swept away.
func (g *Gateway) Lead(to Run) (stop func()) {
	g.run.Store(&run{Run: to})
	return func() { g.run.Store(nil) }
}

// Missed counts the calls that no process answered.
func (g *Gateway) Missed() int64 { return g.missed.Load() }

// Routes has the manifests' routes, and any others that a call of the present run has taken.
func (g *Gateway) Routes() []project.Route {
	g.mu.Lock()
	defer g.mu.Unlock()
	routes := slices.Clone(g.routes)
	if run := g.run.Load(); run != nil {
		for route := range run.called.Range {
			routes = lists.Add(routes, route.(project.Route))
		}
	}
	return routes
}

func (g *Gateway) serve(w http.ResponseWriter, req *http.Request) {
	run := g.run.Load()
	if run == nil {
		standIn(w, req)
		return
	}
	hookFor := g.called(req, run)
	if hookFor == nil {
		http.NotFound(w, req)
		return
	}
	run.Engine.Serve(w, req, func(body []byte) fault.Call {
		h := hookFor(body)
		run.called.Store(h.route, true)
		r := h.describe(body)
		return fault.Call{Request: r, MakeUp: fault.MakeUpText, Send: func() (*fault.Reply, history.Answer) {
			reply, err := h.send(req, body, run.Dial)
			if err != nil {
				g.missed.Add(1)
				reply = fault.Text(http.StatusBadGateway, err.Error())
			}
			return reply, answerOf(&r, reply)
		}}
	})
}

// called takes a call for a Service, or for /INDEX, which is that of a hook. It returns nil for any other.
func (g *Gateway) called(req *http.Request, run *run) func(body []byte) hook {
	g.mu.Lock()
	hooks := g.hooks
	g.mu.Unlock()
	if b := g.behind(req.TLS.ServerName); b != nil {
		port, _ := strconv.Atoi(cmp.Or((&url.URL{Host: req.Host}).Port(), "443")) // a URL's port is a number
		if route, served := run.route(b.service, port); served {
			return func(body []byte) hook {
				h := b.hookFor(req, body)
				h.route = route
				return h
			}
		}
	} else if index, err := strconv.Atoi(strings.TrimPrefix(req.URL.Path, "/")); err == nil && index >= 0 && index < len(hooks) {
		return func([]byte) hook { return hooks[index] }
	}
	return nil
}
