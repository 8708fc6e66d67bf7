package workspace

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	"github.com/unsettle-k8s/unsettle/controllers/internal/workload"
	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

// protectionFinalizer keeps a kind for as long as a Workspace uses it.
const protectionFinalizer = "notebooks.kubeflow.org/workspacekind-protection"

// kindReconciler is the only writer of a WorkspaceKind, so its writes do not conflict.
type kindReconciler struct {
	client workload.Client
}

func setupKindReconciler(mgr ctrl.Manager) error {
	toKind := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, workspace client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: workspace.(*api.Workspace).Spec.Kind}}}
	})
	return ctrl.NewControllerManagedBy(mgr).
		For(&api.WorkspaceKind{}).
		Watches(&api.Workspace{}, toKind).
		Complete(&kindReconciler{client: workload.NewClient(mgr)})
}

func (r *kindReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	return r.client.Converge(ctx, func(ctx context.Context, reader client.Reader) (workload.Plan, error) {
		return r.plan(ctx, reader, request.NamespacedName)
	})
}

func (r *kindReconciler) plan(ctx context.Context, reader client.Reader, key client.ObjectKey) (workload.Plan, error) {
	var plan workload.Plan
	kind, err := workload.Find[api.WorkspaceKind](ctx, reader, key)
	if kind == nil {
		return plan, err
	}
	workspaces, err := workspacesOf(ctx, reader, kind.Name)
	if err != nil {
		return plan, err
	}

	inUse, deleting := len(workspaces) > 0, kind.DeletionTimestamp != nil
	switch protected := controllerutil.ContainsFinalizer(kind, protectionFinalizer); {
	case inUse && !protected && !deleting:
		plan.Writes = append(plan.Writes, r.editFinalizers(kind, controllerutil.AddFinalizer))
	case !inUse && protected:
		plan.Writes = append(plan.Writes, r.editFinalizers(kind, controllerutil.RemoveFinalizer))
	}
	if deleting && !inUse {
		return plan, nil
	}
	if status := countWorkspaces(kind, workspaces); !equality.Semantic.DeepEqual(kind.Status, status) {
		plan.Writes = append(plan.Writes, func(ctx context.Context) error {
			kind.Status = status
			return r.client.UpdateStatus(ctx, kind)
		})
	}
	return plan, nil
}

// editFinalizers patches, as an update would drop the fields that our types lack.
func (r *kindReconciler) editFinalizers(kind *api.WorkspaceKind, edit func(client.Object, string) bool) workload.Write {
	return func(ctx context.Context) error {
		patch := client.MergeFromWithOptions(kind.DeepCopy(), client.MergeFromWithOptimisticLock{})
		edit(kind, protectionFinalizer)
		return client.IgnoreNotFound(r.client.Patch(ctx, kind, patch))
	}
}

// countWorkspaces counts each Workspace under the options that it chose, redirected or not.
func countWorkspaces(kind *api.WorkspaceKind, workspaces []api.Workspace) api.KindStatus {
	images, pods := map[string]int32{}, map[string]int32{}
	var status api.KindStatus
	for _, workspace := range workspaces {
		status.Workspaces++
		images[workspace.Spec.PodTemplate.Options.ImageConfig]++
		pods[workspace.Spec.PodTemplate.Options.PodConfig]++
	}
	// The schema requires an option of each sort, so neither list stays null.
	options, counts := kind.Spec.PodTemplate.Options, &status.PodTemplateOptions
	for _, option := range options.ImageConfig.Values {
		counts.ImageConfig = append(counts.ImageConfig, api.OptionCount{ID: option.ID, Workspaces: images[option.ID]})
	}
	for _, option := range options.PodConfig.Values {
		counts.PodConfig = append(counts.PodConfig, api.OptionCount{ID: option.ID, Workspaces: pods[option.ID]})
	}
	return status
}
