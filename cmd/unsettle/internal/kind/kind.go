// Package kind creates, reuses and deletes kind clusters.
package kind

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/exec"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Options describe a cluster. The zero value is one node of kind's default image.
type Options struct {
	// Name is that of a cluster to reuse, or to create if there is none. The default is
	// the name in Config, or else a new one.
	Name string
	// Config is the path of a kind configuration.
	Config string
	// Workers has the labels of each node that a new cluster with no Config gets beside the control plane's.
	Workers []map[string]string
	// Image is the nodes' image.
	Image string
	// Provider is one of Providers; by default the first whose engine answers.
	Provider string
	// Load has images of the engine, or paths of image archives, to copy to the nodes.
	Load []string
	// Progress receives notices for the user.
	Progress io.Writer
}

// What kind demands, though only once an engine has answered.
const apiVersion = "kind.x-k8s.io/v1alpha4"

var validName = regexp.MustCompile(`^[a-z0-9.-]+$`)

// Check finds the mistakes that show without an engine.
func (o *Options) Check() error {
	_, err := o.name()
	if o.Provider != "" && !slices.Contains(Providers, o.Provider) {
		err = errors.Join(err, fmt.Errorf("--kind-provider %s: want one of %s", o.Provider, strings.Join(Providers, ", ")))
	}
	return err
}

func (o *Options) name() (string, error) {
	var config v1alpha4.Cluster
	if o.Config != "" {
		text, err := os.ReadFile(o.Config)
		if err == nil {
			decoder := yaml.NewDecoder(bytes.NewReader(text))
			decoder.KnownFields(true)
			err = decoder.Decode(&config)
		}
		if err == nil && (config.Kind != "Cluster" || config.APIVersion != apiVersion) {
			err = errors.New("want a file with `kind: Cluster` and `apiVersion: " + apiVersion + "`")
		}
		if err != nil {
			return "", fmt.Errorf("--kind-config %s: %w", o.Config, err)
		}
	}
	name := cmp.Or(o.Name, config.Name, "unsettle-"+rand.String(5))
	if !validName.MatchString(name) {
		return "", fmt.Errorf("%q cannot name a kind cluster: use lower-case letters, digits, dots and hyphens", name)
	}
	return name, nil
}

func (o *Options) shape() cluster.CreateOption {
	if o.Config != "" {
		return cluster.CreateWithConfigFile(o.Config)
	}
	all := []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}}
	for _, labels := range o.Workers {
		all = append(all, v1alpha4.Node{Role: v1alpha4.WorkerRole, Labels: labels})
	}
	return cluster.CreateWithV1Alpha4Config(&v1alpha4.Cluster{Nodes: all})
}

// A Cluster is a running kind cluster.
type Cluster struct {
	Name string
	// Engine is the program that runs its nodes.
	Engine string
	// Reused is set if it was there before.
	Reused bool
	Config *rest.Config

	provider *cluster.Provider
	nodes    []nodes.Node
	// scratch takes what kind would otherwise write to the user's own kubeconfig.
	scratch       string
	removeScratch func()
}

// Start returns a cluster whose API server answers. After an error, what it created is gone.
func Start(ctx context.Context, o Options) (c *Cluster, err error) {
	c = &Cluster{}
	if c.Name, err = o.name(); err != nil {
		return nil, err
	}
	if c.Engine, err = findEngine(ctx, o.Provider); err != nil {
		return nil, err
	}
	c.provider = newProvider(c.Engine)
	names, err := c.provider.List()
	if err != nil {
		return nil, fmt.Errorf("listing kind clusters: %w", explain(err))
	}
	if c.scratch, c.removeScratch, err = process.TempDir("kind"); err != nil {
		return nil, err
	}
	if c.Reused = slices.Contains(names, c.Name); c.Reused {
		fmt.Fprintf(o.Progress, "Using the kind cluster %s\n", c.Name)
	} else {
		fmt.Fprintf(o.Progress, "Creating the kind cluster %s with %s\n", c.Name, c.Engine)
		err = c.create(ctx, o)
		// Another command has just made one of that name, which is not ours to delete.
		c.Reused = err != nil && strings.HasPrefix(err.Error(), "node(s) already exist")
	}
	if err == nil {
		err = c.connect()
	}
	for _, image := range o.Load {
		if err == nil {
			err = c.load(ctx, image)
		}
	}
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the kind cluster %s: %w", c.Name, explain(err)), c.Close(false))
	}
	return c, nil
}

func (c *Cluster) create(ctx context.Context, o Options) error {
	done := make(chan error, 1)
	go func() {
		done <- c.provider.Create(c.Name, o.shape(), cluster.CreateWithNodeImage(o.Image),
			cluster.CreateWithKubeconfigPath(c.scratchKubeconfig()))
	}()
	// kind takes no context, but gives up once its nodes are gone. Some may be yet to come.
	interrupted := ctx.Done()
	for again := (<-chan time.Time)(nil); ; again = time.After(time.Second) {
		select {
		case err := <-done:
			return err
		case <-interrupted:
			interrupted = nil
		case <-again:
		}
		_ = c.provider.Delete(c.Name, c.scratchKubeconfig()) // Close tries again, and reports
	}
}

func (c *Cluster) scratchKubeconfig() string { return filepath.Join(c.scratch, "kubeconfig") }

func (c *Cluster) connect() error {
	text, err := c.provider.KubeConfig(c.Name, false)
	if err != nil {
		return err
	}
	if c.Config, err = clientcmd.RESTConfigFromKubeConfig([]byte(text)); err != nil {
		return err
	}
	c.nodes, err = c.provider.ListInternalNodes(c.Name)
	return err
}

// WriteKubeconfig saves an administrator's credentials in a private file.
func (c *Cluster) WriteKubeconfig(path string) error {
	return explain(c.provider.ExportKubeConfig(c.Name, path, false))
}

// ExportLogs saves what `kind export logs` does. After an error, some may be there.
func (c *Cluster) ExportLogs(dir string) error { return c.provider.CollectLogs(c.Name, dir) }

// Close deletes the cluster, unless it was reused or is to be kept.
func (c *Cluster) Close(keep bool) error {
	defer c.removeScratch()
	if keep || c.Reused {
		return nil
	}
	err := c.provider.Delete(c.Name, c.scratchKubeconfig())
	// With podman, kind fails to inspect the nodes that it has just removed.
	if left, unknown := c.provider.ListNodes(c.Name); err != nil && (unknown != nil || len(left) > 0) {
		return fmt.Errorf("deleting the kind cluster %s: %w", c.Name, explain(err))
	}
	return nil
}

// explain adds the end of a failed command's output, which kind's errors leave out.
func explain(err error) error {
	failure := exec.RunErrorForError(err)
	if failure == nil {
		return err
	}
	lines := strings.Split(strings.TrimSpace(string(failure.Output)), "\n")
	return fmt.Errorf("%s\n%s", history.Shorten(err.Error(), 200), strings.Join(lines[max(0, len(lines)-10):], "\n"))
}
