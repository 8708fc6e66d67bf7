package workspace

import (
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

// chosenOptions are a Workspace's options, looked up in its kind. The specs are
// those that it chose: a redirect shows in the status and never restarts a pod.
type chosenOptions struct {
	image  api.ImageSpec
	pod    api.PodSpec
	status api.OptionStatuses
}

// resolveOptions fails with a problem that only a user can fix. The kind may be nil.
func resolveOptions(workspace *api.Workspace, kind *api.WorkspaceKind) (chosenOptions, error) {
	if kind == nil {
		return chosenOptions{}, fmt.Errorf("unknown WorkspaceKind %q", workspace.Spec.Kind)
	}
	if kind.DeletionTimestamp != nil && !controllerutil.ContainsFinalizer(kind, protectionFinalizer) {
		return chosenOptions{}, fmt.Errorf("its WorkspaceKind %q is being deleted", kind.Name)
	}

	var chosen chosenOptions
	ids, offered := workspace.Spec.PodTemplate.Options, kind.Spec.PodTemplate.Options
	images, pods := redirects{}, redirects{}
	for _, option := range offered.ImageConfig.Values {
		images[option.ID] = option.Redirect
		if option.ID == ids.ImageConfig {
			chosen.image = option.Spec
		}
	}
	for _, option := range offered.PodConfig.Values {
		pods[option.ID] = option.Redirect
		if option.ID == ids.PodConfig {
			chosen.pod = option.Spec
		}
	}
	var err error
	if chosen.status.ImageConfig, err = images.follow(ids.ImageConfig); err != nil {
		return chosenOptions{}, fmt.Errorf("imageConfig: %w", err)
	}
	if chosen.status.PodConfig, err = pods.follow(ids.PodConfig); err != nil {
		return chosenOptions{}, fmt.Errorf("podConfig: %w", err)
	}
	return chosen, nil
}

// redirects maps every option's ID to its redirect, or to nil if it has none.
type redirects map[string]*api.Redirect

func (r redirects) follow(id string) (api.OptionStatus, error) {
	var chain []api.RedirectStep
	seen := map[string]bool{}
	for !seen[id] {
		seen[id] = true
		redirect, known := r[id]
		if !known {
			return api.OptionStatus{}, fmt.Errorf("unknown option %q", id)
		}
		if redirect == nil {
			return api.OptionStatus{Desired: id, RedirectChain: chain}, nil
		}
		chain = append(chain, api.RedirectStep{Source: id, Target: redirect.To})
		id = redirect.To
	}
	return api.OptionStatus{}, fmt.Errorf("circular redirect through %q", id)
}
