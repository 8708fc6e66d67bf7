package outside

import (
	"bytes"
	"net/http"
	"net/http/httptest"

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
	h, err := httpfake.New(*s.HTTP)
	s.handler, s.states = h, append(s.states, func() any { return h.State() })
	s.change = func(c *scenario.FakeChange) error { return h.Change(c.HTTPChange) }
	return err
}

// serveHTTP completes r, which says how the call came.
func (all *Services) serveHTTP(s *service, w http.ResponseWriter, req *http.Request, r history.Request) {
	all.Engine.Serve(w, req, func(body []byte) fault.Call {
		r.Object, r.Query = fault.Decode(body), map[string]string{}
		for key, values := range req.URL.Query() {
			r.Query[key] = values[0]
		}
		r.Op, r.Name = s.handler.Describe(req)
		r.Unanswered = r.Op == ""
		return fault.Call{Request: r, MakeUp: fault.MakeUpJSON, Send: func() (*fault.Reply, history.Answer) { return all.send(s, req) }}
	})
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
