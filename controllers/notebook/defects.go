package notebook

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

const (
	nullConditions           = "null-conditions"
	specWriteback            = "spec-writeback"
	recreateWhileTerminating = "recreate-while-terminating"
	cullOnProbeFailure       = "cull-on-probe-failure"
)

// Defects are the bugs that Setup can bring back.
var Defects = []string{nullConditions, specWriteback, recreateWhileTerminating, cullOnProbeFailure}

// DEFECT null-conditions (kubeflow/kubeflow issue 6056): readyReplicas is written
// first and on its own, and only the second write fills in the conditions. If the
// first is needed before a second was ever stored, it sends "conditions": null,
// gets a 422 and returns. So does every retry.
func (r *reconciler) writeStatusInTwoSteps(ctx context.Context, notebook *api.Notebook) ([]workload.Write, error) {
	// The order in which the caches learn of things decides the outcome.
	children, err := workload.Observe(ctx, r.client, notebook, notebook.Name)
	if err != nil {
		return nil, err
	}
	first := notebook.Status
	first.ReadyReplicas = children.ReadyReplicas
	second := first
	if _, found := containerState(children.Pod, notebook.Name); found {
		second = desiredStatus(notebook, children)
	}
	if equality.Semantic.DeepEqual(notebook.Status, second) {
		return nil, nil
	}
	return []workload.Write{func(ctx context.Context) error {
		for _, status := range []api.NotebookStatus{first, second} {
			if equality.Semantic.DeepEqual(notebook.Status, status) {
				continue
			}
			if err := r.writeStatus(notebook, status)(ctx); err != nil {
				return err
			}
		}
		return nil
	}}, nil
}

// DEFECT spec-writeback (kubeflow/kubeflow issue 6337): what is meant for the pod
// is added to the Notebook itself, which is saved once the pod is up. That changes
// the template, so the pod is replaced, comes up, and it all starts again.
func (r *reconciler) saveChangedSpec(notebook *api.Notebook) workload.Write {
	return func(ctx context.Context) error {
		server := &notebook.Spec.Template.Spec.Containers[0]
		server.Env = append(server.Env, prefixEnv(notebook))
		return r.client.Update(ctx, notebook)
	}
}
