// Package proxy stands between controllers and the API server. It records what
// passes, and offers each request and watch event to the fault engine.
package proxy

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// An Upstream is the connection to an API server, which runs can share.
type Upstream struct {
	url       *url.URL
	transport http.RoundTripper
	// upgrades speaks HTTP/1.1, as HTTP/2 cannot switch protocols.
	upgrades http.RoundTripper
}

// Connect prepares to forward with config's credentials.
func Connect(config *rest.Config) (u *Upstream, err error) {
	u = &Upstream{}
	if u.url, err = url.Parse(config.Host); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.DisableCompression = true // replies are read on the way
	if u.transport, err = rest.TransportFor(config); err != nil {
		return nil, err
	}
	config.NextProtos = []string{"http/1.1"}
	u.upgrades, err = rest.TransportFor(config)
	return u, err
}

// A Proxy serves the controllers of one run.
type Proxy struct {
	upstream *Upstream
	engine   *fault.Engine
	log      *history.Log
	server   *http.Server
	url      string
	ca       []byte

	// hangUp ends upgraded connections, which the server no longer tracks.
	hangUp context.CancelFunc
	// open is read-locked by each request, so that Close can wait for them.
	open sync.RWMutex
	// admitted maps a token to the http.Handler for its controller.
	admitted sync.Map
	// guard is set on a cluster that has others' objects.
	guard atomic.Pointer[Guard]
	// detour is nil unless Detour has set it.
	detour func(*http.Request) (*http.Response, error)
	// renewals is nil if they all go to the server.
	renewals *renewals

	// room is how many more bytes of objects the history may take, before full is called.
	room atomic.Int64
	full func()
}

// Start serves TLS on a loopback port. A kubeconfig's credentials are used only over TLS.
func Start(upstream *Upstream, pair certs.Pair, engine *fault.Engine, log *history.Log) (*Proxy, error) {
	leaf, err := pair.Issue()
	if err != nil {
		return nil, fmt.Errorf("issuing the proxy's certificate: %w", err)
	}
	listener, err := process.Listen()
	if err != nil {
		return nil, err
	}
	serving, hangUp := context.WithCancel(context.Background())
	p := &Proxy{upstream: upstream, engine: engine, log: log, url: "https://" + listener.Addr().String(), ca: pair.CertPEM, hangUp: hangUp}
	p.server = &http.Server{
		BaseContext:       func(net.Listener) context.Context { return serving },
		Handler:           http.HandlerFunc(p.serve),
		TLSConfig:         &tls.Config{Certificates: []tls.Certificate{*leaf}},
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          silent,
	}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // ends with Close
	return p, nil
}

// Killed controllers and dropped connections are routine here.
var silent = log.New(io.Discard, "", 0)

// Address is the host and port that controllers call.
func (p *Proxy) Address() string { return strings.TrimPrefix(p.url, "https://") }

// Close drops every connection, and returns when no request can land any more.
func (p *Proxy) Close() {
	_ = p.server.Close() // it can only fail to close the listener
	p.hangUp()
	p.admitted.Clear()
	p.open.Lock()
	defer p.open.Unlock()
}

// Limit has full called once writes have brought a number of bytes into the history.
// Call it before any request.
func (p *Proxy) Limit(bytes int64, full func()) {
	p.room.Store(bytes)
	p.full = full
}

// Detour offers the controllers' requests to answer first. With no response and no error, they go on. Call it before any.
func (p *Proxy) Detour(answer func(*http.Request) (*http.Response, error)) { p.detour = answer }

func (p *Proxy) weigh(bytes int) {
	if p.room.Add(-int64(bytes)) < 0 && p.full != nil {
		p.full()
	}
}

// A Client is a controller's process.
type Client struct {
	Controller string
	Replica    int
	// User is whom the API server takes it for; "" is an administrator.
	User string
}

// Admit returns the credentials for one life of a controller's process. After
// revoke, requests that the dead process left in a socket are refused.
func (p *Proxy) Admit(client Client) (config *rest.Config, revoke func()) {
	return p.admit(&transport{Proxy: p, actor: history.Controller, controller: client.Controller, replica: client.Replica, user: client.User})
}

// AdmitUser returns credentials for a program of the user's, whose writes are recorded
// as steps. All of its requests go through the transport that wrap returns.
func (p *Proxy) AdmitUser(wrap func(http.RoundTripper) http.RoundTripper) (config *rest.Config, revoke func()) {
	return p.admit(wrap(&transport{Proxy: p, actor: history.User, unscripted: true}))
}

func (p *Proxy) admit(through http.RoundTripper) (config *rest.Config, revoke func()) {
	token := rand.Text()
	p.admitted.Store(token, &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(p.upstream.url)
			r.Out.Header.Del("Authorization")
			r.Out.Header.Del("Accept-Encoding")
		},
		Transport: through,
		// This resets one HTTP/2 stream, and leaves the connection's watches alone.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		ErrorLog:     silent,
		BufferPool:   &buffers,
	})
	config = &rest.Config{Host: p.url, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: p.ca}}
	return config, func() { p.admitted.Delete(token) }
}

// As returns the config for an actor inside the harness, whose requests are
// recorded but never struck by faults.
func (p *Proxy) As(actor history.Actor) *rest.Config {
	return &rest.Config{
		Host: p.upstream.url.String(), Transport: &transport{Proxy: p, actor: actor},
		UserAgent: "unsettle-" + string(actor), QPS: -1, WarningHandler: rest.NoWarnings{},
	}
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	p.open.RLock()
	defer p.open.RUnlock()
	handler, ok := p.admitted.Load(tokenOf(r))
	if !ok {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write(failure(http.StatusUnauthorized, "unsettle: use the token in $KUBECONFIG").Body)
		return
	}
	handler.(http.Handler).ServeHTTP(w, r)
}

// tokenOf takes the scheme in any case, as the API server does. Python's in-cluster config sends "bearer".
func tokenOf(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return token
}

// bufferPool saves allocating 32 KiB for each reply.
type bufferPool struct{ pool sync.Pool }

var buffers = bufferPool{sync.Pool{New: func() any { return new([32 << 10]byte) }}}

func (b *bufferPool) Get() []byte  { return b.pool.Get().(*[32 << 10]byte)[:] }
func (b *bufferPool) Put(p []byte) { b.pool.Put((*[32 << 10]byte)(p)) }
