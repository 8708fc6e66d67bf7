package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// sendLimit is the longest that the API server waits for a webhook.
const sendLimit = 30 * time.Second

// A hook is one webhook, and where it is served.
type hook struct {
	// name is the CRD's for a conversion webhook.
	name, path string
	failsOpen  bool
	// converts is the kind of a conversion webhook.
	converts schema.GroupKind
	route    project.Route
}

// describe reads an admission or conversion review.
func (h hook) describe(body []byte) history.Request {
	r := history.Request{Actor: history.Kubernetes, Webhook: h.name, FailsOpen: h.failsOpen}
	var review admissionv1.AdmissionReview
	if json.Unmarshal(body, &review) != nil || review.Request == nil || review.Request.Operation == "" {
		converted := schema.ParseGroupResource(h.name)
		r.Op, r.Group, r.Resource = history.Convert, converted.Group, converted.Resource
		return r
	}
	q := review.Request
	r.Op, r.DryRun = strings.ToLower(string(q.Operation)), q.DryRun != nil && *q.DryRun
	r.Group, r.Resource, r.Subresource = q.Resource.Group, q.Resource.Resource, q.SubResource
	r.Namespace, r.Name, r.Object = q.Namespace, q.Name, fault.Decode(q.Object.Raw)
	return r
}

// send outlives the API server's patience, as the controller's work on a call does.
func (h hook) send(req *http.Request, body []byte, dial Dial) (*fault.Reply, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Context()), sendLimit)
	defer cancel()
	out := req.Clone(ctx)
	out.URL.Scheme, out.URL.Host, out.URL.Path, out.URL.RawPath = "https", h.route.Service+"."+h.route.Namespace+".svc", h.path, ""
	out.Host, out.RequestURI, out.Body, out.ContentLength = "", "", io.NopCloser(bytes.NewReader(body)), int64(len(body))
	out.Header.Del("Accept-Encoding") // the reply is read on the way
	response, err := (&http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, h.route) },
		// The peer is our own child, which may have made its certificate itself.
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true},
		DisableKeepAlives: true,
	}).RoundTrip(out)
	if err == nil {
		defer response.Body.Close()
		if reply := fault.ReadReply(response); reply != nil {
			reply.Header.Del("Connection")
			return reply, nil
		}
		err = io.ErrUnexpectedEOF
	}
	return nil, fmt.Errorf("the controller %s does not answer on port %d: %w", h.route.Controller, h.route.Port, err)
}

func answerOf(r *history.Request, reply *fault.Reply) history.Answer {
	answer := history.Answer{Code: reply.Code}
	var review admissionv1.AdmissionReview
	if reply.Code != http.StatusOK {
		answer.Message = history.Shorten(string(reply.Body), 200)
	} else if r.Op != history.Convert && json.Unmarshal(reply.Body, &review) == nil && review.Response != nil {
		answer.Reply = map[string]any{"allowed": review.Response.Allowed, "patched": len(review.Response.Patch) > 0}
		if status := review.Response.Result; status != nil {
			answer.Message = status.Message
		}
	}
	return answer
}
