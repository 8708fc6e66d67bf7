package runner

import (
	"cmp"
	"fmt"
	"net"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/edge/proxy"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Backend says where runs are made. Its zero value is envtest.
type Backend struct {
	// Real, if set, takes every run, one at a time.
	Real *RealCluster
	// Binaries and APIServerFlags are the user's wishes for envtest.
	Binaries       assets.Given
	APIServerFlags []string
	// OnResult, if set, is told of each run that was judged, before OnFailure is.
	OnResult func(*finished.Run)
	// OnFailure, if set, is called when a run has not passed, before anything is
	// torn down. config reaches the cluster as an administrator.
	OnFailure func(result *finished.Run, config *rest.Config)
	// Freeze ends a run at its first failed assertion, and keeps everything that
	// the harness runs still for as long as OnFailure takes.
	Freeze bool
}

// A RealCluster has nodes of its own, and perhaps other users.
type RealCluster struct {
	Config *rest.Config
	// Disposable is set if it is deleted afterwards, so that nothing need be uninstalled.
	Disposable bool
	// Permit is what runs may do to others' objects. It is nil for a cluster that the harness has just made, which has none.
	Permit *proxy.Permit
	// Shell reaches its nodes, or is nil.
	Shell standin.Shell
	// StandIns has them play the containers of every scenario, and not only of those that need them.
	StandIns bool
	// Gateway is where its API server can call the harness. If it is nil, NoGateway says why.
	Gateway   net.IP
	NoGateway string
	// ChaosMesh is set if that is installed.
	ChaosMesh bool
}

// Existing is a cluster of which only the API server can be reached.
func Existing(config *rest.Config, permit *proxy.Permit) *RealCluster {
	return &RealCluster{Config: config, Permit: permit, NoGateway: "an existing cluster has no way to this machine"}
}

// lacks says what a scenario needs that the back end cannot do, or "".
func (b *Backend) lacks(s *scenario.Scenario) string {
	for _, e := range s.Experiments() {
		switch {
		case b.hasChaosMesh():
		case e.Unsupported != "":
			return fmt.Sprintf("the experiment %s needs a cluster with Chaos Mesh: %s", e.Name(), e.Unsupported)
		case b.Real != nil && b.Real.Shell == nil && e.OnPods() && !e.KillsPods():
			return fmt.Sprintf("the experiment %s needs envtest, kind or Chaos Mesh, to end a container", e.Name())
		}
	}
	if b.Real == nil {
		return ""
	}
	switch needs := b.Real.needs(s); {
	case needs.Impossible != "":
		return needs.Impossible + " needs envtest"
	case needs.Shell != "" && b.Real.Shell == nil:
		return needs.Shell + " needs envtest or kind"
	case (needs.Admission != "" || len(s.Config.Install.Routes) > 0) && b.Real.Gateway == nil:
		return fmt.Sprintf("%s needs the API server to call back, but %s", cmp.Or(needs.Admission, "a webhook in the manifests"), b.Real.NoGateway)
	}
	return ""
}

func (c *RealCluster) needs(s *scenario.Scenario) realnode.Needs {
	needs := realnode.NeedsOf(s)
	if c.StandIns {
		needs.AddStandIns("a stand-in pod")
	}
	if slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.ControllerManager != "" }) {
		needs.Impossible = "pausing the controller manager"
	}
	return needs
}

// hasStandIns reports whether they play a scenario's containers.
func (b *Backend) hasStandIns(s *scenario.Scenario) bool {
	return b.Real != nil && b.Real.needs(s).StandIns != ""
}

func (b *Backend) hasChaosMesh() bool { return b.Real != nil && b.Real.ChaosMesh }

// callBack is the address at which the API server reaches the harness, if it can.
func (b *Backend) callBack() net.IP {
	if b.Real != nil {
		return b.Real.Gateway
	}
	return net.IPv4(127, 0, 0, 1)
}
