package harness

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr/funcr"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
)

// functions wraps each of InProcess in a manager that can start again and again.
func (o Options) functions() map[string]func(context.Context, controller.Setting) error {
	functions := map[string]func(context.Context, controller.Setting) error{}
	for name, setUp := range o.InProcess {
		functions[name] = func(ctx context.Context, s controller.Setting) error {
			options := o.Manager
			options.Scheme = o.scheme()
			if reads := options.Client.Cache; reads != nil {
				options.Client.Cache = new(*reads) // a manager stores its own cache in it
			}
			options.Logger = funcr.New(func(name, fields string) { fmt.Fprintln(s.Log, name, fields) }, funcr.Options{Verbosity: 1})
			options.Metrics, options.HealthProbeBindAddress, options.PprofBindAddress = server.Options{BindAddress: "0"}, "", ""
			options.WebhookServer = webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: s.WebhookPort, CertDir: s.CertDir})
			options.LeaderElection, options.GracefulShutdownTimeout = false, new(time.Second)
			options.Controller.SkipNameValidation = new(true)
			s.Config.QPS = -1 // as controller-runtime's own config has it
			mgr, err := manager.New(s.Config, options)
			if err == nil {
				err = setUp(mgr)
			}
			if err != nil {
				return err
			}
			return mgr.Start(ctx)
		}
	}
	return functions
}
