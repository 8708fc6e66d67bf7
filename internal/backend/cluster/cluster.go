// Package cluster runs a real control plane on loopback: etcd and the API server through
// envtest, and the controller manager.
package cluster

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

const (
	startLimit        = 3 * time.Minute
	pollEvery         = 25 * time.Millisecond
	controllerManager = "kube-controller-manager"
)

// builtInControllers leaves out those that need a real node, metrics or a cloud. The fake kubelet does the work of some.
var builtInControllers = []string{
	"statefulset", "deployment", "replicaset", "daemonset", "job", "cronjob", "ttl-after-finished",
	"garbagecollector", "namespace", "serviceaccount", "endpoint", "endpointslice", "disruption",
	"pvc-protection", "pv-protection", "clusterrole-aggregation",
	"replicationcontroller", "resourcequota", "root-ca-cert-publisher", "podgc",
}

// A Cluster is a running control plane.
type Cluster struct {
	// Config reaches the API server as an administrator, with no rate limit.
	Config *rest.Config
	// Certs is valid for any loopback server.
	Certs certs.Pair
	// Egress has the calls that its API server makes, unless the cluster is borrowed.
	Egress egress.Switch

	dir    string
	tuning []string
	// releases give back the folder, the ports and the sockets.
	releases []func()
	// standIns keep envtest from launching any more.
	standIns []func()
	// launching guards processes until Start returns.
	launching sync.Mutex
	processes map[string]*process.Process
	clocks    clocks
	alive     context.Context
	died      context.CancelCauseFunc
}

// Start brings up a control plane with the manifests installed. It takes its
// share of the cores, as one of planes that run side by side. flags are more of the API server's.
func Start(ctx context.Context, binaries assets.Binaries, manifests []*unstructured.Unstructured, planes int, flags ...string) (*Cluster, error) {
	dir, remove, err := process.TempDir("cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, tuning: tuning(planes), releases: []func(){remove}, processes: map[string]*process.Process{}}
	c.alive, c.died = context.WithCancelCause(context.Background())
	defer context.AfterFunc(ctx, func() { c.died(context.Cause(ctx)) })()
	starting, cancel := context.WithTimeoutCause(c.alive, startLimit, fmt.Errorf("not ready after %v", startLimit))
	defer cancel()

	if err := c.start(starting, binaries, manifests, flags); err != nil {
		if starting.Err() != nil {
			err = context.Cause(starting)
		}
		c.Stop()
		return nil, fmt.Errorf("starting the control plane: %w", err)
	}
	return c, nil
}

// tuning is the environment that saves cores, which are what runs wait for: garbage is
// collected as late as memory allows, and threads beyond a plane's share do not spin looking for work.
func tuning(planes int) []string {
	share := (runtime.GOMAXPROCS(0) + planes - 1) / planes
	return []string{process.NoPings + "=0", "GOGC=120", "GOMAXPROCS=" + strconv.Itoa(share)}
}

func (c *Cluster) start(ctx context.Context, binaries assets.Binaries, manifests []*unstructured.Unstructured, flags []string) error {
	env, err := c.environment(binaries, flags)
	if err != nil {
		return err
	}
	// envtest takes no context. Left behind, it fails as soon as the control plane is gone.
	done := make(chan error, 1)
	go func() { done <- c.startEnvironment(ctx, env, withDefaultClass(manifests)) }()
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return err
	}
	// The garbage collector looks for new kinds only every 30 s, so it starts after the CRDs.
	if err := c.startControllerManager(binaries); err != nil {
		return err
	}
	if err := awaitBuiltInControllers(ctx, c.Config); err != nil {
		return err
	}
	return awaitLikenesses(ctx, c.Config, lists.Keep(manifests, project.IsLikeness))
}

// startControllerManager adds the part that envtest lacks.
func (c *Cluster) startControllerManager(binaries assets.Binaries) error {
	if err := WriteKubeconfig(filepath.Join(c.dir, "kubeconfig"), c.Config, "default"); err != nil {
		return err
	}
	command := []string{binaries.ControllerManager,
		"--kubeconfig=kubeconfig", "--controllers=" + strings.Join(builtInControllers, ","),
		"--leader-elect=false", "--secure-port=0", "--bind-address=127.0.0.1",
		"--kube-api-qps=1000", "--kube-api-burst=2000", "--flex-volume-plugin-dir=plugins",
		"--service-account-private-key-file=" + keyFile, "--root-ca-file=" + certFile,
	}
	if binaries.Minor >= 21 {
		command = append(command, "--controllers=endpointslicemirroring,ephemeral-volume")
	}
	if binaries.Minor >= 29 { // before, it was part of the node lifecycle controller, which needs heartbeats
		command = append(command, "--controllers=taint-eviction-controller")
	}
	if binaries.Minor >= 33 { // they lift finalizers that admission and the scheduler add
		command = append(command, "--controllers=volumeattributesclass-protection-controller,resourceclaim-controller")
	}
	// In these two, it would give every account a Secret that no pod needs.
	if binaries.Minor != 22 && binaries.Minor != 23 {
		command = append(command, "--controllers=serviceaccount-token")
	}
	if binaries.Minor < 22 {
		command = append(command, "--port=0") // or it listens on every interface without TLS
	}
	c.launch(controllerManager, nil, command...)
	return context.Cause(c.alive)
}

// launch starts a part of the control plane. If that fails, it returns nil and Alive ends.
func (c *Cluster) launch(name string, env []string, command ...string) *process.Process {
	log := &process.Log{}
	if os.Getenv("KUBEBUILDER_ATTACH_CONTROL_PLANE_OUTPUT") == "true" {
		log.File = os.Stderr
	}
	p, err := process.Start(process.Spec{Command: command, Dir: c.dir, Env: append(env, c.tuning...), Output: log, Ahead: movable(name)})
	if err != nil {
		c.died(fmt.Errorf("%s: %w", name, err))
		return nil
	}
	c.launching.Lock()
	defer c.launching.Unlock()
	c.processes[name] = p
	go func() {
		<-p.Done()
		c.died(fmt.Errorf("%s ended (%s). %s", name, p.Exit(), log.Tail()))
	}()
	return p
}

// Alive ends, with the cause, when a part of the control plane does.
func (c *Cluster) Alive() context.Context { return c.alive }

// Processes has the parts of the control plane, by name.
func (c *Cluster) Processes() map[string]*process.Process { return c.processes }

// Working reports whether any part is using, or waiting for, a core.
func (c *Cluster) Working() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.processes)), (*process.Process).ServerWorking)
}

// PauseControllerManager freezes the built-in controllers, or thaws them.
func (c *Cluster) PauseControllerManager(paused bool) {
	switch manager := c.processes[controllerManager]; {
	case manager == nil: // an external cluster
	case paused:
		manager.Pause()
	default:
		manager.Resume()
	}
}

// Stop kills the control plane and removes its files. A graceful stop would
// wait a minute for open watches.
func (c *Cluster) Stop() {
	for _, stop := range c.standIns {
		stop()
	}
	for _, p := range c.processes {
		p.Kill()
	}
	for _, release := range slices.Backward(c.releases) {
		release()
	}
}

// Poll waits for something that cannot be watched, such as readiness or discovery.
func Poll(ctx context.Context, done wait.ConditionWithContextFunc) error {
	return wait.PollUntilContextCancel(ctx, pollEvery, true, done)
}
