// Command subject is a controller for testing the harness itself. For each
// ConfigMap it does what the key "do" says, well or badly.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var (
	startAfter = flag.Duration("start-after", 0, "wait before the first request")
	watchAfter = flag.Duration("watch-after", 0, "wait between the first request and the first watch")
	backOff    = flag.Duration("back-off", 5*time.Millisecond, "the wait after a first error")
	workers    = flag.Int("workers", 1, "")
)

func main() {
	flag.Parse()
	ctrl.SetLogger(klog.Background())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	if message := os.Getenv("FAIL_AT_START"); message != "" {
		return fmt.Errorf("cannot start: %s", message)
	}
	time.Sleep(*startAfter)
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	if *watchAfter > 0 {
		_ = mgr.GetAPIReader().List(context.Background(), &corev1.NamespaceList{})
		time.Sleep(*watchAfter)
	}
	options := controller.Options{
		MaxConcurrentReconciles: *workers, RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](*backOff, time.Hour),
	}
	// Its own writes do not wake it, so only its timers make it act again.
	newOrders := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		old, now := e.ObjectOld.(*corev1.ConfigMap), e.ObjectNew.(*corev1.ConfigMap)
		return old.Data["do"] != now.Data["do"] || old.UID != now.UID
	}}
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}, builder.WithPredicates(newOrders)).WithOptions(options).
		Complete(&subject{mgr.GetClient(), mgr.GetAPIReader()})
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

type subject struct {
	client.Client
	live client.Reader
}

func (s *subject) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var order corev1.ConfigMap
	if err := s.Get(ctx, request.NamespacedName, &order); err != nil || order.Data["controller"] != os.Getenv("NAME") {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch order.Data["do"] {
	case "finish":
		return ctrl.Result{}, s.set(ctx, &order, "done", "true")
	case "finish-again-and-again":
		return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, s.set(ctx, &order, "done", "true")
	case "finish-after-work":
		for range 100 { // each nap ends only once the process runs again
			time.Sleep(10 * time.Millisecond)
		}
		return ctrl.Result{}, s.set(ctx, &order, "done", "true")
	case "flood-log":
		for range 100 {
			fmt.Print(strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024))
		}
		return ctrl.Result{}, s.set(ctx, &order, "done", "true")
	case "flood-api":
		return ctrl.Result{RequeueAfter: time.Nanosecond}, s.set(ctx, &order, "beat", strings.Repeat(time.Now().Format(time.StampNano), 40_000))
	case "take-a-busy-port":
		first, _ := net.Listen("tcp", "127.0.0.1:0")
		_, err := net.Listen("tcp", first.Addr().String())
		log.Fatal(err)
	case "finish-or-forget":
		_ = s.set(ctx, &order, "done", "true")
	case "finish-after-five-minutes":
		if left := time.Until(order.CreationTimestamp.Add(5 * time.Minute)); left > 0 {
			return ctrl.Result{RequeueAfter: left}, nil
		}
		return ctrl.Result{}, s.set(ctx, &order, "done", "true")
	case "tick-hourly":
		return ctrl.Result{RequeueAfter: time.Hour}, s.set(ctx, &order, "hours", fmt.Sprint(int(time.Since(order.CreationTimestamp.Time).Hours())))
	case "panic":
		panic("as ordered")
	case "call":
		return ctrl.Result{}, s.call(ctx, &order)
	case "attach":
		return ctrl.Result{}, s.set(ctx, &order, "answer", attachTo(ctx, order.Namespace, "web"))
	case "exit":
		os.Exit(3)
	case "heartbeat":
		return ctrl.Result{RequeueAfter: 500 * time.Millisecond}, s.set(ctx, &order, "beat", time.Now().String())
	case "loop":
		return ctrl.Result{RequeueAfter: time.Nanosecond}, s.set(ctx, &order, "beat", time.Now().String())
	case "hold-as-a-lock":
		patch := client.MergeFrom(order.DeepCopy())
		record := fmt.Sprintf(`{"holderIdentity": "subject", "renewTime": %q}`, time.Now())
		metav1.SetMetaDataAnnotation(&order.ObjectMeta, "control-plane.alpha.kubernetes.io/leader", record)
		return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, s.Patch(ctx, &order, patch)
	case "poll":
		return ctrl.Result{RequeueAfter: 20 * time.Millisecond}, s.live.Get(ctx, request.NamespacedName, &order)
	case "create-blindly":
		return ctrl.Result{RequeueAfter: 200 * time.Millisecond}, client.IgnoreAlreadyExists(s.createChild(ctx, &order, order.Name))
	case "create-invalid":
		return ctrl.Result{}, s.createChild(ctx, &order, "Not A Name")
	case "create-generated":
		return ctrl.Result{}, s.createChild(ctx, &order, "")
	case "create-volume":
		return ctrl.Result{}, s.createVolume(ctx, &order)
	default:
		if do := probes[order.Data["do"]]; do != nil {
			return ctrl.Result{}, do(ctx, s, &order)
		}
	}
	return ctrl.Result{}, nil
}

// attachTo opens a stream as kubectl attach does, and returns the refusal.
func attachTo(ctx context.Context, namespace, pod string) string {
	config := ctrl.GetConfigOrDie()
	config.NextProtos = []string{"http/1.1"}
	return fmt.Sprint(kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Post().
		Namespace(namespace).Resource("pods").Name(pod).SubResource("attach").Param("stdout", "true").
		SetHeader("Connection", "Upgrade").SetHeader("Upgrade", "SPDY/3.1").Do(ctx).Error())
}

func (s *subject) set(ctx context.Context, order *corev1.ConfigMap, key, value string) error {
	patch := client.MergeFrom(order.DeepCopy())
	order.Data[key] = value
	return s.Patch(ctx, order, patch)
}

// createChild makes a second child, if name is empty, whenever the reply is lost.
func (s *subject) createChild(ctx context.Context, order *corev1.ConfigMap, name string) error {
	if order.Data["done"] != "" {
		return nil
	}
	child := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: order.Namespace, Name: name, GenerateName: order.Name + "-"}}
	if err := ctrl.SetControllerReference(order, child, s.Scheme()); err != nil {
		return err
	}
	if err := s.Create(ctx, child); err != nil || name != "" {
		return err
	}
	return s.set(ctx, order, "done", "true")
}

// createVolume trusts a list that may lag, and so makes a second volume when a reply is lost.
func (s *subject) createVolume(ctx context.Context, order *corev1.ConfigMap) error {
	url := os.Getenv("CLOUD") + "/volumes"
	var volumes []struct{}
	list, err := http.Get(url)
	if err != nil {
		return err
	}
	defer list.Body.Close()
	if err := json.NewDecoder(list.Body).Decode(&volumes); err != nil {
		return err
	}
	if len(volumes) == 0 {
		created, err := http.Post(url, "application/json", strings.NewReader(`{"size": 1}`))
		if err != nil {
			return err
		}
		defer created.Body.Close()
		if created.StatusCode != http.StatusCreated {
			return fmt.Errorf("creating a volume: %s", created.Status)
		}
	}
	return s.set(ctx, order, "done", "true")
}
