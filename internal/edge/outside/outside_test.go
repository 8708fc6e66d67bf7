package outside

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	dynamicfake "k8s.io/client-go/dynamic/fake"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

type rig struct {
	*testing.T
	*Services
	addresses map[string]string
	cluster   *fixed
	aborted   chan error
	crashes   chan struct{}
	api       *dynamicfake.FakeDynamicClient
}

// fixed is a Cluster that only the test changes.
type fixed struct {
	sync.Mutex
	pods     []corev1.Pod
	services []corev1.Service
	secrets  []corev1.Secret
	lost     string
}

func (f *fixed) IsLost(_ context.Context, node string) bool {
	f.Lock()
	defer f.Unlock()
	return node == f.lost
}

func (f *fixed) Pods(context.Context, string) []corev1.Pod {
	f.Lock()
	defer f.Unlock()
	return f.pods
}
func (f *fixed) Services(context.Context) []corev1.Service       { return f.services }
func (f *fixed) Secrets(context.Context, string) []corev1.Secret { return f.secrets }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func says(text string) []scenario.Route {
	return []scenario.Route{{Route: httpfake.Route{Name: "who", Path: "/who", Reply: httpfake.Reply{Body: text}}}}
}

func newRig(t *testing.T) *rig {
	return must(rigOf(t, []scenario.Fake{
		{Name: "kernel", Hosts: []string{"*.svc.invalid"}, HTTP: &scenario.HTTP{Routes: says("kernel")}},
		{Name: "cloud", Hosts: []string{"cloud.invalid"}, HTTP: &scenario.HTTP{
			Routes: says("cloud"), Collections: []httpfake.Collection{{Name: "disks", Path: "/disks"}},
		}},
		{Name: "broker", Broker: &broker.Config{}},
	}...))
}

func rigOf(t *testing.T, fakes ...scenario.Fake) (*rig, error) {
	r := &rig{T: t, addresses: map[string]string{}, cluster: &fixed{}, aborted: make(chan error, 1000), crashes: make(chan struct{}, 1)}
	r.api = dynamicfake.NewSimpleDynamicClient(runtime.NewScheme())
	listen := func(name string) (net.Listener, error) {
		l, err := process.Listen()
		if err == nil {
			r.addresses[name] = l.Addr().String()
		}
		return l, err
	}
	log := history.NewLog("test", kinds.Catalog{
		{Version: "v1", Name: "Pod", Resource: "pods", Namespaced: true},
		{Version: "v1", Name: "PersistentVolumeClaim", Resource: "persistentvolumeclaims", Namespaced: true},
	})
	var err error
	if r.Services, err = Start(t.Context(), Options{
		Fakes: fakes, Listen: listen, Engine: fault.New(log, fault.Hooks{Crash: func(string, int, <-chan struct{}) {}}), Log: log,
		Cluster: r.cluster, CA: must(certs.Loopback()), Home: t.TempDir(), Abort: func(err error) { r.aborted <- err },
		AsAgent: r.api, OnCrash: func() { r.crashes <- struct{}{} },
	}); err == nil {
		t.Cleanup(r.Close)
	}
	return r, err
}

