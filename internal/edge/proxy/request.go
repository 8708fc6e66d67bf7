package proxy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// sendLimit is just above the time after which the API server gives up.
const sendLimit = 70 * time.Second

var (
	errDropped = errors.New("the connection was dropped")
	urlParser  = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
)

// A transport forwards one actor's requests. It sends on the original bytes, and decodes a copy.
type transport struct {
	*Proxy
	actor      history.Actor
	controller string
	replica    int
	// user is [Client.User].
	user string
	// unscripted is set for a user whose writes no step announces.
	unscripted bool
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := urlParser.NewRequestInfo(req)
	if err != nil || t.actor != history.Controller && req.Method == http.MethodGet || !info.IsResourceRequest && !t.engine.CutsNetwork() {
		return t.forward(req)
	}
	r := history.Request{
		Actor: t.actor, Controller: t.controller, Replica: t.replica,
		Verb: strings.TrimSuffix(info.Verb, "collection"), Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name, DryRun: req.URL.Query().Has("dryRun"),
	}
	r.AnyVersion = r.Verb == "list" && req.URL.Query().Get("resourceVersion") == "0"
	if r.Group == "" && r.Resource == "namespaces" {
		r.Namespace = ""
	}
	if t.renewals != nil && isOfLease(&r) {
		t.renewals.notice(req, &r)
	}
	if !info.IsResourceRequest {
		r.Path = info.Path
	} else if !upgrades(req) && r.Verb != "watch" && !r.Streams() {
		return t.exchange(req, r)
	}
	return t.openStream(req, r)
}

func upgrades(req *http.Request) bool { return req.Header.Get("Upgrade") != "" }

// forward takes a request to the API server, past the guard if there is one.
func (t *transport) forward(req *http.Request) (*http.Response, error) {
	if guard := t.guard.Load(); guard != nil {
		return guard.pass(t.actor, req, t.sendAsActor)
	}
	return t.sendAsActor(req)
}

func (t *transport) sendAsActor(req *http.Request) (*http.Response, error) {
	req, refusal, err := t.identify(req)
	switch {
	case err != nil:
		return nil, err
	case refusal != nil:
		return respond(req, refusal), nil
	}
	if t.actor == history.Controller && t.detour != nil {
		if response, err := t.detour(req); response != nil || err != nil {
			return response, err
		}
	}
	if upgrades(req) {
		return t.upstream.upgrades.RoundTrip(req)
	}
	return t.upstream.transport.RoundTrip(req)
}

// openStream forwards a request whose reply may be a stream.
func (t *transport) openStream(req *http.Request, r history.Request) (*http.Response, error) {
	reply := t.engine.Handle(req.Context(), fault.Call{
		Request: r, Stream: true, MakeUp: makeUp(req, r),
		// A controller may follow a log, or keep a port open, for as long as it runs.
		Awaited: r.Streams() && r.Subresource != "portforward" && req.URL.Query().Get("follow") != "true",
		Send: func() (*fault.Reply, history.Answer) {
			response, err := t.forward(req) //nolint:bodyclose // the reply owns it
			if err != nil {
				return nil, history.Answer{}
			}
			if response.StatusCode < http.StatusBadRequest {
				return &fault.Reply{Code: response.StatusCode, Stream: response}, history.Answer{Code: response.StatusCode}
			}
			reply := fault.ReadReply(response)
			return reply, answerOf(&r, reply, 0)
		},
	})
	switch {
	case reply == nil:
		return nil, errDropped
	case r.Verb != "watch":
	case reply.Stream != nil:
		t.relay(req, reply.Stream, r)
	case reply.Code == http.StatusTooManyRequests: // the server's cache is warming up
		t.log.Add(r.WatchEntry(history.Syncing))
	}
	return cmp.Or(reply.Stream, respond(req, reply)), nil
}

func makeUp(req *http.Request, r history.Request) func(int, *scenario.Fault) *fault.Reply {
	method := req.Method
	if r.Subresource != "" {
		method = "" // an eviction or a binding is a POST, but its 409 is a conflict
	}
	return func(code int, f *scenario.Fault) *fault.Reply {
		return failureOf(method, code, fmt.Sprintf("unsettle: the fault %q struck this request", f.Name))
	}
}

