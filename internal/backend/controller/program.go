package controller

import (
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/clock"
)

// Where a pod finds its service account, and controller-runtime its certificate.
const (
	accountPath = "/var/run/secrets/kubernetes.io/serviceaccount"
	certsInTemp = "k8s-webhook-server/serving-certs"
)

// A Program is a controller that runs as a child process.
type Program struct {
	Command []string
	Dir     string
	Env     map[string]string
	// Home is a private folder.
	Home string
	// Namespace is the kubeconfig's, and PodNamespace the service account's.
	Namespace, PodNamespace string
	// Sandbox, if set, makes the process see what a pod would, and no network but the API server.
	Sandbox *process.Sandbox
	// Clock, if set, is the one that its own is to follow.
	Clock *clock.Clock

	secrets []secretVolume
}

// AddFile shows a file or a folder at a path in the Sandbox. As in an image, a folder adds to one that is there.
func (p *Program) AddFile(source, target string) {
	if !filepath.IsAbs(target) {
		target = filepath.Join(p.Dir, target)
	}
	entries, isFile := os.ReadDir(source)
	if _, err := os.ReadDir(target); isFile != nil || err != nil {
		p.Sandbox.Show(source, target)
		return
	}
	for _, entry := range entries {
		p.AddFile(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name()))
	}
}

// Kubeconfig is the path of the kubeconfig in a controller's Home.
func Kubeconfig(home string) string { return filepath.Join(home, "kubeconfig") }

// Launch implements Launcher.
func (p Program) Launch(config *rest.Config, output io.Writer) (Instance, error) {
	if err := cluster.WriteKubeconfig(Kubeconfig(p.Home), config, p.Namespace); err != nil {
		return nil, err
	}
	if err := WriteCerts(filepath.Join(p.Home, certsInTemp)); err != nil {
		return nil, err
	}
	// The user's own environment may hold credentials for real systems.
	env := map[string]string{"KUBECONFIG": Kubeconfig(p.Home), "PATH": os.Getenv("PATH"), "HOME": p.Home, "TMPDIR": p.Home}
	spec := process.Spec{Command: p.Command, Dir: p.Dir, Output: output}
	if p.Sandbox != nil {
		var err error
		if spec.Sandbox, err = p.asPod(config, env); err != nil {
			return nil, err
		}
	}
	if p.Clock != nil {
		spec.Ahead, env[process.NoPings] = new(p.Clock.Ahead()), "0"
	}
	maps.Copy(env, p.Env)
	for name, value := range env {
		spec.Env = append(spec.Env, name+"="+value)
	}
	child, err := process.Start(spec)
	if err != nil {
		return nil, err
	}
	return child, nil
}

// asPod adds the in-cluster config to the sandbox and to env.
func (p Program) asPod(config *rest.Config, env map[string]string) (*process.Sandbox, error) {
	server, err := url.Parse(config.Host)
	if err != nil {
		return nil, err
	}
	port, _ := strconv.Atoi(server.Port()) // the proxy's address always has one
	env["KUBERNETES_SERVICE_HOST"], env["KUBERNETES_SERVICE_PORT"] = server.Hostname(), server.Port()
	account := filepath.Join(p.Home, "serviceaccount")
	sandbox := new(*p.Sandbox)
	sandbox.Mounts, sandbox.Out = slices.Clone(sandbox.Mounts), append([]int{port}, sandbox.Out...)
	mounts := map[string]string{accountPath: account, "/tmp/" + certsInTemp: filepath.Join(p.Home, certsInTemp)}
	env["HOSTNAME"] = sandbox.Hostname
	mounts["/etc/hosts"] = filepath.Join(p.Home, "hosts")
	if err := writeFiles(p.Home, map[string][]byte{"hosts": []byte("127.0.0.1 localhost " + sandbox.Hostname + "\n::1 localhost\n")}); err != nil {
		return nil, err
	}
	if sandbox.World != nil {
		resolver, err := process.ResolverMounts(filepath.Join(p.Home, "etc"))
		if err != nil {
			return nil, err
		}
		for _, m := range resolver {
			mounts[m.Target] = m.Source
		}
	}
	for target, source := range mounts {
		if !slices.ContainsFunc(sandbox.Mounts, func(m process.Mount) bool { return m.Target == target }) {
			sandbox.Mounts = append(sandbox.Mounts, process.Mount{Source: source, Target: target})
		}
	}
	return sandbox, writeFiles(account, map[string][]byte{
		"token": []byte(config.BearerToken), "ca.crt": config.CAData, "namespace": []byte(p.PodNamespace),
	})
}
