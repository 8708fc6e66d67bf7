package runner

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/transport"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// An audience knows whether anything in a run reads Events. The node's are half of all writes.
type audience struct {
	log *history.Log

	mu    sync.Mutex
	read  int
	reads bool
}

// hingesOnPods reports whether a scenario may need each stage of a pod: it has a fault, a pace of its own, or a write that does not wait for pods to go.
func hingesOnPods(s *scenario.Scenario) bool {
	going := false
	for _, step := range s.Steps {
		if step.Inject != nil || step.Kubelet != nil || going && step.Apply != nil {
			return true
		}
		going = step.Delete != nil || going && step.Settle == nil
	}
	return s.Kubelet.Pace != scenario.Paced
}

func readsEvents(s *scenario.Scenario) bool {
	names, _ := s.Reads()
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "event") })
}

func (a *audience) isThere() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	entries, _ := a.log.Since(a.read)
	a.read += len(entries)
	a.reads = a.reads || slices.ContainsFunc(entries, func(e history.Entry) bool {
		r := e.Request
		return r != nil && r.Actor == history.Controller && r.Resource == "events" && !r.IsWrite()
	})
	return a.reads
}

// unheard answers a client's writes of Events itself while nothing would read them.
func (a *audience) unheard() transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			collection := request.URL.Path
			if request.Method == http.MethodPut {
				collection = path.Dir(collection)
			}
			isEvent, _ := path.Match("/api/v1/namespaces/*/events", collection) // the pattern is well formed
			if !isEvent || request.Body == nil || a.isThere() {
				return next.RoundTrip(request)
			}
			header := http.Header{"Content-Type": request.Header["Content-Type"]}
			return &http.Response{StatusCode: http.StatusOK, Header: header, Body: request.Body, Request: request}, nil
		})
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
