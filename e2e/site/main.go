// Command site is an operator for testing the hunt. It serves a greeting for each Site.
//
// HABITS lists how it departs from the plain way. Each check has a habit of its own name, which
// breaks it. A habit that ends in "-legally" looks the same at first sight, and is no bug. Nor is
// "polls", with which it watches nothing but Sites, "polls-slowly" or "shares-a-shop". Nor are "diary", "runs-once", "random-names", "stalls" and "says-no",
// whose words are nonsense on purpose. These are bugs: with "trusts-its-cache" it crashes if a watch lags, with "unlucky" half of
// its processes panic at a Site with no greeting, and with "stale-variables" the page keeps the names of its first variables.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

var habits = sets.New(strings.Split(os.Getenv("HABITS"), ",")...)

// either reports whether the operator has a habit, in its broken or its legal form.
func either(habit string) bool { return habits.HasAny(habit, habit+"-legally") }

func main() {
	ctrl.SetLogger(klog.Background())
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{
		Metrics: server.Options{BindAddress: "0"},
		Client:  client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.Service{}, &corev1.ConfigMap{}}}},
	})
	if err != nil {
		return err
	}
	addToScheme(mgr.GetScheme())
	r := &reconciler{Client: mgr.GetClient(), events: mgr.GetEventRecorder("site"), firstUID: map[types.NamespacedName]types.UID{}}
	sites := ctrl.NewControllerManagedBy(mgr).For(&Site{})
	if habits.HasAny("polls", "polls-slowly") {
		return errors.Join(sites.Complete(r), mgr.Start(context.Background()))
	}
	sites = sites.Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).Owns(&corev1.Secret{}).
		Owns(&corev1.ConfigMap{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})) // an edit to the page goes unheard
	if !either("order-free") {
		sites = sites.Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(r.usersOfTheme))
	}
	if err := sites.Complete(r); err != nil {
		return err
	}
	return mgr.Start(context.Background())
}
