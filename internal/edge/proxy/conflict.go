package proxy

import (
	"io"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// compete adds an annotation and removes it, which leaves only a newer version.
func (t *transport) compete(req *http.Request, r history.Request) {
	rival := &transport{Proxy: t.Proxy, actor: history.Injected}
	object := *req.URL
	object.RawQuery, object.RawPath = "", ""
	if r.Subresource != "" {
		object.Path = strings.TrimSuffix(object.Path, "/"+r.Subresource)
	}
	field := "annotations"
	if r.Group == "apps" && r.Resource == "deployments" {
		field = "labels" // an annotation would raise a Deployment's generation
	}
	var version string
	for _, value := range []string{`"true"`, "null"} {
		patch := (&http.Request{
			Method: http.MethodPatch, URL: &object,
			Header: http.Header{"Content-Type": {string(types.MergePatchType)}, "User-Agent": {"unsettle-fault"}},
			Body:   io.NopCloser(strings.NewReader(`{"metadata":{"` + field + `":{"unsettle.dev/conflict":` + value + `}}}`)),
		}).WithContext(req.Context())
		// The history has the outcome. If the object is gone, the controller's write fails anyway.
		response, err := rival.RoundTrip(patch) //nolint:bodyclose // ReadReply closes it
		if err != nil {
			return
		}
		version = decodeMetadata(fault.ReadReply(response).Body).ResourceVersion
	}
	// The server checks a write that changes nothing against its cache, and lets it pass if the
	// cache has yet to see the rival. A read at the rival's version returns once it has.
	object.RawQuery = url.Values{"resourceVersion": {version}}.Encode()
	rival.send((&http.Request{Method: http.MethodGet, URL: &object, Header: http.Header{}}).WithContext(req.Context()), nil)
}
