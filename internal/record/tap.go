package record

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/unsettle-k8s/unsettle/internal/record/convert"
)

var urlParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// A tap notes each of the command's requests. They stay out of the run's log, where polling would pass for work.
type tap struct {
	next http.RoundTripper
	now  func() time.Duration

	mu    sync.Mutex
	calls []convert.Call
}

func (t *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	info, err := urlParser.NewRequestInfo(req)
	if err != nil || !info.IsResourceRequest {
		return t.next.RoundTrip(req)
	}
	call := convert.Call{
		Verb: info.Verb, Resource: schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}, Subresource: info.Subresource,
		Namespace: info.Namespace, Name: info.Name, Selector: req.URL.Query().Get("labelSelector"), As: req.Header.Get(authenticationv1.ImpersonateUserHeader),
	}
	if call.Resource.String() == "namespaces" {
		call.Namespace = ""
	}
	ended := t.begin(call)
	if call.Verb == "watch" {
		context.AfterFunc(req.Context(), ended)
	} else {
		defer ended()
	}
	return t.next.RoundTrip(req)
}

func (t *tap) begin(call convert.Call) (ended func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := len(t.calls)
	call.From = t.now()
	t.calls = append(t.calls, call)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.calls[i].Until = t.now()
	}
}

// taken returns the calls so far. One that is still open ends now.
func (t *tap) taken() []convert.Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	calls := slices.Clone(t.calls)
	for i := range calls {
		if calls[i].Until == 0 {
			calls[i].Until = t.now()
		}
	}
	return calls
}
