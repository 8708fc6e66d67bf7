// Command deployed is a controller for testing the harness itself, with the habits of
// one that is only ever run from its Deployment: in-cluster config, fixed ports and
// paths, leader election and webhooks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

var (
	leaderElect  = flag.Bool("leader-elect", false, "")
	lease        = flag.Duration("lease", 15*time.Second, "")
	clings       = flag.Bool("clings", false, "go on working after losing the lease")
	greeting     = flag.String("greeting", "", "")
	settings     = flag.String("settings", "", "a file to read")
	ownCerts     = flag.String("own-certs", "", "issue them, and keep them in a secret, files or memory")
	onlyWebhooks = flag.Bool("only-webhooks", false, "send no request")
	certDir      = flag.String("cert-dir", "", "")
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
	config, err := rest.InClusterConfig()
	if errors.Is(err, rest.ErrNotInCluster) {
		config, err = ctrl.GetConfig()
	}
	if err != nil {
		return err
	}
	webhooks := webhook.Options{Host: "127.0.0.1", Port: 9443, CertDir: *certDir}
	if *ownCerts != "" {
		if err := issueOwn(context.Background(), config, *ownCerts, &webhooks); err != nil {
			return err
		}
	}
	if *onlyWebhooks {
		server := webhook.NewServer(webhooks)
		serveWebhooks(server)
		return server.Start(context.Background())
	}
	options := ctrl.Options{
		Metrics:        server.Options{BindAddress: "0"},
		WebhookServer:  webhook.NewServer(webhooks),
		LeaderElection: *leaderElect, LeaderElectionID: "deployed",
		LeaseDuration: lease, RenewDeadline: new(*lease * 2 / 3), RetryPeriod: new(*lease / 8),
	}
	if namespace := os.Getenv("WATCH_NAMESPACE"); namespace != "" {
		options.Cache.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	mgr, err := ctrl.NewManager(config, options)
	if err != nil {
		return err
	}
	if err := mgr.GetAPIReader().List(context.Background(), &corev1.ConfigMapList{}, client.InNamespace(metav1.NamespacePublic)); err != nil {
		return fmt.Errorf("checking the connection: %w", err)
	}
	serveWebhooks(mgr.GetWebhookServer())
	if err := manage(mgr); err != nil && !*clings {
		return err
	}
	options.LeaderElection, options.WebhookServer = false, nil
	if mgr, err = ctrl.NewManager(config, options); err != nil {
		return err
	}
	return manage(mgr)
}

func manage(mgr ctrl.Manager) error {
	err := ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).WithOptions(controller.Options{SkipNameValidation: new(true)}).
		Complete(&reconciler{mgr.GetClient()})
	if err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

type reconciler struct{ client.Client }

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var order corev1.ConfigMap
	if err := r.Get(ctx, request.NamespacedName, &order); err != nil || order.Data["done"] != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	patch := client.MergeFrom(order.DeepCopy())
	switch order.Data["do"] {
	case "describe":
		text, err := os.ReadFile(*settings)
		if err != nil {
			return ctrl.Result{}, err
		}
		interfaces, err := net.Interfaces()
		if err != nil {
			return ctrl.Result{}, err
		}
		interfaces = slices.DeleteFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagPointToPoint != 0 }) // the way to the fakes
		order.Data["settings"], order.Data["greeting"], order.Data["interfaces"] = string(text), *greeting, fmt.Sprint(len(interfaces))
		order.Data["pod"] = os.Getenv("POD_NAMESPACE") + "/" + os.Getenv("POD_NAME")
	case "overreach":
		_ = r.Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: order.Namespace, Name: order.Name}})
	default:
		return ctrl.Result{}, nil
	}
	order.Data["done"] = "true"
	return ctrl.Result{}, r.Patch(ctx, &order, patch)
}
