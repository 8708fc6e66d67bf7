// Package httpfake is a general fake of an HTTP service, declared as data.
//
// A [Route] gives a fixed reply. A [Collection] is a REST resource that keeps
// its items, assigns their ids and may be slow to show a write, which is enough
// to model a cloud API. Any other call is refused with 501 and listed in
// [State]. Nothing is ever forwarded, and no clock is involved.
package httpfake

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const maxBodyBytes = 8 << 20

// Server is the fake. It is safe for concurrent use.
type Server struct {
	// The two lists, and the names and paths in them, never change.
	routes      []*route
	collections []*collection

	mu        sync.Mutex
	unmatched []Unmatched
	calls     []Call
}

// Call is one request and the status code that it got.
type Call struct {
	// Op and Name are those of [Server.Describe].
	Op     string `json:"op"`
	Name   string `json:"name"`
	Method string `json:"method"`
	Path   string `json:"path"`
	// Query holds the first value of each query parameter.
	Query map[string]string `json:"query"`
	Body  string            `json:"body"`
	Code  int               `json:"code"`
}

// New returns a server. It keeps no reference to the config.
func New(config Config) (*Server, error) {
	s := &Server{}
	var errs []error
	for i, r := range config.Routes {
		if err := s.addRoute(r); err != nil {
			errs = append(errs, fmt.Errorf("routes[%d].%w", i, err))
		}
	}
	for i, c := range config.Collections {
		if err := s.addCollection(c); err != nil {
			errs = append(errs, fmt.Errorf("collections[%d].%w", i, err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return s, nil
}

// Describe names a request from its method and URL alone. For a route, op is
// its name and name the value of its last {param}. For a collection, op is
// NAME.create, .list, .get, .update or .delete, and name the item's id. Op is
// "" if nothing matches.
func (s *Server) Describe(r *http.Request) (op, name string) {
	m := s.match(r)
	return m.op, m.name
}

// Ops returns every op that [Server.Describe] can return.
func (s *Server) Ops() []string {
	ops := []string{}
	for _, r := range s.routes {
		ops = append(ops, r.name)
	}
	for _, c := range s.collections {
		ops = append(ops, c.ops()...)
	}
	return ops
}

// Calls returns every request so far, oldest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	calls := append([]Call{}, s.calls...)
	for i := range calls {
		calls[i].Query = maps.Clone(calls[i].Query)
	}
	return calls
}

// ServeHTTP answers at once. It ignores the host, so it can stand behind a proxy.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.Body != nil {
		// A body that is cut short is not valid JSON, and a collection refuses it as such.
		body, _ = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes))
	}
	query := map[string]string{}
	for key, values := range r.URL.Query() {
		query[key] = values[0]
	}
	m := s.match(r)

	s.mu.Lock()
	answer := m.serve(body)
	s.calls = append(s.calls, Call{
		Op: m.op, Name: m.name, Method: r.Method, Path: r.URL.Path, Query: query, Body: string(body), Code: answer.code,
	})
	s.mu.Unlock()

	maps.Copy(w.Header(), answer.header.Clone())
	w.WriteHeader(answer.code)
	_, _ = w.Write(answer.body) // a caller that has left changes nothing here
}

// match is what a request is, and how to answer it. Serve needs the server's lock.
type match struct {
	op, name string
	serve    func(body []byte) response
}

func (s *Server) match(r *http.Request) match {
	for _, route := range s.routes {
		if m, ok := route.match(r); ok {
			return m
		}
	}
	// Lists come first, as /zones/all may be a collection as well as an item of /zones.
	for _, c := range s.collections {
		if m, ok := c.matchList(r); ok {
			return m
		}
	}
	for _, c := range s.collections {
		if m, ok := c.matchItem(r); ok {
			return m
		}
	}
	return match{serve: func([]byte) response { return s.refuse(r) }}
}

func (s *Server) refuse(r *http.Request) response {
	s.unmatched = lists.Add(s.unmatched, Unmatched{Method: r.Method, Path: r.URL.Path})
	return failure(http.StatusNotImplemented, "no route or collection of this fake matches %s %s", r.Method, r.URL.Path)
}

type response struct {
	code   int
	header http.Header
	body   []byte
}

// jsonResponse takes only values that came from JSON, so marshalling cannot fail.
func jsonResponse(code int, value any) response {
	body, _ := json.Marshal(value)
	return response{code, http.Header{"Content-Type": {"application/json"}}, body}
}

func failure(code int, format string, args ...any) response {
	return jsonResponse(code, map[string]string{"error": fmt.Sprintf(format, args...)})
}
