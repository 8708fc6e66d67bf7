// Command depot is an operator for testing the hunt on what happens after the first day. Each Depot has a server with a claim.
//
// HABITS lists how it departs from the plain way. A habit is a bug, and one that ends in "-legally" looks the same at first sight, and is none.
// Nor is "never-shrinks", which says so in words that are nonsense on purpose, "drains-first", "keeps-its-meter" or "opens-a-port".
package main

import (
	"context"
	"fmt"
	"os"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

var habits = sets.New(strings.Split(os.Getenv("HABITS"), ",")...)

// either reports whether the operator has a habit, in its broken or its legal form.
func either(habit string) bool { return habits.HasAny(habit, habit+"-legally") }

func legally(habit string) bool { return habits.Has(habit + "-legally") }

func main() {
	ctrl.SetLogger(klog.Background())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: "0"}})
	if err != nil {
		return err
	}
	addToScheme(mgr.GetScheme())
	r := &reconciler{Client: mgr.GetClient(), live: mgr.GetAPIReader()}
	depots := ctrl.NewControllerManagedBy(mgr).For(&Depot{}).
		Owns(&appsv1.Deployment{}).Owns(&autoscalingv2.HorizontalPodAutoscaler{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.PersistentVolumeClaim{}).Owns(&corev1.Service{})
	if !either("misses-a-watch") {
		depots = depots.Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.neighbours))
	}
	if err := depots.Complete(r); err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

func (r *reconciler) neighbours(ctx context.Context, o client.Object) (requests []ctrl.Request) {
	var depots DepotList
	_ = r.List(ctx, &depots, client.InNamespace(o.GetNamespace())) // it reads the cache
	for _, depot := range depots.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&depot)})
	}
	return requests
}
