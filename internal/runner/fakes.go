package runner

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/outside"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// proxyListener is no name that a fake can have.
const proxyListener = "the proxy"

// caVariables are how Go, OpenSSL, rustls, Python's requests, curl, Node, the AWS SDKs and gRPC's core are told of a CA.
var caVariables = []string{"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "AWS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"}

func (v *runVars) caFile() string { return filepath.Join(v.dir, "certs", "fakes-ca.crt") }

func (r *run) startFakes(ctx context.Context, vars *runVars, faults *fault.Engine, api *proxy.Proxy) (*outside.Services, error) {
	cluster := r.worker.cluster
	var asAgent dynamic.Interface
	if r.pool.Backend.Real == nil || r.node.standIns != nil {
		client, err := dynamic.NewForConfig(api.As(history.Kubelet))
		if err != nil {
			return nil, err
		}
		asAgent = client
	}
	fakes, err := outside.Start(ctx, outside.Options{
		Fakes: r.scenario.Fakes, Listen: vars.listener, Engine: faults, Log: r.log, Cluster: outside.Live{Client: r.worker.admin.CoreV1()},
		CA: cluster.Certs, Dir: r.scenario.Config.Dir, Home: filepath.Join(vars.dir, "fakes"), Abort: r.abort, API: api.Address(),
		AsAgent: asAgent, OnCrash: r.node.recheck,
	})
	if err != nil {
		return nil, err
	}
	r.node.crashed = fakes.Crashed
	if r.node.standIns != nil {
		api.Detour(fakes.Detour)
	}
	r.onTearDown(fakes.Close, cluster.Egress.Lead(fakes.Dial))
	listener, err := vars.listener(proxyListener)
	if err != nil {
		return nil, err
	}
	fakes.ServeProxy(listener)
	if len(r.scenario.Fakes) == 0 {
		return fakes, nil
	}
	return fakes, errors.Join(os.MkdirAll(filepath.Dir(vars.caFile()), 0o700), os.WriteFile(vars.caFile(), cluster.Certs.CertPEM, 0o600))
}

// leadToFakes sends a program's calls to the fakes: through its sandbox's network, or else by asking it to use a proxy.
func (l launcher) leadToFakes(program *controller.Program) error {
	fakes, tunnels := l.scenario.Fakes, program.Sandbox != nil && process.Tunnels()
	named := slices.ContainsFunc(fakes, func(f scenario.Fake) bool { return f.Named() })
	if tunnels {
		program.Sandbox.World = l.fakes
	}
	// One that is let through to the real network may need the real CAs.
	if named || (program.Sandbox != nil && len(fakes) > 0) {
		program.SetDefault(l.vars.caFile(), caVariables...)
	}
	if tunnels && !slices.ContainsFunc(fakes, func(f scenario.Fake) bool { return f.Named() && len(f.Hosts) > 0 }) {
		return nil
	}
	listener, err := l.vars.listener(proxyListener)
	if err != nil {
		return err
	}
	if url := "http://" + listener.Addr().String(); tunnels {
		program.SetDefault(url, "HTTP_PROXY", "http_proxy")
	} else {
		program.UseProxy(url)
	}
	if program.Sandbox != nil {
		program.Sandbox.Out = append(program.Sandbox.Out, listener.Addr().(*net.TCPAddr).Port)
	}
	return nil
}
