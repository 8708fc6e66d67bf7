// Package outside serves a run's fake outside services, behind the same fault
// engine and in the same history as the API server.
package outside

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Services are the fakes of one run.
type Services struct {
	engine   *fault.Engine
	log      *history.Log
	services []*service
}

type service struct {
	scenario.Fake
	address string
	server  *http.Server

	handler interface {
		http.Handler
		Describe(*http.Request) (op, name string)
	}
	state  func() any
	change func(*scenario.FakeChange) error

	// mu keeps the recorded states in the order in which they arose.
	mu       sync.Mutex
	recorded map[string]any
}

// Start serves each fake on the listener that listen gives for its name.
func Start(fakes []scenario.Fake, listen func(name string) (net.Listener, error), engine *fault.Engine, log *history.Log) (*Services, error) {
	all := &Services{engine: engine, log: log}
	listeners := make([]net.Listener, len(fakes))
	for i, fake := range fakes {
		s, err := newService(fake)
		if err != nil {
			return nil, err
		}
		if listeners[i], err = listen(fake.Name); err != nil {
			return nil, err
		}
		s.address = listeners[i].Addr().String()
		all.services = append(all.services, s)
	}
	for i, s := range all.services {
		all.recordState(s)
		s.server = &http.Server{
			Handler:           http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { all.serve(s, w, r) }),
			ReadHeaderTimeout: time.Minute,
		}
		go func() { _ = s.server.Serve(listeners[i]) }() // ends with Close
	}
	return all, nil
}

func newService(fake scenario.Fake) (*service, error) {
	if fake.Broker != nil {
		b, err := broker.New(*fake.Broker)
		return &service{
			Fake: fake, handler: b,
			state:  func() any { return b.State() },
			change: func(c *scenario.FakeChange) error { return b.Change(c.BrokerChange) },
		}, err
	}
	h, err := httpfake.New(*fake.HTTP)
	return &service{
		Fake: fake, handler: h,
		state:  func() any { return h.State() },
		change: func(c *scenario.FakeChange) error { return h.Change(c.HTTPChange) },
	}, err
}

// Close drops every connection.
func (all *Services) Close() {
	for _, s := range all.services {
		_ = s.server.Close() // it can only fail to close the listener
	}
}

// Change carries out a step.
func (all *Services) Change(change *scenario.FakeChange) error {
	for _, s := range all.services {
		if s.Name == change.Name {
			s.mu.Lock()
			defer s.mu.Unlock()
			defer all.recordState(s)
			return s.change(change)
		}
	}
	return fmt.Errorf("there is no fake named %q", change.Name)
}

// route picks the fake for a call that came to s. Any fake's address serves as HTTP_PROXY.
func (all *Services) route(s *service, r *http.Request) (_ *service, known bool) {
	if r.Method == http.MethodConnect {
		return s, false
	}
	if !r.URL.IsAbs() {
		return s, true
	}
	// Unlike Go's, most clients send even calls for loopback to HTTP_PROXY.
	for _, other := range all.services {
		if other.address == r.URL.Host {
			return other, true
		}
	}
	for _, other := range all.services {
		if other.ServesHost(r.URL.Hostname()) {
			return other, true
		}
	}
	return s, len(s.Hosts) == 0
}

func (all *Services) serve(s *service, w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, fault.MaxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s, known := all.route(s, req)
	r := history.Request{
		Actor: history.Controller, Fake: s.Name, Method: req.Method, Path: req.URL.Path,
		Query: map[string]string{}, Object: fault.Decode(body),
	}
	for key, values := range req.URL.Query() {
		r.Query[key] = values[0]
	}
	if !known {
		all.refuse(w, req.Host, r)
		return
	}
	r.Op, r.Name = s.handler.Describe(req)
	req.Body = io.NopCloser(bytes.NewReader(body))
	reply := all.engine.Handle(req.Context(), fault.Call{
		Request: r,
		Send:    func() (*fault.Reply, history.Answer) { return all.send(s, req) },
		MakeUp:  fault.MakeUpJSON,
	})
	reply.Write(w)
}

// refuse bypasses the faults, which must not be spent on a call that was meant for another service.
func (all *Services) refuse(w http.ResponseWriter, host string, r history.Request) {
	message := "unsettle: no fake serves " + host + " this way, and nothing is forwarded"
	r.Path = host + r.Path
	all.log.Answered(all.log.Arrived(r), history.Answer{Code: http.StatusNotImplemented, Message: message})
	http.Error(w, message, http.StatusNotImplemented)
}

func (all *Services) send(s *service, req *http.Request) (*fault.Reply, history.Answer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := httptest.NewRecorder()
	s.handler.ServeHTTP(w, req)
	answer := history.Answer{Code: w.Code, Changed: all.recordState(s), Reply: fault.Decode(w.Body.Bytes())}
	if w.Code >= http.StatusBadRequest {
		answer.Message = history.Shorten(string(bytes.TrimSpace(w.Body.Bytes())), 200)
	}
	return &fault.Reply{Code: w.Code, Header: w.Header(), Body: w.Body.Bytes()}, answer
}

// recordState adds the fake's state to the history if it changed, and reports whether it did.
func (all *Services) recordState(s *service) bool {
	text, _ := json.Marshal(s.state()) // states are plain data
	state, _ := fault.Decode(text).(map[string]any)
	if reflect.DeepEqual(state, s.recorded) {
		return false
	}
	s.recorded = state
	all.log.Add(history.Entry{Fake: &history.Fake{Name: s.Name, State: state}})
	return true
}
