package outside

import (
	"cmp"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

type callerKey struct{}

func (all *Services) startServer() {
	all.callers = &queue{conns: make(chan net.Conn), open: all.open}
	all.server = &http.Server{
		Handler: http.HandlerFunc(all.serve), Protocols: &http.Protocols{},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, callerKey{}, callerOf(conn))
		},
		ErrorLog: log.New(io.Discard, "", 0), // killed controllers are routine
	}
	all.server.Protocols.SetHTTP1(true)
	all.server.Protocols.SetHTTP2(true)
	all.server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = all.server.Serve(all.callers) }() // ends with Close
}

// ServeProxy takes the calls of clients that heed HTTP_PROXY and HTTPS_PROXY. So does any fake's own address.
func (all *Services) ServeProxy(listener net.Listener) { go all.acceptAt(listener, &service{}) }

func (all *Services) serve(w http.ResponseWriter, req *http.Request) {
	c := req.Context().Value(callerKey{}).(*caller)
	switch {
	case c.service == nil:
		nodeAPI{all}.serve(c, w, req)
	case req.Method == http.MethodConnect && req.Host == all.API: // from a client that ignores NO_PROXY
		egress.Dial(egress.Loopback).ServeHTTP(w, req)
	case req.Method == http.MethodConnect:
		all.tunnel(c, w, req)
	case req.URL.IsAbs() && c.to.host == "":
		to, s, why := all.proxied(c, req.URL)
		all.dispatch(to, s, why, w, req)
	case c.to.host == "":
		all.dispatch(c.to, c.service, noFake, w, req)
	default:
		// A connection that is kept alive ends with its pod.
		to := all.locate(c.to.host, c.to.port)
		if s, _ := all.serviceAt(&to); cmp.Or(s, missing) != c.service {
			panic(http.ErrAbortHandler)
		}
		all.dispatch(to, c.service, noFake, w, req)
	}
}

// proxied finds the fake for a URL that a proxy was asked for.
func (all *Services) proxied(c *caller, u *url.URL) (target, *service, refusal) {
	// Unlike Go's, most clients send even calls for loopback to HTTP_PROXY.
	for _, s := range all.services {
		if s.address == u.Host {
			return target{}, s, noFake
		}
	}
	port, _ := strconv.Atoi(cmp.Or(u.Port(), "80")) // a URL's port is a number
	to := all.locate(u.Hostname(), port)
	s, why := all.serviceAt(&to)
	if s == nil && c.service.Listens() && !c.service.Named() {
		return to, c.service, noFake
	}
	return to, s, why
}

func (all *Services) tunnel(c *caller, w http.ResponseWriter, req *http.Request) {
	to, s, why := all.proxied(c, req.URL)
	if s == nil && to.pod() != nil {
		s = missing
	}
	if s == nil {
		all.refuse(to.call(history.TCP), why.code(), why)
		http.Error(w, why.Error(), why.code())
		return
	}
	// The client sends nothing more until it has this answer.
	if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // if this fails, so does the next read
		all.accept(conn, to, s)
	}
}

// dispatch hands a request to the part of s that speaks its protocol, or else refuses it.
func (all *Services) dispatch(to target, s *service, why refusal, w http.ResponseWriter, req *http.Request) {
	r := to.call(history.HTTP)
	r.Method, r.Path = req.Method, req.URL.Path
	if to.host != "" {
		r.Host = cmp.Or((&url.URL{Host: req.Host}).Hostname(), r.Host)
	}
	switch {
	case req.ProtoMajor == 2 && strings.HasPrefix(req.Header.Get("Content-Type"), "application/grpc"):
		r.Protocol = history.GRPC
	case req.TLS != nil:
		r.Protocol = history.HTTPS
	case to.host == "":
		r.Protocol = ""
	}
	if s != nil {
		r.Fake = s.Name
	}
	switch {
	case s != nil && s.grpc != nil && r.Protocol == history.GRPC:
		s.grpc.ServeHTTP(w, req.WithContext(context.WithValue(req.Context(), callKey{}, grpcCall{r, to.pod()})))
	case s != nil && s.handler != nil && r.Protocol != history.GRPC:
		all.serveHTTP(s, to.pod(), w, req, r)
	case s != nil && s.Program != nil:
		all.relayProxied(to, s, w, req)
	case s == missing:
		all.refuse(r, 0, noFake)
		req.Context().Value(callerKey{}).(*caller).reset()
	default:
		all.refuse(r, why.code(), why)
		http.Error(w, why.Error(), why.code())
	}
}

func (r refusal) code() int {
	if r == nothingIsUp {
		return http.StatusBadGateway
	}
	return http.StatusNotImplemented
}
