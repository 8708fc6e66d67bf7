package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/cmd/unsettle/internal/chaos"
	"github.com/unsettle-k8s/unsettle/cmd/unsettle/internal/kind"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// The back ends.
const (
	onEnvtest  = "envtest"
	onKind     = "kind"
	onExisting = "existing"
)

// backend has the flags that say where scenarios run.
type backend struct {
	cluster     string
	parallel    int
	kind        kind.Options
	keep        bool
	standIns    bool
	kubeconfig  string
	kubeContext string
	permit      proxy.Permit
	pause       bool

	command *cobra.Command
	// existing and started are set for their own back ends.
	existing *rest.Config
	started  *kind.Cluster
}

// flagsOf lists the flags that only one back end takes.
var flagsOf = map[string][]string{
	onKind:     {"kind-config", "kind-image", "kind-provider", "kind-name", "kind-load", "keep", "stand-in-pods"},
	onExisting: {"context", "kubeconfig"},
}

func (b *backend) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&b.cluster, "cluster", onEnvtest, "the `type` of cluster: envtest, kind or existing")
	flags.IntVar(&b.parallel, "parallel", 0, "the most runs at a time, each on a control plane of its own (default: from cores and memory)")
	b.registerKind(cmd, false)
	flags.StringVar(&b.kubeContext, "context", "", "the kubeconfig `context` for --cluster existing")
	flags.StringVar(&b.kubeconfig, "kubeconfig", "", "the `file` that has --context (default: $KUBECONFIG or ~/.kube/config)")
	if cmd.Name() == "run" {
		flags.BoolVar(&b.pause, "pause-on-failure", false, "freeze a run that does not pass, print a kubeconfig, and wait for Enter")
	}
}

// registerKind also makes cmd.RunE end by deleting the kind cluster.
func (b *backend) registerKind(cmd *cobra.Command, standIns bool) {
	flags := cmd.Flags()
	flags.StringVar(&b.kind.Config, "kind-config", "", "a kind configuration `file` (default: the nodes that the scenarios need)")
	flags.StringVar(&b.kind.Image, "kind-image", "", "the nodes' `image` (default: kind's own)")
	flags.StringVar(&b.kind.Provider, "kind-provider", "", "the `engine`: docker, podman, nerdctl, finch or nerdctl.lima (default: $KIND_EXPERIMENTAL_PROVIDER, or the first that answers)")
	flags.StringVar(&b.kind.Name, "kind-name", "", "reuse the kind cluster of this `name`, or create it if there is none")
	flags.StringArrayVar(&b.kind.Load, "kind-load", nil, "copy a local `image`, or an image archive, to the nodes; may be repeated")
	flags.BoolVar(&b.keep, "keep", false, "do not delete the kind cluster afterwards")
	flags.BoolVar(&b.standIns, "stand-in-pods", standIns, "on kind, run a stand-in in every container, so that no image is needed")
	b.permit = proxy.Permit{NamespaceOption: "--allow-namespace", ObjectOption: "--allow-object"}
	flags.StringArrayVar(&b.permit.Namespaces, "allow-namespace", nil, "let runs see and change what an existing cluster has in this `namespace`; may be repeated")
	flags.StringArrayVar(&b.permit.Objects, "allow-object", nil, "let runs see and change this `object` of an existing cluster, as KIND/NAMESPACE/NAME or KIND/NAME; may be repeated")
	b.command = cmd
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		defer func() {
			if failure := b.release(cmd.ErrOrStderr()); failure != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), failure)
				err = cmp.Or(err, error(exitError))
			}
		}()
		return run(cmd, args)
	}
}

// configure checks the flags, and tells the loader what the back end can do.
func (b *backend) configure(options *load.Options) (problems []error) {
	options.Chaos = chaos.Read
	if b.command != nil && b.cluster == onEnvtest && !b.given("cluster") && cluster.UseExisting() {
		b.cluster = onExisting
	}
	var err error
	switch b.cluster {
	case onEnvtest:
	case onKind:
		err = b.kind.Check()
	case onExisting:
		b.existing, err = b.loadContext()
	default:
		err = fmt.Errorf("--cluster %s: want envtest, kind or existing", b.cluster)
	}
	if err != nil {
		problems = append(problems, err)
	}
	for _, end := range []string{onKind, onExisting} {
		for _, name := range flagsOf[end] {
			if b.cluster != end && b.given(name) {
				problems = append(problems, fmt.Errorf("--%s goes only with --cluster %s", name, end))
			}
		}
	}
	if err := b.permit.Check(); err != nil {
		problems = append(problems, err)
	}
	if b.cluster == onEnvtest && len(b.permit.Namespaces)+len(b.permit.Objects) > 0 {
		problems = append(problems, errors.New("--allow-namespace and --allow-object go only with --cluster existing or kind"))
	}
	switch {
	case b.parallel < 0:
		problems = append(problems, fmt.Errorf("--parallel %d: want 1 or more", b.parallel))
	case b.parallel > 1 && b.cluster != onEnvtest:
		problems = append(problems, fmt.Errorf("--parallel %d: --cluster %s is one cluster, on which a controller would see the objects of other runs", b.parallel, b.cluster))
	case b.parallel > 1 && b.pause:
		problems = append(problems, fmt.Errorf("--parallel %d: --pause-on-failure takes one run at a time", b.parallel))
	}
	return problems
}

