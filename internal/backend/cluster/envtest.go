package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// The API server's files, in the control plane's folder. envtest issues no certificate if it finds certFile.
const (
	certFile     = "apiserver.crt"
	keyFile      = "tls.key"
	tokenFile    = "tokens.csv"
	selectorFile = "egress.yaml"
	egressSocket = "egress.sock"
)

// UseExisting reports whether the user has asked envtest to start nothing, and to take the kubeconfig's cluster.
func UseExisting() bool { return strings.EqualFold(os.Getenv("USE_EXISTING_CLUSTER"), "true") }

// environment describes the control plane to envtest.
func (c *Cluster) environment(binaries assets.Binaries, flags []string) (*envtest.Environment, error) {
	env := &envtest.Environment{
		ControlPlane:       envtest.ControlPlane{Etcd: &envtest.Etcd{}, APIServer: &envtest.APIServer{}},
		UseExistingCluster: new(false), ControlPlaneStartTimeout: startLimit, ControlPlaneStopTimeout: startLimit,
		Scheme:            runtime.NewScheme(), // envtest walks it, and the global one is the user's to change
		CRDInstallOptions: envtest.CRDInstallOptions{MaxTime: startLimit, PollInterval: pollEvery},
		// Nothing listens there. It spares envtest the search for a port.
		WebhookInstallOptions: envtest.WebhookInstallOptions{LocalServingHost: "127.0.0.1", LocalServingPort: 1, MaxTime: startLimit},
	}
	if err := c.configureEtcd(env.ControlPlane.Etcd, binaries.Etcd); err != nil {
		return nil, err
	}
	return env, c.configureAPIServer(env.ControlPlane.APIServer, binaries, flags)
}

func (c *Cluster) configureAPIServer(server *envtest.APIServer, binaries assets.Binaries, flags []string) error {
	port, release, err := process.ReservePort()
	if err != nil {
		return err
	}
	c.releases = append(c.releases, release)
	listener, err := process.ListenUnix(filepath.Join(c.dir, egressSocket))
	if err != nil {
		return err
	}
	c.releases = append(c.releases, egress.Serve(listener, c.Egress.Dial))
	if c.Certs, err = certs.Loopback(); err != nil {
		return err
	}
	server.CertDir, server.CA = c.dir, c.Certs.CertPEM
	server.ListenAddr = envtest.ListenAddr{Address: "127.0.0.1", Port: strconv.Itoa(port)}
	c.Config = &rest.Config{
		Host: "https://" + server.HostPort(),
		// envtest's client certificate would be verified at each request.
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Certs.CertPEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		// Compression costs more than it saves on loopback.
		DisableCompression: true,
	}
	for name, content := range map[string][]byte{
		certFile: c.Certs.CertPEM, keyFile: c.Certs.KeyPEM, selectorFile: egress.Selector(egressSocket, binaries.Minor),
		tokenFile: []byte(c.Config.BearerToken + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(c.dir, name), content, 0o600); err != nil {
			return err
		}
	}
	setFlags(server.Configure(), flags)
	command := []string{binaries.APIServer}
	if binaries.Minor < 20 {
		command = append(command, "--insecure-port=0") // envtest looks for this flag in --help
	}
	server.Path, err = c.standIn("kube-apiserver", nil, command...)
	return err
}

// setFlags lets the user's flags replace the defaults, but not those that tie the API server to the harness.
func setFlags(args *envtest.Arguments, users []string) {
	args.Set("service-cluster-ip-range", "10.0.0.0/16").Set("service-account-issuer", "https://127.0.0.1").
		Set("enable-priority-and-fairness", "false").Set("profiling", "false").
		Disable("disable-admission-plugins") // envtest turns ServiceAccount off, as it has no controller manager
	given := map[string][]string{}
	for _, flag := range users {
		name, value, hasValue := strings.Cut(strings.TrimLeft(flag, "-"), "=")
		if !hasValue {
			value = "true"
		}
		given[name] = append(given[name], value)
	}
	for name, values := range given {
		if !slices.Contains([]string{"secure-port", "bind-address", "cert-dir"}, name) {
			args.Set(name, values...)
		}
	}
	args.Set("etcd-servers", "unix://"+etcdSocket).Set("token-auth-file", tokenFile).
		Set("tls-cert-file", certFile).Set("tls-private-key-file", keyFile).
		Set("service-account-key-file", keyFile).Set("service-account-signing-key-file", keyFile).
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none"). // Endpoints may not hold a loopback address
		Set("egress-selector-config-file", selectorFile).
		Set("kubelet-preferred-address-types", "InternalIP,ExternalIP"). // a node's name would be looked up in DNS
		Append("disable-admission-plugins", "TaintNodesByCondition")     // with no node controller, nothing would lift the not-ready taint
}

// standIn returns the path by which envtest launches a part, with its arguments after command.
func (c *Cluster) standIn(name string, env []string, command ...string) (string, error) {
	path, stop, err := process.StandIn(c.dir, name, func(args []string) *process.Process {
		return c.launch(name, env, slices.Concat(command, args)...)
	})
	if err == nil {
		c.standIns = append(c.standIns, stop)
	}
	return path, err
}

func (c *Cluster) startEnvironment(ctx context.Context, env *envtest.Environment, manifests []*unstructured.Unstructured) error {
	_, err := env.Start()
	// Its folder of webhook certificates is of no use here, and would outlast a harness that is killed.
	if err := errors.Join(err, env.WebhookInstallOptions.Cleanup()); err != nil {
		return err
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	// envtest waits only for /healthz.
	if err := Poll(ctx, func(ctx context.Context) (bool, error) {
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
	}); err != nil {
		return err
	}
	return install(ctx, c.Config, env, manifests)
}
