package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster/clustertest"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// apiServer is the control plane that all tests share.
var apiServer *rest.Config

func TestMain(m *testing.M) {
	c, err := clustertest.New()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer c.Stop()
	c.PauseControllerManager(true) // it would put a ConfigMap of its own among the tests'
	apiServer = c.Config
	m.Run()
}

// A wire is one way in which a client may talk.
type wire struct{ protocol, encoding string }

var wires = []wire{
	{"h2", runtime.ContentTypeProtobuf}, {"h2", runtime.ContentTypeJSON},
	{"http/1.1", runtime.ContentTypeProtobuf}, {"http/1.1", runtime.ContentTypeJSON},
}

// A rig is a proxy with one controller, and a namespace of its own.
type rig struct {
	testing.TB
	ctx     context.Context
	proxy   *Proxy
	engine  *fault.Engine
	log     *history.Log
	crashes chan string
	config  *rest.Config
	revoke  func()

	namespace string
	// proxied and direct reach the same ConfigMaps.
	proxied, direct typedv1.ConfigMapInterface
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startProxy(tb testing.TB, upstream *rest.Config) *rig {
	// The limit turns a hang into a failure.
	ctx, cancel := context.WithTimeout(tb.Context(), time.Minute)
	tb.Cleanup(cancel)
	r := &rig{TB: tb, ctx: ctx, log: history.NewLog("", nil), crashes: make(chan string, 1)}
	r.engine = fault.New(r.log, fault.Hooks{
		Crash:   func(controller string, _ int, _ <-chan struct{}) { r.crashes <- controller },
		Mistake: func(err error) { tb.Error(err) },
	})
	r.proxy = must(Start(must(Connect(upstream)), must(certs.Loopback()), r.engine, r.log))
	tb.Cleanup(r.proxy.Close)
	tb.Cleanup(r.engine.Close)
	r.config, r.revoke = r.proxy.Admit(Client{Controller: "operator"})
	return r
}

func newRig(tb testing.TB, w wire) *rig {
	r := startProxy(tb, apiServer)
	r.config.NextProtos, r.config.ContentType, r.config.QPS = []string{w.protocol}, w.encoding, -1
	admin := must(kubernetes.NewForConfig(apiServer)).CoreV1()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	r.namespace = must(admin.Namespaces().Create(r.ctx, namespace, metav1.CreateOptions{})).Name
	r.direct = admin.ConfigMaps(r.namespace)
	r.proxied = must(kubernetes.NewForConfig(r.config)).CoreV1().ConfigMaps(r.namespace)
	return r
}

func onEachWire(t *testing.T, test func(*rig)) {
	for _, w := range wires {
		t.Run(w.protocol+" "+w.encoding, func(t *testing.T) { test(newRig(t, w)) })
	}
}

func configMap(name, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": value}}
}

// create goes round the proxy.
func (r *rig) create(name string) *corev1.ConfigMap {
	return must(r.direct.Create(r.ctx, configMap(name, "old"), metav1.CreateOptions{}))
}

// last returns the controller's latest answered request.
func (r *rig) last() *history.Request {
	entries, _ := r.log.Since(0)
	for _, e := range slices.Backward(entries) {
		if e.Request != nil && e.Request.Answer != nil && e.Request.Actor == history.Controller {
			return e.Request
		}
	}
	r.Fatal("no request was answered")
	return nil
}

func (r *rig) await(what string, fits func(history.Entry) bool) {
	r.Helper()
	for {
		entries, grew := r.log.Since(0)
		if slices.ContainsFunc(entries, fits) {
			return
		}
		select {
		case <-grew:
		case <-r.ctx.Done():
			r.Fatalf("the history never showed %s", what)
		}
	}
}

func (r *rig) awaitFiring() {
	r.await("a fault firing", func(e history.Entry) bool { return e.Fault != nil && e.Fault.State == history.Fired })
}

func (r *rig) awaitWatch(state history.WatchState) {
	r.await("a watch "+string(state), func(e history.Entry) bool { return e.Watch != nil && e.Watch.State == state })
}

func TestSpeaksBothProtocols(t *testing.T) {
	onEachWire(t, func(r *rig) {
		response, err := must(rest.HTTPClientFor(r.config)).Get(r.config.Host + "/version")
		if err != nil {
			r.Fatal(err)
		}
		defer response.Body.Close()
		if want := r.config.NextProtos[0] == "h2"; response.StatusCode != http.StatusOK || (response.ProtoMajor == 2) != want {
			r.Errorf("got %s over %s", response.Status, response.Proto)
		}
		if response.TLS.PeerCertificates[0].IsCA {
			r.Error("the proxy presents a CA's certificate, which rustls refuses")
		}
	})
}

func TestRefusesBadTokens(t *testing.T) {
	for name, spoil := range map[string]func(*rig){
		"none":    func(r *rig) { r.config.BearerToken = "" },
		"wrong":   func(r *rig) { r.config.BearerToken = "wrong" },
		"revoked": func(r *rig) { r.revoke() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, wires[0])
			spoil(r)
			client := must(kubernetes.NewForConfig(r.config)).CoreV1().ConfigMaps(r.namespace)
			if _, err := client.Create(r.ctx, configMap("a", ""), metav1.CreateOptions{}); !apierrors.IsUnauthorized(err) {
				t.Errorf("got %v, want 401", err)
			}
			if _, err := r.direct.Get(r.ctx, "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
				t.Errorf("the write got through: %v", err)
			}
		})
	}
}

func TestUpgradePassesThroughUntilClose(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", r.Header.Get("Upgrade"))
		_, _ = io.Copy(conn, conn)
	}))
	defer echo.Close()
	r := startProxy(t, &rest.Config{Host: echo.URL})
	response, err := openExec(r.ctx, r.config)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	// While it is open it is in flight, and so the run is not quiet.
	if got := r.log.Entries(); len(got) != 1 || got[0].Request.String() != "create pods/exec p" || got[0].Request.Answer != nil {
		t.Fatalf("recorded %+v", got)
	}
	fmt.Fprint(response.Body.(io.Writer), "ping")
	if got := string(must(io.ReadAll(io.LimitReader(response.Body, 4)))); got != "ping" {
		t.Errorf("the echo is %q", got)
	}
	closed := make(chan struct{})
	go func() { r.proxy.Close(); close(closed) }()
	select {
	case <-closed:
	case <-r.ctx.Done():
		t.Error("Close waits for the upgraded connection")
	}
	r.await("its end", func(e history.Entry) bool {
		return e.Request.Answer != nil && e.Request.Answer.Code == http.StatusSwitchingProtocols
	})
}

func BenchmarkProxyLatency(b *testing.B) {
	r := newRig(b, wires[0])
	r.create("a")
	timed := func(client typedv1.ConfigMapInterface) time.Duration {
		began := time.Now()
		must(client.Get(b.Context(), "a", metav1.GetOptions{}))
		return time.Since(began)
	}
	median := func(times []time.Duration) float64 {
		slices.Sort(times)
		return float64(times[len(times)/2].Microseconds())
	}
	// Taking turns exposes both to the same load.
	var direct, proxied []time.Duration
	for b.Loop() {
		direct, proxied = append(direct, timed(r.direct)), append(proxied, timed(r.proxied))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(direct), "direct-µs")
	b.ReportMetric(median(proxied)-median(direct), "added-µs")
}
