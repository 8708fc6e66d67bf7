// Package cluster runs a real control plane on loopback: etcd, the API server and
// the controller manager.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

const startLimit = 3 * time.Minute

// builtInControllers leaves out those that need a real node or a cloud.
var builtInControllers = []string{
	"statefulset", "deployment", "replicaset", "daemonset", "job", "cronjob", "ttl-after-finished",
	"garbagecollector", "namespace", "serviceaccount", "endpoint", "endpointslice", "disruption",
	"pvc-protection", "pv-protection", "clusterrole-aggregation",
}

// A Cluster is a running control plane.
type Cluster struct {
	// Config reaches the API server as an administrator, with no rate limit.
	Config *rest.Config
	// Certs is valid for any loopback server.
	Certs certs.Pair

	dir    string
	tuning []string
	// releases give back the folder and the port.
	releases  []func()
	processes map[string]*process.Process
	manager   *process.Process
	alive     context.Context
	died      context.CancelCauseFunc
}

// Start brings up a control plane with the manifests installed. It takes its
// share of the cores, as one of planes that run side by side.
func Start(ctx context.Context, binaries assets.Binaries, manifests []*unstructured.Unstructured, planes int) (*Cluster, error) {
	dir, remove, err := process.TempDir("cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, tuning: tuning(planes), releases: []func(){remove}, processes: map[string]*process.Process{}}
	c.alive, c.died = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { c.died(context.Cause(ctx)) })()
	starting, cancel := context.WithTimeoutCause(c.alive, startLimit, fmt.Errorf("not ready after %v", startLimit))
	defer cancel()

	if err := c.start(starting, binaries, manifests); err != nil {
		if starting.Err() != nil {
			err = context.Cause(starting)
		}
		c.Stop()
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	return c, nil
}

// tuning is the environment that saves cores, which are what runs wait for: garbage
// is collected late, and threads beyond a plane's share do not spin looking for work.
func tuning(planes int) []string {
	share := (runtime.GOMAXPROCS(0) + planes - 1) / planes
	return []string{"GOGC=200", "GOMAXPROCS=" + strconv.Itoa(share)}
}

func (c *Cluster) start(ctx context.Context, binaries assets.Binaries, manifests []*unstructured.Unstructured) error {
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, binaries.APIServer); err != nil {
		return err
	}
	// The garbage collector looks for new kinds only every 30 s, so CRDs go first.
	if err := install(ctx, c.Config, manifests); err != nil {
		return err
	}
	if err := c.startControllerManager(binaries.ControllerManager); err != nil {
		return err
	}
	return awaitBuiltInControllers(ctx, c.Config)
}

func (c *Cluster) startEtcd(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ready := make(chan struct{})
	log := &process.Log{OnLine: func(line string) {
		if line == etcdReady {
			close(ready)
		}
	}}
	if _, err := c.launch("etcd", log, []string{etcdMarker + "=1"}, self); err != nil {
		return err
	}
	select {
	case <-ready:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cluster) startAPIServer(ctx context.Context, binary string) error {
	reserved, release, err := process.ReservePort()
	if err != nil {
		return err
	}
	c.releases = append(c.releases, release)
	port := strconv.Itoa(reserved)
	if c.Certs, err = certs.Loopback(); err != nil {
		return err
	}
	c.Config = &rest.Config{
		Host:            "https://127.0.0.1:" + port,
		BearerToken:     rand.Text(),
		TLSClientConfig: rest.TLSClientConfig{CAData: c.Certs.CertPEM},
		QPS:             -1,
		WarningHandler:  rest.NoWarnings{},
		// Compression costs more than it saves on loopback.
		DisableCompression: true,
	}
	if err := errors.Join(
		os.WriteFile(filepath.Join(c.dir, "tls.crt"), c.Certs.CertPEM, 0o600),
		os.WriteFile(filepath.Join(c.dir, "tls.key"), c.Certs.KeyPEM, 0o600),
		os.WriteFile(filepath.Join(c.dir, "tokens.csv"), []byte(c.Config.BearerToken+",admin,admin,system:masters\n"), 0o600),
	); err != nil {
		return err
	}
	if _, err := c.launch("kube-apiserver", &process.Log{}, nil, binary,
		"--etcd-servers=unix://"+etcdSocket,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+port,
		"--endpoint-reconciler-type=none", // Endpoints may not hold a loopback address
		"--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--cert-dir=.",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.0.0.0/16",
		"--service-account-key-file=tls.key", "--service-account-signing-key-file=tls.key",
		"--service-account-issuer=https://127.0.0.1",
		"--allow-privileged", "--enable-priority-and-fairness=false", "--profiling=false",
		// With no node controller, nothing would lift the not-ready taint.
		"--disable-admission-plugins=TaintNodesByCondition",
	); err != nil {
		return err
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	return Poll(ctx, func(ctx context.Context) (bool, error) {
		return client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error() == nil, nil
	})
}

func (c *Cluster) startControllerManager(binary string) (err error) {
	if err := WriteKubeconfig(filepath.Join(c.dir, "kubeconfig"), c.Config, "default"); err != nil {
		return err
	}
	command := []string{binary,
		"--kubeconfig=kubeconfig", "--controllers=" + strings.Join(builtInControllers, ","),
		"--leader-elect=false", "--secure-port=0", "--bind-address=127.0.0.1",
		"--kube-api-qps=1000", "--kube-api-burst=2000", "--flex-volume-plugin-dir=plugins",
	}
	client, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	info, err := client.ServerVersion()
	if err != nil {
		return err
	}
	if release, err := version.ParseGeneric(info.GitVersion); err == nil && release.Minor() > 0 && release.Minor() < 22 {
		// These listen on every interface without TLS, and refuse pods whose account has no token.
		command = append(command, "--port=0", "--service-account-private-key-file=tls.key",
			"--controllers=serviceaccount-token,root-ca-cert-publisher", "--root-ca-file=tls.crt")
	}
	c.manager, err = c.launch("kube-controller-manager", &process.Log{}, nil, command...)
	return err
}

func (c *Cluster) launch(name string, log *process.Log, env []string, command ...string) (*process.Process, error) {
	p, err := process.Start(process.Spec{Command: command, Dir: c.dir, Env: append(env, c.tuning...), Output: log})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c.processes[name] = p
	go func() {
		<-p.Done()
		c.died(fmt.Errorf("%s ended (%s). %s", name, p.Exit(), log.Tail()))
	}()
	return p, nil
}

// Alive ends, with the cause, when a part of the control plane does.
func (c *Cluster) Alive() context.Context { return c.alive }

// Processes has the parts of the control plane, by name.
func (c *Cluster) Processes() map[string]*process.Process { return c.processes }

// Working reports whether any part is using, or waiting for, a core.
func (c *Cluster) Working() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.processes)), (*process.Process).Working)
}

// PauseControllerManager freezes the built-in controllers, or thaws them.
func (c *Cluster) PauseControllerManager(paused bool) {
	if c.manager == nil {
		return // borrowed
	}
	if paused {
		c.manager.Pause()
	} else {
		c.manager.Resume()
	}
}

// Stop kills the control plane and removes its files. A graceful stop would
// wait a minute for open watches.
func (c *Cluster) Stop() {
	for _, p := range c.processes {
		p.Kill()
	}
	for _, release := range c.releases {
		release()
	}
}

// Poll waits for something that cannot be watched, such as readiness or discovery.
func Poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, 25*time.Millisecond, true, done)
}
