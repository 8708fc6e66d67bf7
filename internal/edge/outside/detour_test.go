package outside

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func TestTheDetourAnswersAsAnAPIServerWould(t *testing.T) {
	r := withRules(t)
	server := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: roundTripper(r.Detour)})
	defer server.Close()
	pods := server.URL + "/api/v1/namespaces/ns/pods/"

	response, err := http.Get(pods + "db-0/log?container=main&tailLines=1")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := string(must(io.ReadAll(response.Body))); got != "b\n" {
		t.Errorf("the log is %q", got)
	}

	var stdout strings.Builder
	exec := must(remotecommand.NewSPDYExecutor(&rest.Config{}, http.MethodPost, must(url.Parse(pods+"db-1/exec?container=main&command=role&stdout=true"))))
	if err := exec.StreamWithContext(t.Context(), remotecommand.StreamOptions{Stdout: &stdout}); err != nil || stdout.String() != "replica" {
		t.Errorf("the exec gave %q and %v", &stdout, err)
	}

	for _, path := range []string{"db-0", "db-0/status", "absent/log"} {
		if response, err := r.Detour(httptest.NewRequest(http.MethodGet, pods+path, nil)); response != nil || err != nil { //nolint:bodyclose // there is none
			t.Errorf("%s was not left to the API server", path)
		}
	}
}
