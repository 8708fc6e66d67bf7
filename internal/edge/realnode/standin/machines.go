package standin

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"sync"

	imageref "github.com/distribution/reference"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
)

// A Shell runs a script as root on the named node. input may be nil.
type Shell func(ctx context.Context, node string, input io.Reader, script string, args ...string) error

// folder is where a node has the program. Its file `images` lists the names that stand-ins have taken.
const folder = "/var/lib/unsettle"

const (
	enter = "mkdir -p " + folder + "/links; cd " + folder + "\n"
	// A program that is running cannot be overwritten.
	install   = enter + `cat >new; chmod 755 new; mv new stand-in`
	uninstall = enter + `[ ! -s images ] || ctr --namespace k8s.io images rm $(cat images)
cd /; rm -r ` + folder
	// provide leaves an image that the node has, which will do as well.
	provide = enter + `ctr --namespace k8s.io images list --quiet | grep -qxF "$1" && { cat >/dev/null; exit 0; }
printf '%s\n' "$1" "$2" >>images
ctr --namespace k8s.io images import --no-unpack -
ctr --namespace k8s.io images tag "$2" "$1"
ctr --namespace k8s.io images rm "$2"`
	link   = enter + `ln -sf ../stand-in "links/$1"`
	unlink = enter + `rm -f "links/$1"`
)

// Machines are the nodes that have the program.
type Machines struct {
	shell        Shell
	names        []string
	architecture string

	mu       sync.Mutex
	provided map[string]bool
}

// Install puts the program on some nodes.
func Install(ctx context.Context, shell Shell, nodes []corev1.Node) (*Machines, error) {
	m := &Machines{shell: shell, provided: map[string]bool{}}
	for _, node := range nodes {
		m.names, m.architecture = append(m.names, node.Name), node.Status.NodeInfo.Architecture
	}
	program, err := Build(ctx, m.architecture)
	if err != nil {
		return nil, err
	}
	if err := m.onEach(ctx, program, install); err != nil {
		return nil, fmt.Errorf("copying the program of stand-in pods to the nodes: %w", err)
	}
	return m, nil
}

// Remove takes the program and its images off the nodes, with any that a killed command left.
func (m *Machines) Remove(ctx context.Context) error { return m.onEach(ctx, nil, uninstall) }

// Provide sees that no node has to pull an image. A malformed name is left for the kubelet to refuse.
func (m *Machines) Provide(ctx context.Context, image string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	name, malformed := imageref.ParseDockerRef(image)
	if malformed != nil || m.provided[image] {
		return nil //nolint:nilerr // as above
	}
	archive, tag := Image(name.String(), m.architecture)
	if err := m.onEach(ctx, archive, provide, name.String(), tag); err != nil {
		return fmt.Errorf("loading a stand-in for the image %s: %w", image, err)
	}
	m.provided[image] = true
	return nil
}

// LetStart says whether the containers whose Role has this Switch find their executable.
func (m *Machines) LetStart(ctx context.Context, name string, starts bool) error {
	if starts {
		return m.onEach(ctx, nil, link, name)
	}
	return m.onEach(ctx, nil, unlink, name)
}

func (m *Machines) onEach(ctx context.Context, input []byte, script string, args ...string) error {
	var all errgroup.Group
	for _, node := range m.names {
		all.Go(func() error { return m.shell(ctx, node, bytes.NewReader(input), script, args...) })
	}
	return all.Wait()
}