func (b *backend) given(flag string) bool { return b.command != nil && b.command.Flags().Changed(flag) }

func (b *backend) loadContext() (*rest.Config, error) {
	switch {
	case b.kubeContext == "" && b.given("cluster"):
		return nil, errors.New("--cluster existing needs --context NAME; it never takes the current context")
	case b.kubeContext == "":
		return nil, errors.New("USE_EXISTING_CLUSTER is true, but unsettle never takes the current context; give --context NAME or --cluster envtest")
	}
	config, err := cluster.LoadContext(b.kubeconfig, b.kubeContext)
	if err != nil {
		return nil, fmt.Errorf("--context %s: %w", b.kubeContext, err)
	}
	return config, nil
}

// replayFlags are those that a replay needs too.
func (b *backend) replayFlags() (words []string) {
	if b.cluster == onEnvtest && !cluster.UseExisting() {
		return nil
	}
	words = []string{"--cluster", b.cluster}
	for _, name := range flagsOf[b.cluster] {
		if b.given(name) && b.command.Flag(name).Value.Type() == "string" {
			words = append(words, "--"+name, b.command.Flag(name).Value.String())
		}
	}
	if b.standIns {
		words = append(words, "--stand-in-pods")
	}
	for _, image := range b.kind.Load {
		words = append(words, "--kind-load", image)
	}
	for _, namespace := range b.permit.Namespaces {
		words = append(words, b.permit.NamespaceOption, namespace)
	}
	for _, object := range b.permit.Objects {
		words = append(words, b.permit.ObjectOption, object)
	}
	return words
}

// startPool takes --parallel workers, or else the given number.
func (s *session) startPool(ctx context.Context, workers int) (err error) {
	b := &s.flags.backend
	if b.cluster != onEnvtest || b.pause {
		workers = 1
	}
	options := runner.Options{Parallel: cmp.Or(b.parallel, workers), Progress: s.stderr, Halved: s.halved}
	options.FitTo(s.sources)
	b.kind.Workers = workersFor(s.sources)
	if options.Backend.Real, err = b.reach(ctx, s.stderr); err != nil {
		return environmental{err}
	}
	if b.pause || b.started != nil {
		// A node's logs may quote any run that it has had.
		secrets := redact.In(nil, nil).Unnumbered()
		options.Backend.OnResult = func(r *finished.Run) { secrets.WithRun(r.Source.Sample, r.History) }
		options.Backend.Freeze, options.Backend.OnFailure = b.pause, b.onFailure(ctx, secrets, s.stderr)
	}
	if s.pool, err = runner.NewPool(options); err != nil {
		return environmental{err}
	}
	return nil
}

// workersFor has the labels of each kind node that the most demanding of some scenarios needs. Their zones are named as the fake nodes' are.
func workersFor(sources []*load.Source) (workers []map[string]string) {
	for _, source := range sources {
		shape := cmp.Or(source.Sample.Cluster, &scenario.Cluster{})
		for i := len(workers); i < realnode.NeedsOf(source.Sample).Workers; i++ {
			zone := labels.Set{corev1.LabelTopologyZone: fmt.Sprint("zone-", 1+i%cmp.Or(shape.Zones, 3))}
			workers = append(workers, labels.Merge(zone, shape.Labels))
		}
	}
	return workers
}

// reach returns the real cluster, or nil for envtest.
func (b *backend) reach(ctx context.Context, progress io.Writer) (real *runner.RealCluster, err error) {
	switch b.cluster {
	case onEnvtest:
		return nil, nil
	case onExisting:
		fmt.Fprintf(progress, "Using the context %s, at %s. %s\n", b.kubeContext, b.existing.Host, b.permit.Notice())
		real = runner.Existing(b.existing, &b.permit)
	case onKind:
		b.kind.Progress = progress
		if b.started, err = kind.Start(ctx, b.kind); err != nil {
			return nil, err
		}
		real = &runner.RealCluster{Config: b.started.Config, Disposable: !b.keep && !b.started.Reused, Shell: b.started.Shell, StandIns: b.standIns}
		if b.started.Reused {
			fmt.Fprintln(progress, b.permit.Notice())
			real.Permit = &b.permit
		}
		if real.Gateway, err = b.started.Gateway(ctx); err != nil {
			real.NoGateway = err.Error()
		}
	}
	served, err := cluster.Discover(real.Config)
	if err != nil {
		return nil, fmt.Errorf("--cluster %s: %w", b.cluster, err)
	}
	_, real.ChaosMesh = served.Find("podchaos.chaos-mesh.org")
	return real, nil
}

func (b *backend) release(progress io.Writer) error {
	c := b.started
	switch {
	case c == nil:
		return nil
	case c.Reused:
	case b.keep:
		fmt.Fprintf(progress, "Kept the kind cluster %[1]s. Reuse it with --kind-name %[1]s, or delete it:\n"+
			"  KIND_EXPERIMENTAL_PROVIDER=%[2]s kind delete cluster --name %[1]s\n", c.Name, c.Engine)
	default:
		fmt.Fprintf(progress, "Deleting the kind cluster %s\n", c.Name)
	}
	return c.Close(b.keep)
}
