// Command unsettle disturbs a Kubernetes controller, and checks that it still settles.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/unsettle-k8s/unsettle/cmd/unsettle/internal/cli"
)

func main() {
	klog.SetLogger(logr.Discard()) // client-go logs what the harness reports itself
	log.SetLogger(logr.Discard())  // and so does envtest
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := cli.Main(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
