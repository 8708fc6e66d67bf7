// Command controllers runs the bundled controllers under test. They are sound
// unless --defect brings back one historical bug.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/unsettle-k8s/unsettle/controllers/database"
	"github.com/unsettle-k8s/unsettle/controllers/notebook"
	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance"
	"github.com/unsettle-k8s/unsettle/controllers/workspace"
)

type controller struct {
	name string
	// apiVersion and kind name the resource whose CRD the controller needs.
	apiVersion, kind string
	setup            func(mgr ctrl.Manager, defect string) error
	defects          []string
}

var bundled = []controller{
	{"notebook", "kubeflow.org/v1", "Notebook", notebook.Setup, notebook.Defects},
	{"workspace", "kubeflow.org/v1beta1", "Workspace", workspace.Setup, workspace.Defects},
	{"serviceinstance", "servicecatalog.k8s.io/v1beta1", "ServiceInstance", serviceinstance.Setup, serviceinstance.Defects},
	{"database", "example.com/v1", "Database", database.Setup, database.Defects},
}

type options struct {
	defect string
	// controllers is empty to run every controller whose CRDs are installed.
	controllers []string
}

func main() {
	opts, err := parseFlags(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		fmt.Fprintln(os.Stderr, "controllers:", err)
		os.Exit(1)
	}
}

// parseFlags reports its errors to stderr, as the flag package does.
func parseFlags(args []string, stderr io.Writer) (options, error) {
	opts := options{defect: "none"}
	defects := []string{opts.defect}
	var names []string
	for _, c := range bundled {
		names = append(names, c.name)
		defects = append(defects, c.defects...)
	}

	flags := flag.NewFlagSet("controllers", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Func("defect", "`name` of the bug to bring back (default none)", func(name string) error {
		opts.defect = name
		return oneOf(name, defects)
	})
	flags.Func("controllers", "comma-separated `names` to run (default: all whose CRDs are installed)", func(list string) error {
		opts.controllers = strings.Split(list, ",")
		for _, name := range opts.controllers {
			if err := oneOf(name, names); err != nil {
				return err
			}
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return opts, err
	}
	if flags.NArg() > 0 {
		err := fmt.Errorf("unexpected argument %q", flags.Arg(0))
		_, _ = fmt.Fprintln(stderr, err)
		return opts, err
	}
	return opts, nil
}

func oneOf(name string, known []string) error {
	if slices.Contains(known, name) {
		return nil
	}
	return fmt.Errorf("%q is not one of: %s", name, strings.Join(known, ", "))
}

func run(opts options) error {
	log := logr.FromSlogHandler(slog.NewTextHandler(os.Stderr, nil))
	ctrl.SetLogger(log)
	klog.SetLogger(log)

	restConfig, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("load kubeconfig: %w", err)
	}
	mgr, err := ctrl.NewManager(restConfig, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"},
		// One slow request must not stall every other object.
		Controller: config.Controller{MaxConcurrentReconciles: 4},
	})
	if err != nil {
		return fmt.Errorf("create manager: %w", err)
	}
	chosen, err := choose(opts.controllers, mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	for _, c := range chosen {
		log.Info("Setting up", "controller", c.name, "defect", opts.defect)
		if err := c.setup(mgr, opts.defect); err != nil {
			return fmt.Errorf("set up %s: %w", c.name, err)
		}
	}
	return mgr.Start(ctrl.SetupSignalHandler())
}

// choose returns the named controllers or, given no names, all that can run.
func choose(names []string, mapper meta.RESTMapper) ([]controller, error) {
	var chosen []controller
	for _, c := range bundled {
		if len(names) > 0 && !slices.Contains(names, c.name) {
			continue
		}
		kind := schema.FromAPIVersionAndKind(c.apiVersion, c.kind)
		_, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) && len(names) == 0 {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("find the CRD of %s: %w", c.name, err)
		}
		chosen = append(chosen, c)
	}
	if len(chosen) == 0 {
		return nil, errors.New("no bundled CRD is installed: apply controllers/crds")
	}
	return chosen, nil
}
