package serviceinstance

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clienttesting "k8s.io/client-go/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

const retryDuration = time.Hour

var (
	key        = client.ObjectKey{Namespace: "test", Name: "db"}
	errRefused = errors.New("injected failure")
	errCrashed = errors.New("injected crash")
)

// world is one instance, its broker, and a controller on a clock that the test moves.
type world struct {
	t      *testing.T
	api    client.WithWatch
	broker *broker.Broker
	server *httptest.Server
	defect string
	now    time.Time
	*reconciler

	// onWrite stands between the controller and each of its writes.
	onWrite func(write func() error) error

	mu sync.Mutex
	// faults replace the broker for the next calls of an op.
	faults map[string][]http.HandlerFunc
	// calls are the broker calls that could change something, such as "provision small".
	calls []string
}

type ops = broker.Operations

func newWorld(t *testing.T, defect string, operations ops) *world {
	t.Helper()
	w := &world{t: t, defect: defect, now: time.Unix(1e9, 0), faults: map[string][]http.HandlerFunc{}}
	var err error
	w.broker, err = broker.New(broker.Config{Username: "user", Password: "secret", Operations: operations})
	w.must(err)
	w.server = httptest.NewServer(w)
	t.Cleanup(w.server.Close)

	scheme := runtime.NewScheme()
	api.AddToScheme(scheme)
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	auth := &api.AuthInfo{Basic: &api.BasicAuth{SecretRef: api.SecretRef(key)}}
	w.api = fake.NewClientBuilder().WithScheme(scheme).
		WithObjectTracker(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())).
		WithStatusSubresource(&api.ServiceInstance{}, &api.ClusterServiceBroker{}).
		WithObjects(
			&corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name},
				Data:       map[string][]byte{"username": []byte("user"), "password": []byte("secret")},
			},
			&api.ClusterServiceBroker{
				ObjectMeta: metav1.ObjectMeta{Name: "broker", Generation: 1},
				Spec:       api.BrokerSpec{URL: w.server.URL, AuthInfo: auth},
			},
			&api.ServiceInstance{
				ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, UID: "uid", Generation: 1},
				Spec:       api.InstanceSpec{ClassName: "db", PlanName: "small"},
			},
		).Build()
	w.onWrite = func(write func() error) error { return write() }
	w.restart()
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// restart gives the world a controller that remembers nothing.
func (w *world) restart() {
	writer := interceptor.NewClient(w.api, interceptor.Funcs{
		Update: func(ctx context.Context, c client.WithWatch, object client.Object, _ ...client.UpdateOption) error {
			return w.onWrite(func() error { return c.Update(ctx, object) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, object client.Object, _ ...client.SubResourceUpdateOption) error {
			if i, ok := object.(*api.ServiceInstance); ok &&
				i.Status.OrphanMitigationInProgress != meta.IsStatusConditionTrue(i.Status.Conditions, api.ConditionOrphanMitigation) {
				w.t.Errorf("the flag and the condition disagree: %+v", i.Status)
			}
			return w.onWrite(func() error { return c.Status().Update(ctx, object) })
		},
	})
	w.reconciler = newReconciler(writer, w.api, settings{retryDuration, time.Minute, time.Second}, w.defect)
	w.reconciler.now = func() time.Time { return w.now }
}

func (w *world) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	op, _ := w.broker.Describe(r)
	handler := w.broker.ServeHTTP
	w.mu.Lock()
	if queue := w.faults[op]; len(queue) > 0 {
		handler, w.faults[op] = queue[0], queue[1:]
	}
	if r.Method != http.MethodGet {
		call := op + " " + r.URL.Query().Get("plan_id")
		if r.Method != http.MethodDelete {
			call += w.get().Status.InProgressProperties.PlanID
		}
		w.calls = append(w.calls, call)
	}
	w.mu.Unlock()
	if op == "provision" {
		if status := w.get().Status; status.DeprovisionStatus != api.DeprovisionRequired || status.OrphanMitigationInProgress {
			w.t.Errorf("a PUT was sent with this stored: %+v", status)
		}
	}
	handler(out, r)
}

func (w *world) inject(op string, times int, fault http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults[op] = slices.Repeat([]http.HandlerFunc{fault}, times)
}

func respond(code int, body string) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.WriteHeader(code)
		_, _ = io.WriteString(out, body)
	}
}

func drop(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// applied lets the broker act, and then replaces its reply.
func (w *world) applied(then http.HandlerFunc) http.HandlerFunc {
	return func(out http.ResponseWriter, r *http.Request) {
		w.broker.ServeHTTP(httptest.NewRecorder(), r)
		then(out, r)
	}
}

// get returns nil once the instance is gone.
func (w *world) get() *api.ServiceInstance {
	var instance api.ServiceInstance
	if err := w.api.Get(w.t.Context(), key, &instance); apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		w.t.Error(err)
	}
	return &instance
}

// editPlan raises the generation itself, as the fake client does not.
func (w *world) editPlan(plan string) {
	instance := w.get()
	instance.Spec.PlanName = plan
	instance.Generation++
	w.must(w.api.Update(w.t.Context(), instance))
}

func (w *world) delete() { w.must(w.api.Delete(w.t.Context(), w.get())) }

func (w *world) change(change broker.Change) { w.must(w.broker.Change(change)) }

// run reconciles until the controller is idle, or for long enough to show that it
// keeps retrying. It returns the waits that the controller asked for.
func (w *world) run() (waits []time.Duration) {
	for range 20 {
		result, err := w.reconcile()
		if err == nil && result.IsZero() {
			break
		}
		if result.RequeueAfter > atOnce {
			waits = append(waits, result.RequeueAfter)
		}
	}
	return waits
}

func (w *world) reconcile() (_ ctrl.Result, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			if err, _ = cause.(error); !errors.Is(err, errCrashed) {
				panic(cause)
			}
			w.restart()
		}
	}()
	return w.Reconcile(w.t.Context(), ctrl.Request{NamespacedName: key})
}

func (w *world) runOutOfTime() {
	w.now = w.now.Add(retryDuration + time.Second)
	w.run()
}

// summary is the conditions, the deprovision status and what the broker holds.
func (w *world) summary() string {
	parts := []string{"gone"}
	if instance := w.get(); instance != nil {
		parts = nil
		for _, c := range instance.Status.Conditions {
			parts = append(parts, fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason))
		}
		parts = append(parts, string(instance.Status.DeprovisionStatus))
	}
	state := w.broker.State()
	for _, i := range state.Instances {
		parts = append(parts, fmt.Sprintf("[%s %s]", i.PlanID, i.State))
	}
	for _, breach := range state.Breaches {
		parts = append(parts, "breach: "+breach.Problem)
	}
	return strings.Join(parts, " ")
}

// want checks the summary, and the calls since the last check with repeats left out.
func (w *world) want(summary string, calls ...string) {
	w.t.Helper()
	if got := w.summary(); got != summary {
		w.t.Errorf("\n got %s\nwant %s", got, summary)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if got := slices.Compact(w.calls); !slices.Equal(got, calls) {
		w.t.Errorf("calls:\n got %q\nwant %q", got, calls)
	}
	w.calls = nil
}
