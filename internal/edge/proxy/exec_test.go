package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestAnExecIsOverWhenTheServerEndsItThoughTheCallerStays(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\r\noutput")
	}))
	defer server.Close()
	r := startProxy(t, &rest.Config{Host: server.URL})
	response, err := openExec(r.ctx, r.config)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got := string(must(io.ReadAll(response.Body))); got != "output" {
		t.Errorf("read %q", got)
	}
	r.await("its end", func(e history.Entry) bool { return e.Request.Answer != nil })
}

// openExec asks for an exec in a pod, over SPDY.
func openExec(ctx context.Context, config *rest.Config) (*http.Response, error) {
	config.NextProtos = []string{"http/1.1"}
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, config.Host+"/api/v1/namespaces/n/pods/p/exec", nil))
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}}
	return must(rest.TransportFor(config)).RoundTrip(request)
}
