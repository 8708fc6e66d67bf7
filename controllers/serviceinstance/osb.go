package serviceinstance

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
)

const maxReplyBytes = 8 << 20

// osbClient calls one Open Service Broker.
type osbClient struct {
	http                    *http.Client
	url, username, password string
}

func newHTTPClient(timeout time.Duration) *http.Client {
	return &http.Client{
		Timeout: timeout,
		// With a connection for each call nothing is resent unseen, so a failed dial proves that nothing was sent.
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// The ways in which a call gets no reply. The details are only logged: they
// hold port numbers, and would change the status on every retry.
var (
	errNotSent = errors.New("the broker could not be reached")
	errTimeout = errors.New("the broker did not answer in time")
	errDropped = errors.New("the connection to the broker was dropped")
)

// answer is how a call ended: with err, or with a code.
type answer struct {
	err  error
	code int
	// body is nil unless the broker sent a well-formed object.
	body *replyBody
}

// replyBody has the fields of all replies.
type replyBody struct {
	Operation   string    `json:"operation"`
	State       string    `json:"state"`
	Description string    `json:"description"`
	Services    []service `json:"services"`
}

type service struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	Plans []plan `json:"plans"`
}

type plan struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// is reports a well-formed reply with that code.
func (a answer) is(code int) bool { return a.code == code && a.body != nil }

func (a answer) String() string {
	switch {
	case a.err != nil:
		return a.err.Error()
	case a.body == nil && a.code < http.StatusMultipleChoices:
		return fmt.Sprintf("the broker answered %d with a malformed body", a.code)
	case a.body == nil || a.body.Description == "":
		return fmt.Sprintf("the broker answered %d", a.code)
	}
	return fmt.Sprintf("the broker answered %d: %s", a.code, a.body.Description)
}

func (c osbClient) call(ctx context.Context, method, path string, query url.Values, body map[string]any) answer {
	request, err := c.newRequest(ctx, method, path, query, body)
	if err != nil {
		return answer{err: fmt.Errorf("%w: %w", errNotSent, err)}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return unanswered(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return unanswered(ctx, err)
	}
	a := answer{code: response.StatusCode}
	if json.Unmarshal(data, &a.body) != nil {
		a.body = nil
	}
	return a
}

func (c osbClient) newRequest(ctx context.Context, method, path string, query url.Values, body map[string]any) (*http.Request, error) {
	var data []byte
	if body != nil {
		var err error
		if data, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.url, "/")+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = query.Encode()
	request.Header.Set("X-Broker-API-Version", "2.17")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.username != "" {
		request.SetBasicAuth(c.username, c.password)
	}
	return request, nil
}

func unanswered(ctx context.Context, err error) answer {
	ctrl.LoggerFrom(ctx).Info("The broker did not answer", "error", err.Error())
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return answer{err: errNotSent}
	}
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return answer{err: errTimeout}
	}
	return answer{err: errDropped}
}

// offering is a service at the broker that has it.
type offering struct {
	service
	client osbClient
}

func instancePath(id string) string { return "/v2/service_instances/" + url.PathEscape(id) }

// send provisions with PUT and updates with PATCH.
func (o offering) send(ctx context.Context, method, id string, body map[string]any) answer {
	body["service_id"] = o.ID
	return o.client.call(ctx, method, instancePath(id), url.Values{"accepts_incomplete": {"true"}}, body)
}

func (o offering) deprovision(ctx context.Context, id, planID string) answer {
	query := url.Values{"accepts_incomplete": {"true"}, "service_id": {o.ID}, "plan_id": {planID}}
	return o.client.call(ctx, http.MethodDelete, instancePath(id), query, nil)
}

func (o offering) poll(ctx context.Context, id, planID, operation string) answer {
	query := url.Values{"service_id": {o.ID}, "plan_id": {planID}}
	if operation != "" {
		query.Set("operation", operation)
	}
	return o.client.call(ctx, http.MethodGet, instancePath(id)+"/last_operation", query, nil)
}
