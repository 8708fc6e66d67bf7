package realnode

import (
	"fmt"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Needs says what a scenario asks of a real cluster. Each field names the first thing that does, or is empty.
type Needs struct {
	// Impossible is something that only the fake kubelet does.
	Impossible string
	// Admission needs the API server to call Admit.
	Admission string
	// Shell needs a shell on the nodes.
	Shell string
}

// NeedsOf reads a scenario, leaving out its chaos steps.
func NeedsOf(s *scenario.Scenario) (needs Needs) {
	note := func(need *string, what string) {
		if *need == "" {
			*need = what
		}
	}
	for _, step := range s.Steps {
		if step.Kubelet != nil {
			note(&needs.Impossible, "setting the kubelet's pace")
		}
		if n := step.Node; n != nil && (n.Do == scenario.Lose || n.Do == scenario.Recover) {
			note(&needs.Impossible, "the loss of a node")
		} else if n != nil {
			note(&needs.Shell, "a node step") // which only a cluster of the harness's own has
		}
		if step.Inject == nil || step.Inject.Match.Target() != scenario.OnPod {
			continue
		}
		what := fmt.Sprintf("the pod fault %s", step.Inject.Do)
		switch kubelet.Failure(step.Inject.Do) {
		case kubelet.Kill, kubelet.StuckTerminating:
		case kubelet.KillContainer:
			note(&needs.Shell, what)
		case kubelet.Crash, kubelet.OOM:
			note(&needs.Shell, what)
			note(&needs.Admission, what)
		case kubelet.PullError, kubelet.Pending, kubelet.Unschedulable:
			note(&needs.Admission, what)
		default:
			note(&needs.Impossible, what)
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