// ask sends a request line to a fake's own port, whatever host the line names.
func (r *rig) ask(fake, line string) string {
	conn, err := net.Dial("tcp", r.addresses[fake])
	if err != nil {
		r.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: fake\r\nX-Broker-API-Version: 2.17\r\nContent-Length: 10\r\n\r\n{\"size\":1}", line)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return "dropped"
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func (r *rig) last() (request *history.Request) {
	for _, e := range r.Options.Log.History(history.Quiet).Entries {
		if e.Request != nil {
			request = e.Request
		}
	}
	return request
}

func (r *rig) disks() int {
	cloud := r.Options.Log.History(history.Quiet).Final().Fakes()["cloud"].(map[string]any)
	return len(cloud["collections"].(map[string]any)["disks"].(map[string]any))
}

func TestFaults(t *testing.T) {
	for name, test := range map[string]struct {
		fault scenario.Fault
		want  string
		disks int
	}{
		"delay":        {scenario.Fault{Do: scenario.Delay, By: 1}, "201 ", 1},
		"reject":       {scenario.Fault{Do: scenario.Reject, Code: 503}, "503 {}", 0},
		"respond":      {scenario.Fault{Do: scenario.Respond, Body: map[string]any{"id": "x"}}, `200 {"id":"x"}`, 0},
		"respond text": {scenario.Fault{Do: scenario.Respond, Code: 201, Body: "{oops"}, "201 {oops", 0},
		"lose-reply":   {scenario.Fault{Do: scenario.LoseReply}, "500 {}", 1},
		"reset":        {scenario.Fault{Do: scenario.LoseReply, Reset: true}, "dropped", 1},
		"crash-before": {scenario.Fault{Do: scenario.CrashBefore}, "dropped", 0},
		"crash-after":  {scenario.Fault{Do: scenario.CrashAfter}, "dropped", 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			test.fault.Name, test.fault.Match = name, scenario.Match{Fake: "cloud", Op: "disks.create"}
			r.Engine.Inject(&test.fault)
			if got := r.ask("cloud", "POST /disks?zone=a"); !strings.HasPrefix(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
			got := r.last()
			if r.disks() != test.disks || got.Answer.Changed != (test.disks > 0) {
				t.Errorf("%d disks exist and changed is %v, want %d", r.disks(), got.Answer.Changed, test.disks)
			}
			if got.Fault != name || got.Query["zone"] != "a" || history.Show(got.Object) != `{"size":1}` {
				t.Errorf("recorded %+v", *got)
			}
		})
	}
}

func TestChangeIsRecorded(t *testing.T) {
	r := newRig(t)
	change := scenario.FakeChange{Name: "cloud", HTTPChange: httpfake.Change{Collection: "disks", Put: map[string]any{}}}
	if err := r.Change(&change); err != nil || r.disks() != 1 {
		t.Errorf("got %v and %d disks", err, r.disks())
	}
	change.Name = "fog"
	if err := r.Change(&change); err == nil || !strings.Contains(err.Error(), `"fog"`) {
		t.Errorf("changing an unknown fake gave %v", err)
	}
}

func TestRouting(t *testing.T) {
	r := newRig(t)
	for _, test := range []struct{ via, target, fake string }{
		{"cloud", "/who", "cloud"},
		{"broker", "/v2/catalog", "broker"},
		{"kernel", "http://a.b.svc.invalid:8888/who", "kernel"},
		{"kernel", "http://cloud.invalid/who", "cloud"},
		{"kernel", "http://" + r.addresses["broker"] + "/v2/catalog", "broker"},
	} {
		got := r.ask(test.via, "GET "+test.target)
		if last := r.last(); !strings.HasPrefix(got, "200 ") || last.Fake != test.fake || last.Answer.Changed {
			t.Errorf("%s via %s: got %q from %s with %+v", test.target, test.via, got, last.Fake, last.Answer)
		}
	}
}

func TestNothingIsForwarded(t *testing.T) {
	bystander := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("forwarded %s", r.URL) }))
	defer bystander.Close()
	host := bystander.Listener.Addr().String()
	r := newRig(t)
	r.Engine.Inject(&scenario.Fault{Do: scenario.Respond, Match: scenario.Match{Fake: "kernel"}})
	for _, test := range []struct{ via, line, asked string }{
		{"kernel", "GET http://" + host + "/who", "GET http://" + host + "/who"},
		{"kernel", "CONNECT " + host, "a connection to " + host},
		{"cloud", "GET /unknown", "GET /unknown"},
	} {
		if got := r.ask(test.via, test.line); !strings.HasPrefix(got, "501 ") || r.last().Asked() != test.asked || !r.last().Unanswered {
			t.Errorf("%s: got %q, recorded as %s", test.line, got, r.last().Asked())
		}
	}
	if !r.Engine.Pending() {
		t.Error("a call for another service used up the fault")
	}
}