func (t *transport) exchange(req *http.Request, r history.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(http.MaxBytesReader(nil, req.Body, fault.MaxBodyBytes)); err != nil {
			return nil, err
		}
	}
	t.weigh(len(body))
	r.Object = decodeBody(body)
	sent := metadataOf(r.Object)
	r.DryRun = r.DryRun || asksDryRun(&r, sent)
	if r.Verb == "create" && r.Name == "" {
		if r.Name = sent.GetName(); r.Name == "" {
			r.GenerateName = sent.GetGenerateName()
		}
	}
	if t.unscripted && r.IsWrite() && !r.Chatter() {
		t.log.Add(history.Entry{Step: &history.Step{Text: r.String(), Acts: true}})
	}
	t.log.View(func(state *history.State) { foresee(&r, req, state) })
	send := t.send
	if t.renewals != nil && isOfLease(&r) && t.log.Ahead() > 0 && !t.engine.MayStrike(&r) {
		send = func(req *http.Request, body []byte) *fault.Reply { return t.sendForLease(req, &r, body) }
	}
	reply := t.engine.Handle(req.Context(), fault.Call{
		Request: r,
		Send: func() (*fault.Reply, history.Answer) {
			before := max(t.log.Known(), history.ParseVersion(sent.GetResourceVersion()))
			reply := send(asOf(req, t.engine.StaleVersion(r)), body)
			if reply != nil && reply.Code == http.StatusOK && r.Verb == "get" {
				// Or a no-op write that returned this version would pass for its author.
				t.log.Saw(history.ParseVersion(decodeMetadata(reply.Body).ResourceVersion))
			}
			if reply != nil && r.IsWrite() {
				t.weigh(len(reply.Body))
			}
			return reply, answerOf(&r, reply, before)
		},
		MakeUp:  makeUp(req, r),
		Compete: func() { t.compete(req, r) },
	})
	if reply == nil {
		return nil, errDropped
	}
	return respond(req, reply), nil
}

// asksDryRun reads the options of a deletion, which come in the body and not in the query.
func asksDryRun(r *history.Request, sent *unstructured.Unstructured) bool {
	var stages []string
	if r.Verb == "delete" {
		stages, _, _ = unstructured.NestedStringSlice(sent.Object, "dryRun")
	} else if r.Subresource == "eviction" {
		stages, _, _ = unstructured.NestedStringSlice(sent.Object, "deleteOptions", "dryRun")
	}
	return len(stages) > 0
}

func respond(req *http.Request, reply *fault.Reply) *http.Response {
	return &http.Response{
		StatusCode: reply.Code, Header: reply.Header, Request: req,
		Body: io.NopCloser(bytes.NewReader(reply.Body)), ContentLength: int64(len(reply.Body)),
	}
}

// asOf has the real server answer a list as of a past version, unless that is 0.
func asOf(req *http.Request, version uint64) *http.Request {
	if version == 0 {
		return req
	}
	req = req.Clone(req.Context())
	query := req.URL.Query()
	query.Set("resourceVersion", strconv.FormatUint(version, 10))
	query.Set("resourceVersionMatch", "Exact")
	query.Del("limit") // a list at version 0 is never paged
	req.URL.RawQuery = query.Encode()
	return req
}

// send outlives the caller: a write that may land must have its outcome recorded.
func (t *transport) send(req *http.Request, body []byte) *fault.Reply {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), sendLimit)
	defer cancel()
	req = req.WithContext(ctx)
	req.Body, req.ContentLength = http.NoBody, int64(len(body))
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
		// With this, the transport sends a request again that a GOAWAY turned back unread.
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	response, err := t.forward(req) //nolint:bodyclose // ReadReply closes it
	if err != nil {
		return nil
	}
	return fault.ReadReply(response)
}

func metadataOf(body any) *unstructured.Unstructured {
	fields, _ := body.(map[string]any)
	return &unstructured.Unstructured{Object: fields}
}
