package proxy

import (
	"net/http"
	"reflect"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// AnswerRenewals lets the proxy answer a leader that renews its Lease while time is skipped, as one does at
// nearly every jump. The server's copy then keeps an old renewTime, so call it only if no check reads a Lease.
// Call it before any request.
func (p *Proxy) AnswerRenewals() {
	p.renewals = &renewals{readers: map[string]reader{}, accepted: map[string]*fault.Reply{}}
}

// renewals stands in for the server where its answer is certain: it has accepted the
// same renewal, nothing has been written since, and nobody else looks at the Lease.
type renewals struct {
	mu sync.Mutex
	// readers has who first asked for each Lease, by its path. shared is set once another has, or any has listed or watched them.
	readers map[string]reader
	shared  bool
	// accepted has the Leases as their holders last saw them, by path. It holds as long as version is the cluster's newest.
	accepted map[string]*fault.Reply
	version  uint64
}

type reader struct{ controller, accepts string }

// isOfLease leaves out the older kinds of lock, which have their renewTime inside a text.
func isOfLease(r *history.Request) bool {
	return r.Actor == history.Controller && r.Resource == "leases" && r.IsElection()
}

// notice takes in every request for Leases.
func (s *renewals) notice(req *http.Request, r *history.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asker := reader{r.Controller, req.Header.Get("Accept")}
	first, known := s.readers[req.URL.Path]
	switch {
	case r.Replica != 0 || r.Verb == "list" || r.Verb == "watch":
		s.shared = true
	case r.Name == "": // a create, whose path is the collection's
	case !known:
		s.readers[req.URL.Path] = asker
	case first != asker:
		s.shared = true
	}
}

// answer returns nil for a request that must go to the server. newest is the cluster's newest version.
func (s *renewals) answer(req *http.Request, r *history.Request, body []byte, newest uint64) *fault.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.accepted[req.URL.Path]
	if last == nil || s.shared || newest > s.version || r.DryRun {
		return nil
	}
	switch {
	case r.Verb == "get":
	case r.Verb == "update" && reflect.DeepEqual(withoutRenewTime(body), withoutRenewTime(last.Body)):
		last = &fault.Reply{Code: http.StatusOK, Header: http.Header{"Content-Type": {req.Header.Get("Content-Type")}}, Body: body}
		s.accepted[req.URL.Path] = last
	default:
		return nil
	}
	return &fault.Reply{Code: last.Code, Header: last.Header.Clone(), Body: last.Body}
}

// learn takes in the server's reply to a request that was sent when the cluster's newest version was before.
func (s *renewals) learn(req *http.Request, r *history.Request, reply *fault.Reply, before uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before > s.version {
		clear(s.accepted)
	}
	if r.Verb == "update" && !r.DryRun && reply != nil && reply.Code == http.StatusOK {
		s.accepted[req.URL.Path] = &fault.Reply{Code: reply.Code, Header: reply.Header.Clone(), Body: reply.Body}
		s.version = max(s.version, history.ParseVersion(decodeMetadata(reply.Body).ResourceVersion))
	}
}

func withoutRenewTime(lease []byte) map[string]any {
	fields := metadataOf(decodeBody(lease)).Object
	unstructured.RemoveNestedField(fields, "spec", "renewTime")
	return fields
}

// sendForLease is send for a request that renewals may answer.
func (t *transport) sendForLease(req *http.Request, r *history.Request, body []byte) *fault.Reply {
	newest := t.log.Known()
	if reply := t.renewals.answer(req, r, body, newest); reply != nil {
		return reply
	}
	reply := t.send(req, body)
	t.renewals.learn(req, r, reply, newest)
	return reply
}
