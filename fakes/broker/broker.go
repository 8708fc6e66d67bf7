// Package broker is a stateful fake of an Open Service Broker, version 2.17.
//
// It keeps the truth about what exists, so a test can find what a platform
// leaked, and it notes where the platform breaks the specification. It has no
// clock: an asynchronous operation ends when its [Behavior] or a [Change] says.
//
// Where the specification leaves a choice, a DELETE cancels a creation that is
// in progress, an id may be used again, an update replaces all parameters, and
// a wrong plan_id on a DELETE or a poll is noted but not refused.
package broker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const (
	versionHeader  = "X-Broker-API-Version"
	identityHeader = "X-Broker-API-Request-Identity"
	maxBodyBytes   = 1 << 20
)

// Broker is the fake. It is safe for concurrent use.
type Broker struct {
	services           catalog
	username, password string

	mu        sync.Mutex
	behaviors map[string]Behavior
	instances map[string]*resource
	bindings  map[string]*resource
	// operations outlive their resource, as a finished one may still be polled.
	operations map[address][]*operation
	breaches   []Breach
	calls      []Call
}

// Call is one request and the status code that it got.
type Call struct {
	// Op and Name are those of [Broker.Describe].
	Op     string `json:"op"`
	Name   string `json:"name"`
	Method string `json:"method"`
	Path   string `json:"path"`
	// Query holds the first value of each query parameter.
	Query map[string]string `json:"query"`
	Body  string            `json:"body"`
	Code  int               `json:"code"`
}

// New returns a broker that holds no instances.
func New(config Config) (*Broker, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	return &Broker{
		services:   config.catalog(),
		username:   config.Username,
		password:   config.Password,
		behaviors:  config.Operations.given(),
		instances:  map[string]*resource{},
		bindings:   map[string]*resource{},
		operations: map[address][]*operation{},
	}, nil
}

// Describe names a request from its method and URL alone. The name is the id
// of the binding or else of the instance. Op is "" outside the broker API.
func (b *Broker) Describe(r *http.Request) (op, name string) {
	e, at := route(r)
	return e.op, at.name()
}

// Ops returns every op that [Broker.Describe] can return.
func (b *Broker) Ops() []string {
	ops := make([]string, len(endpoints))
	for i, e := range endpoints {
		ops[i] = e.op
	}
	return ops
}

// Calls returns every request so far, oldest first.
func (b *Broker) Calls() []Call {
	b.mu.Lock()
	defer b.mu.Unlock()
	calls := append([]Call{}, b.calls...)
	for i := range calls {
		calls[i].Query = maps.Clone(calls[i].Query)
	}
	return calls
}

// ServeHTTP answers at once, always with a JSON body.
func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e, at := route(r)
	c := &request{Request: r, op: e.op, at: at}
	if r.Body != nil {
		// A body that is cut short is not valid JSON, and is refused as such.
		c.body, _ = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes))
	}

	b.mu.Lock()
	answer := b.answer(e, c)
	// Marshalling cannot fail: whatever is stored came from JSON.
	body, _ := json.Marshal(answer.body)
	b.log(c, answer.code)
	b.mu.Unlock()

	if id := r.Header.Get(identityHeader); id != "" {
		w.Header().Set(identityHeader, id)
	}
	if answer.code == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="broker"`)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(answer.code)
	_, _ = w.Write(body) // a caller that has left changes nothing here
}

func (b *Broker) answer(e endpoint, c *request) reply {
	if e.op == "" {
		problem := fmt.Sprintf("%s %s is not part of the broker API", c.Method, c.URL.Path)
		b.note(c, problem)
		return refusal(http.StatusNotFound, problem)
	}
	if user, password, _ := c.BasicAuth(); b.username != "" && (user != b.username || password != b.password) {
		return refusal(http.StatusUnauthorized, "wrong or missing credentials")
	}
	switch version := c.Header.Get(versionHeader); {
	case version == "":
		return b.badRequest(c, "the %s header is missing", versionHeader)
	case !strings.HasPrefix(version, "2."):
		return refusal(http.StatusPreconditionFailed, "this broker speaks version 2.17, not "+version)
	}
	c.behavior = cmp.Or(b.behaviors[c.op], Sync)
	return e.serve(b, c)
}

func (b *Broker) log(c *request, code int) {
	query := map[string]string{}
	for key, values := range c.URL.Query() {
		query[key] = values[0]
	}
	b.calls = append(b.calls, Call{
		Op: c.op, Name: c.at.name(), Method: c.Method, Path: c.URL.Path, Query: query, Body: string(c.body), Code: code,
	})
}

// note records a breach once, so that a caller's retries leave the state alone.
func (b *Broker) note(c *request, problem string) {
	breach := Breach{Op: c.op, Name: c.at.name(), Problem: problem}
	b.breaches = lists.Add(b.breaches, breach)
}

// badRequest refuses a request and notes it as a breach.
func (b *Broker) badRequest(c *request, format string, args ...any) reply {
	problem := fmt.Sprintf(format, args...)
	b.note(c, problem)
	return refusal(http.StatusBadRequest, problem)
}
