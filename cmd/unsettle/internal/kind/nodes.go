package kind

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/exec"
)

// Shell runs a script as root on the named node.
func (c *Cluster) Shell(ctx context.Context, node string, input io.Reader, script string, args ...string) error {
	i := slices.IndexFunc(c.nodes, func(n nodes.Node) bool { return n.String() == node })
	if i < 0 {
		return fmt.Errorf("the kind cluster %s has no node %s", c.Name, node)
	}
	command := c.nodes[i].CommandContext(ctx, "sh", append([]string{"-ec", script, "sh"}, args...)...)
	if input != nil {
		command.SetStdin(input)
	}
	return explain(command.Run())
}

// Gateway returns this machine's address on the nodes' network. It has none if
// the engine runs in a virtual machine, or without root.
func (c *Cluster) Gateway(ctx context.Context) (net.IP, error) {
	out, err := exec.Output(c.nodes[0].CommandContext(ctx, "ip", "-4", "route", "show", "default"))
	if err != nil {
		return nil, explain(err)
	}
	_, via, _ := strings.Cut(string(out), "via ")
	address, _, _ := strings.Cut(via, " ")
	gateway := net.ParseIP(address)
	own, err := net.InterfaceAddrs()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(own, func(a net.Addr) bool { network, ok := a.(*net.IPNet); return ok && network.IP.Equal(gateway) }) {
		return nil, errors.New("the nodes' gateway is not an address of this machine")
	}
	return gateway, nil
}

// importImage takes only the node's own platform. kind asks for all, and Docker 29 saves the index of platforms that it never pulled.
const importImage = "ctr --namespace k8s.io images import --digests --no-unpack -"

// load copies an archive, or else an image of the engine, to every node.
func (c *Cluster) load(ctx context.Context, image string) error {
	archive := image
	if info, err := os.Stat(image); err != nil || info.IsDir() {
		archive = filepath.Join(c.scratch, "image.tar")
		defer os.Remove(archive)
		if err := exec.CommandContext(ctx, c.Engine, "save", "-o", archive, "--", image).Run(); err != nil {
			return fmt.Errorf("--kind-load %s: it is not a file, and %s cannot save it: %w", image, c.Engine, explain(err))
		}
	}
	for _, node := range c.nodes {
		file, err := os.Open(archive)
		if err == nil {
			err = c.Shell(ctx, node.String(), file, importImage)
			file.Close()
		}
		if err != nil {
			return fmt.Errorf("--kind-load %s: %w", image, explain(err))
		}
	}
	return nil
}
