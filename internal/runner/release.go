package runner

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/step"
)

// install puts one release's manifests in the place of another's, while no controller runs.
func (r *run) install(ctx context.Context, recorded *rest.Config, from, to *scenario.Config) error {
	w, project := r.worker, &to.Install.Project
	if from.Install.Digest == to.Install.Digest && reflect.DeepEqual(from.Install.Routes, to.Install.Routes) {
		return nil
	}
	if r.pool.Backend.Real != nil {
		return step.Impossible("it replaces the manifests, which is done only on envtest")
	}
	manifests, err := w.webhooks.Reroute(project)
	if err != nil {
		return err
	}
	w.spoiled = true
	err = cluster.Replace(ctx, recorded, w.manifests, manifests)
	if refusal, refused := errors.AsType[cluster.Refusal](err); refused {
		return step.Broken(refusal.Error())
	} else if err != nil {
		return fmt.Errorf("replacing the manifests: %w", err)
	}
	w.manifests = manifests
	if err := w.webhooks.HandBack(ctx, w.cluster.Config, project); err != nil {
		return err
	}
	if err := lendRoles(ctx, w.admin, recorded, r.log.Namespace(), to); err != nil {
		return err
	}
	return awaitRoles(ctx, w.admin, r.log.Namespace(), true)
}
