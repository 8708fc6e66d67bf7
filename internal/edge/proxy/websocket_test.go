package proxy

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestWatchOverWebSocket(t *testing.T) {
	for _, encoding := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(encoding, func(t *testing.T) {
			r := newRig(t, wire{"http/1.1", encoding})
			url := r.config.Host + "/api/v1/namespaces/" + r.namespace + "/configmaps?watch=true&resourceVersion=" + r.create("a").ResourceVersion
			request := must(http.NewRequestWithContext(r.ctx, http.MethodGet, url, nil))
			request.Header = http.Header{
				"Accept": {encoding}, "Origin": {r.config.Host}, "Connection": {"Upgrade"}, "Upgrade": {"websocket"},
				"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
			}
			response, err := must(rest.TransportFor(r.config)).RoundTrip(request)
			if err != nil {
				t.Fatal(err)
			}
			defer response.Body.Close()
			r.awaitWatch(history.Established)

			seen := make(chan string, 8)
			socket := socketFraming{stream: bufio.NewReader(response.Body)}
			go func() {
				for {
					wire, payload, err := socket.next()
					if err != nil {
						seen <- "end"
						return
					}
					seen <- describeFrame(wire[0], payload)
				}
			}()
			expect := func(wants ...string) {
				t.Helper()
				for _, want := range wants {
					select {
					case got := <-seen:
						if got != want {
							t.Fatalf("the socket gave %q, want %q", got, want)
						}
					case <-r.ctx.Done():
						t.Fatalf("the socket never gave %q", want)
					}
				}
			}

			r.inject(scenario.Watch, scenario.Fault{Do: scenario.Hold})
			r.create("b")
			must(r.direct.Create(r.ctx, configMap("large", strings.Repeat("x", 1<<16)), metav1.CreateOptions{}))
			r.awaitFiring()
			const masked = 0x80
			must(response.Body.(io.Writer).Write([]byte{pingFrame, masked, 0, 0, 0, 0}))
			expect("pong")
			r.engine.Heal("fault")
			expect(encoding+" ADDED b", encoding+" ADDED large")

			r.inject(scenario.Watch, scenario.Fault{Do: scenario.Expire})
			r.create("c")
			expect(encoding+" ERROR Expired", "close", "end")
		})
	}
}

func describeFrame(kind byte, payload []byte) string {
	var event metav1.WatchEvent
	var encoding string
	switch {
	case kind == pongFrame:
		return "pong"
	case kind == closeFrame:
		return "close"
	case kind == textFrame && json.Unmarshal(payload, &event) == nil:
		encoding = runtime.ContentTypeJSON
	case kind == binaryFrame && event.Unmarshal(payload) == nil:
		encoding = runtime.ContentTypeProtobuf
	}
	if event.Type == "ERROR" {
		return encoding + " ERROR " + string(decodeStatus(event.Object.Raw).Reason)
	}
	return encoding + " " + event.Type + " " + decodeMetadata(event.Object.Raw).Name
}
