package workspace

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/unsettle-k8s/unsettle/controllers/workspace/api"
)

func newKind() *api.WorkspaceKind {
	image := func(id, to string) api.ImageOption {
		option := api.ImageOption{Option: api.Option{ID: id}, Spec: api.ImageSpec{Image: "jupyter:" + id}}
		if to != "" {
			option.Redirect = &api.Redirect{To: to}
		}
		return option
	}
	kind := &api.WorkspaceKind{}
	kind.Spec.PodTemplate.Options = api.Options{
		ImageConfig: api.ImageConfig{Values: []api.ImageOption{
			image("v1", "v2"), image("v2", "v3"), image("v3", ""), image("ping", "pong"), image("pong", "ping"), image("lost", "gone"),
		}},
		PodConfig: api.PodConfig{Values: []api.PodOption{{Option: api.Option{ID: "small"}}}},
	}
	return kind
}

func newWorkspace(image, pod string) *api.Workspace {
	return &api.Workspace{Spec: api.WorkspaceSpec{
		Kind:        "jupyter",
		PodTemplate: api.PodTemplate{Options: api.ChosenOptions{ImageConfig: image, PodConfig: pod}},
	}}
}

func TestRedirectsShowInStatusOnly(t *testing.T) {
	for image, chain := range map[string][]api.RedirectStep{
		"v3": nil,
		"v1": {{Source: "v1", Target: "v2"}, {Source: "v2", Target: "v3"}},
	} {
		want := chosenOptions{
			image: api.ImageSpec{Image: "jupyter:" + image},
			status: api.OptionStatuses{
				ImageConfig: api.OptionStatus{Desired: "v3", RedirectChain: chain},
				PodConfig:   api.OptionStatus{Desired: "small"},
			},
		}
		if got, err := resolveOptions(newWorkspace(image, "small"), newKind()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v, want %+v", image, got, err, want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, test := range []struct {
		kind             *api.WorkspaceKind
		image, pod, want string
	}{
		{nil, "v1", "small", `unknown WorkspaceKind "jupyter"`},
		{newKind(), "v9", "small", `imageConfig: unknown option "v9"`},
		{newKind(), "lost", "small", `imageConfig: unknown option "gone"`},
		{newKind(), "ping", "small", `imageConfig: circular redirect through "ping"`},
		{newKind(), "v1", "huge", `podConfig: unknown option "huge"`},
	} {
		if _, err := resolveOptions(newWorkspace(test.image, test.pod), test.kind); err == nil || err.Error() != test.want {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestCountWorkspaces(t *testing.T) {
	got := countWorkspaces(newKind(), []api.Workspace{
		*newWorkspace("v1", "small"), *newWorkspace("v1", "huge"), *newWorkspace("v3", "small"),
	})
	want := api.KindStatus{Workspaces: 3, PodTemplateOptions: api.OptionCounts{
		ImageConfig: []api.OptionCount{{ID: "v1", Workspaces: 2}, {ID: "v2"}, {ID: "v3", Workspaces: 1}, {ID: "ping"}, {ID: "pong"}, {ID: "lost"}},
		PodConfig:   []api.OptionCount{{ID: "small", Workspaces: 2}},
	}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestChildNamesAreValidAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 62)
	owners := map[string]string{}
	for _, workspace := range []string{"test", "1", "a.b", "a-b", long + "a", long + "b"} {
		name := childName(workspace)
		if problems := validation.IsDNS1035Label(name); len(problems) > 0 || len(name) > maxChildName {
			t.Errorf("%s: invalid child name %q: %v", workspace, name, problems)
		}
		if other, taken := owners[name]; taken {
			t.Errorf("%s and %s share the child name %q", workspace, other, name)
		}
		owners[name] = workspace
	}
}
