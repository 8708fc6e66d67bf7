package scaffold

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// madeAtRunTime lists, as a config's standIns, the kinds of the samples of a project that has no CRDs and may create some.
func (t tree) madeAtRunTime(installed []*unstructured.Unstructured) (standIns []string) {
	groups := project.GrantedGroups(installed)
	if len(ofKind(installed, kinds.CRD)) > 0 || !slices.Contains(groups, "apiextensions.k8s.io") && !slices.Contains(groups, "*") {
		return nil
	}
	for _, name := range t.objectFiles(isSample) {
		objects, _ := load.ReadObjects(t.path(name)) // reading the samples reports it
		for _, o := range lists.Keep(objects, isCustom) {
			if slices.Contains(groups, o.GroupVersionKind().Group) || slices.Contains(groups, "*") {
				standIns = lists.Add(standIns, o.GetAPIVersion()+"/"+o.GetKind())
			}
		}
	}
	return standIns
}

func withStandIns(installed []*unstructured.Unstructured, standIns []string) []*unstructured.Unstructured {
	var wanted kinds.Catalog
	for _, text := range standIns {
		if kind, err := kinds.ParseStandIn(text); err == nil {
			wanted = append(wanted, kind)
		}
	}
	return slices.Concat(installed, kinds.StandIns(wanted, installed))
}
