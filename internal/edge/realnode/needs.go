package realnode

import (
	"cmp"
	"fmt"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Needs says what a scenario asks of a real cluster. Each text names the first thing that does, or is empty.
type Needs struct {
	// Impossible is something that only the fake kubelet does.
	Impossible string
	// Admission needs the API server to call Admit.
	Admission string
	// Shell needs a shell on the nodes.
	Shell string
	// StandIns cannot be done to a real program. It needs the two above as well.
	StandIns string
	// Workers is how many nodes it wants beside the control plane's. With none, that one takes the pods.
	Workers int
}

// NeedsOf reads a scenario, leaving out its chaos steps.
func NeedsOf(s *scenario.Scenario) (needs Needs) {
	if s.Cluster != nil && s.Cluster.Nodes > 1 {
		needs.Workers = s.Cluster.Nodes
	}
	for _, step := range s.Steps {
		if step.Kubelet != nil {
			note(&needs.Impossible, "setting the kubelet's pace")
		}
		if step.Node != nil {
			note(&needs.Shell, "a node step") // which only a cluster of the harness's own has
			needs.Workers = max(needs.Workers, 1)
		}
		if step.Inject != nil && step.Inject.Match.Target() == scenario.OnPod {
			needs.addFault(step.Inject)
		}
	}
	if s.Kubelet.Pace != scenario.Paced {
		note(&needs.Impossible, "setting the kubelet's pace")
	}
	if len(s.Admission) > 0 {
		note(&needs.Admission, "`admission`")
	}
	if len(s.DefaultCommand) > 0 {
		note(&needs.Admission, "`defaultCommand`")
	}
	return needs
}

func (n *Needs) addFault(f *scenario.Fault) {
	what := fmt.Sprintf("the pod fault %s", f.Do)
	switch failure := kubelet.Failure(f.Do); failure {
	case kubelet.Kill, kubelet.Evict, kubelet.StuckTerminating:
	case kubelet.KillContainer:
		note(&n.Shell, what)
	case kubelet.Cordon, kubelet.Drain, kubelet.NodeLoss:
		note(&n.Shell, what)
		n.Workers = max(n.Workers, 1)
	case kubelet.Crash, kubelet.OOM:
		note(&n.Shell, what)
		note(&n.Admission, what)
	case kubelet.PullError, kubelet.Pending, kubelet.Unschedulable:
		note(&n.Admission, what)
	case kubelet.Unready, kubelet.Liveness, kubelet.IgnoreTerm, kubelet.KeepRunning, kubelet.StartError:
		n.AddStandIns(what)
		if failure == kubelet.StartError && f.Skip > 0 {
			note(&n.Impossible, what+" with `skip`")
		}
	}
}

// AddStandIns notes something that needs them.
func (n *Needs) AddStandIns(what string) {
	for _, need := range []*string{&n.StandIns, &n.Shell, &n.Admission} {
		note(need, what)
	}
}

func note(need *string, what string) { *need = cmp.Or(*need, what) }
