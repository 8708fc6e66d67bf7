// Command subject is a controller for testing the harness itself. For each
// ConfigMap it does what the key "do" says, well or badly.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

func main() {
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
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	// Its own writes do not wake it, so only its timers make it act again.
	newOrders := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*corev1.ConfigMap).Data["do"] != e.ObjectNew.(*corev1.ConfigMap).Data["do"]
	}}
	err = ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}, builder.WithPredicates(newOrders)).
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
	case "finish-or-forget":
		_ = s.set(ctx, &order, "done", "true")
	case "panic":
		panic("as ordered")
	case "exit":
		os.Exit(3)
	case "heartbeat":
		return ctrl.Result{RequeueAfter: 500 * time.Millisecond}, s.set(ctx, &order, "beat", time.Now().String())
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
	}
	return ctrl.Result{}, nil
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
