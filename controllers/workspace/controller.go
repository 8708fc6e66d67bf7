// Package workspace holds the controllers for Kubeflow's Workspace and
// WorkspaceKind resources. Unlike Kubeflow's, they report any container that
// keeps failing, not only the main one.
package workspace

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

const (
	ignoreInitContainers = "ignore-init-containers"
	ignoreSidecars       = "ignore-sidecars"
	stickyPendingRestart = "sticky-pending-restart"
	alwaysWriteStatus    = "always-write-status"
)

// Defects are the bugs that Setup can bring back.
var Defects = []string{ignoreInitContainers, ignoreSidecars, stickyPendingRestart, alwaysWriteStatus}

// Setup adds both controllers to the manager. A defect that is not in Defects has no effect.
func Setup(mgr ctrl.Manager, defect string) error {
	api.AddToScheme(mgr.GetScheme())
	r := &reconciler{client: workload.NewClient(mgr), defect: defect}
	workspaces := ctrl.NewControllerManagedBy(mgr).
		For(&api.Workspace{}).
		Watches(&api.WorkspaceKind{}, handler.EnqueueRequestsFromMapFunc(r.requestsForKind))
	if err := workload.Watch(workspaces, nameLabel).Complete(r); err != nil {
		return err
	}
	return setupKindReconciler(mgr)
}

type reconciler struct {
	client workload.Client
	defect string
}

func (r *reconciler) requestsForKind(ctx context.Context, kind client.Object) []ctrl.Request {
	workspaces, err := workspacesOf(ctx, r.client, kind.GetName())
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot tell Workspaces that their kind changed")
	}
	requests := make([]ctrl.Request, len(workspaces))
	for i := range workspaces {
		requests[i].NamespacedName = client.ObjectKeyFromObject(&workspaces[i])
	}
	return requests
}

func (r *reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	result, err := r.client.Converge(ctx, func(ctx context.Context, reader client.Reader) (workload.Plan, error) {
		return r.plan(ctx, reader, request.NamespacedName)
	})
	// DEFECT always-write-status: every reconcile ends in a status update, changed
	// or not (before kubeflow/notebooks PR 210).
	if err == nil && r.defect == alwaysWriteStatus {
		workspace, err := workload.Find[api.Workspace](ctx, r.client.Live, request.NamespacedName)
		if workspace != nil && workspace.Status.State != "" {
			err = r.client.UpdateStatus(ctx, workspace)
		}
		if err != nil {
			return ctrl.Result{}, err
		}
	}
	return result, err
}

func (r *reconciler) plan(ctx context.Context, reader client.Reader, key client.ObjectKey) (workload.Plan, error) {
	var plan workload.Plan
	workspace, err := workload.Find[api.Workspace](ctx, reader, key)
	if workspace == nil || workspace.DeletionTimestamp != nil {
		return plan, err
	}
	kind, err := workload.Find[api.WorkspaceKind](ctx, reader, client.ObjectKey{Name: workspace.Spec.Kind})
	if err != nil {
		return plan, err
	}
	children, err := workload.Observe(ctx, reader, workspace, childName(workspace.Name))
	if err != nil {
		return plan, err
	}

	// A bad choice of options is reported, and leaves a running pod alone. A good
	// one waits until the kind can no longer be deleted from under the pod.
	chosen, problem := resolveOptions(workspace, kind)
	if problem == nil && controllerutil.ContainsFinalizer(kind, protectionFinalizer) {
		if plan.Writes, err = r.client.Sync(children, desiredChildren(workspace, kind, chosen)); err != nil {
			return plan, err
		}
	}

	var status api.WorkspaceStatus
	status, plan.Recheck = desiredStatus(workspace, observation{
		options: chosen.status,
		problem: problem,
		pod:     children.Pod,
		now:     time.Now(),
	}, r.defect)
	if !equality.Semantic.DeepEqual(workspace.Status, status) {
		plan.Writes = append(plan.Writes, func(ctx context.Context) error {
			workspace.Status = status
			return r.client.UpdateStatus(ctx, workspace)
		})
	}
	return plan, nil
}

// workspacesOf filters by hand because the reader may be the API server, which has no index.
func workspacesOf(ctx context.Context, reader client.Reader, kind string) ([]api.Workspace, error) {
	var all api.WorkspaceList
	if err := reader.List(ctx, &all); err != nil {
		return nil, fmt.Errorf("list Workspaces: %w", err)
	}
	var workspaces []api.Workspace
	for _, workspace := range all.Items {
		if workspace.Spec.Kind == kind {
			workspaces = append(workspaces, workspace)
		}
	}
	return workspaces, nil
}
