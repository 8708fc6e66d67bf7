package outside

import (
	"bytes"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A handler is a fake that speaks HTTP.
type handler interface {
	http.Handler
	Describe(*http.Request) (op, name string)
}

// A route has a server to itself, so that it can be passed over while its `when` is false.
type route struct {
	scenario.Route
	server *httpfake.Server
}

func addBroker(_ *Services, s *service) error {
	if s.Broker == nil {
		return nil
	}
	b, err := broker.New(*s.Broker)
	s.handler, s.states = b, append(s.states, func() any { return b.State() })
	s.change = func(c *scenario.FakeChange) error { return b.Change(c.BrokerChange) }
	return err
}

func addHTTP(_ *Services, s *service) error {
	if s.HTTP == nil {
		return nil
	}
	h, err := httpfake.New(httpfake.Config{Collections: s.HTTP.Collections})
	for _, r := range s.HTTP.Routes {
		server, routeErr := httpfake.New(httpfake.Config{Routes: []httpfake.Route{r.Route}})
		s.routes, err = append(s.routes, &route{r, server}), errors.Join(err, routeErr)
	}
	s.handler, s.states = h, append(s.states, func() any { return h.State() })
	s.change = func(c *scenario.FakeChange) error {
		i := slices.IndexFunc(s.routes, func(r *route) bool { return r.Name == c.Route })
		if i < 0 {
			return h.Change(c.HTTPChange)
		}
		if err := s.routes[i].server.Change(c.HTTPChange); err != nil {
			return err
		}
		s.routes[i].Reply = *c.Reply
		return nil
	}
	return err
}

// serveHTTP completes r, which says how the call came. The pod may be nil.
func (all *Services) serveHTTP(s *service, pod *corev1.Pod, w http.ResponseWriter, req *http.Request, r history.Request) {
	all.Engine.Serve(w, req, func(body []byte) fault.Call {
		r.Object, r.Query = fault.Decode(body), map[string]string{}
		for key, values := range req.URL.Query() {
			r.Query[key] = values[0]
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		sc := all.scopeOfCall(s, pod, &r)
		chosen := sc.chooseRoute(req)
		if chosen == nil {
			r.Op, r.Name = s.handler.Describe(req)
		}
		r.Unanswered = r.Op == ""
		return fault.Call{Request: r, MakeUp: fault.MakeUpJSON, Send: func() (*fault.Reply, history.Answer) { return sc.send(chosen, req) }}
	})
}

// chooseRoute names the call after the first route that fits. It returns nil if none does.
func (sc scope) chooseRoute(req *http.Request) *route {
	r := sc.request
	for _, candidate := range sc.s.routes {
		r.Op, r.Name = candidate.server.Describe(req)
		sc.nameAfterPod()
		if r.Op != "" && sc.holds(candidate.When) {
			return candidate
		}
	}
	return nil
}

// nameAfterPod lets a fault pick the calls to one pod, where pods differ.
func (sc scope) nameAfterPod() {
	if sc.request.Name == "" && sc.member != nil {
		sc.request.Name = sc.pod.Name
	}
}

func (sc scope) send(chosen *route, req *http.Request) (*fault.Reply, history.Answer) {
	sc.s.mu.Lock()
	defer sc.s.mu.Unlock()
	w := httptest.NewRecorder()
	if chosen == nil {
		sc.s.handler.ServeHTTP(w, req)
	} else {
		sc.assign(chosen.Pos, chosen.Set)
		reply := chosen.Reply
		reply.Body = sc.expand(chosen.Pos, reply.Body)
		_ = chosen.server.Change(httpfake.Change{Route: chosen.Name, Reply: &reply}) // it has taken this reply before, but for the templates
		chosen.server.ServeHTTP(w, req)
	}
	answer := history.Answer{Code: w.Code, Changed: sc.all.recordState(sc.s), Reply: fault.Decode(w.Body.Bytes())}
	if w.Code >= http.StatusBadRequest {
		answer.Message = history.Shorten(string(bytes.TrimSpace(w.Body.Bytes())), 200)
	}
	return &fault.Reply{Code: w.Code, Header: w.Header(), Body: w.Body.Bytes()}, answer
}
