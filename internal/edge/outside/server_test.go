package outside

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

func TestTheProxyForwardsOnlyToTheAPIServer(t *testing.T) {
	api, other := httptest.NewTLSServer(http.NotFoundHandler()), httptest.NewTLSServer(http.NotFoundHandler())
	defer api.Close()
	defer other.Close()
	r, listener := must(rigOf(t)), must(process.Listen())
	r.API = api.Listener.Addr().String()
	r.ServeProxy(listener)
	for server, wanted := range map[*httptest.Server]bool{api: true, other: false} {
		client := server.Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: listener.Addr().String()})
		response, err := client.Get(server.URL)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != wanted {
			t.Errorf("a call that should get through (%v) gave %v", wanted, err)
		}
	}
}
