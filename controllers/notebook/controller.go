// Package notebook is a controller for Kubeflow's Notebook resource. It runs the
// pod, reports on it, and can stop it when it is idle.
package notebook

import (
	"context"
	"os"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/notebook/api"
)

// Setup adds the controller to the manager. A defect that is not in Defects has
// no effect. ENABLE_CULLING=true in the environment turns on idle culling.
func Setup(mgr ctrl.Manager, defect string) error {
	api.AddToScheme(mgr.GetScheme())
	r := &reconciler{client: workload.NewClient(mgr), defect: defect}
	r.client.SkipOwnerCheck = defect == recreateWhileTerminating // DEFECT: see plan.

	notebooks := ctrl.NewControllerManagedBy(mgr).For(&api.Notebook{})
	if err := workload.Watch(notebooks, nameLabel).Complete(r); err != nil {
		return err
	}
	if os.Getenv("ENABLE_CULLING") != "true" {
		return nil
	}
	return setupCuller(mgr, defect)
}

type reconciler struct {
	client workload.Client
	defect string
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	return r.client.Converge(ctx, func(ctx context.Context, reader client.Reader) (workload.Plan, error) {
		writes, err := r.plan(ctx, reader, request.NamespacedName)
		return workload.Plan{Writes: writes}, err
	})
}

func (r *reconciler) plan(ctx context.Context, reader client.Reader, key client.ObjectKey) ([]workload.Write, error) {
	notebook, err := workload.Find[api.Notebook](ctx, reader, key)
	if notebook == nil {
		return nil, err
	}
	// DEFECT recreate-while-terminating: without this check, the controller puts
	// back what a foreground delete takes away (kubeflow/kubeflow issue 6337).
	if notebook.DeletionTimestamp != nil && r.defect != recreateWhileTerminating {
		return nil, nil
	}

	children, err := workload.Observe(ctx, reader, notebook, notebook.Name)
	if err != nil {
		return nil, err
	}
	writes, err := r.client.Sync(children, desiredChildren(notebook))
	if err != nil {
		return nil, err
	}

	switch r.defect {
	case nullConditions:
		statusWrites, err := r.writeStatusInTwoSteps(ctx, notebook)
		return append(writes, statusWrites...), err
	case specWriteback:
		if len(writes) == 0 && ready(notebook) && children.PodCurrent() && workload.PodReady(children.Pod) {
			return []workload.Write{r.saveChangedSpec(notebook)}, nil
		}
	}

	if status := desiredStatus(notebook, children); !statusStored(notebook, status) {
		writes = append(writes, r.writeStatus(notebook, status))
	}
	return writes, nil
}

func (r *reconciler) writeStatus(notebook *api.Notebook, status api.NotebookStatus) workload.Write {
	return func(ctx context.Context) error {
		notebook.Status = status
		return r.client.UpdateStatus(ctx, notebook)
	}
}
