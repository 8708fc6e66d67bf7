// Package chaos reads Chaos Mesh manifests, and translates them into the harness's own faults.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	mesh "github.com/chaos-mesh/chaos-mesh/api/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// manifest is what the kinds of experiment have in common.
type manifest interface {
	mesh.InnerObjectWithSelector
	mesh.RemoteObject
	Validate() ([]string, error)
}

// unsupported is a valid experiment that only Chaos Mesh can perform.
type unsupported string

func (u unsupported) Error() string { return string(u) }

// Read is a load.Options.Chaos.
func Read(object *unstructured.Unstructured, fakes []string) (experiment scenario.Experiment, err error) {
	m, err := decode(object)
	if err != nil {
		return experiment, err
	}
	aim := &aim{manifest: m}
	var duration *string
	switch m := m.(type) {
	case *mesh.PodChaos:
		aim.selector, duration = &m.Spec.PodSelector, m.Spec.Duration
		experiment.Faults, err = podFaults(&m.Spec)
		experiment.GracePeriod = m.Spec.GracePeriod
		if m.Spec.Action == mesh.ContainerKillAction {
			aim.containers = m.Spec.ContainerNames
		}
	case *mesh.NetworkChaos:
		aim.selector, duration = &m.Spec.PodSelector, m.Spec.Duration
		experiment.Faults, err = networkFaults(&m.Spec)
		aim.standsIn = err == nil && (m.Spec.Target != nil || len(m.Spec.ExternalTargets) > 0)
	case *mesh.HTTPChaos:
		aim.selector, duration = &m.Spec.PodSelector, m.Spec.Duration
		experiment.Faults, err = httpFaults(&m.Spec, fakes)
		aim.standsIn = err == nil
	}
	if why, ok := errors.AsType[unsupported](err); ok {
		experiment.Unsupported, err = string(why), nil
	}
	if !m.IsOneShot() && duration != nil && *duration != "" {
		if experiment.Duration = durationOf(duration); experiment.Duration <= 0 {
			err = errors.Join(err, fmt.Errorf("spec.duration: with %s, the experiment would end before it began", *duration))
		}
	}
	for i := range experiment.Faults {
		f := &experiment.Faults[i]
		if f.Name = object.GetName(); f.Holds() {
			f.For = scenario.Duration(experiment.Duration) // in place of a hold's usual limit
		}
	}
	experiment.Aim = aim
	return experiment, errors.Join(err, aim.check())
}

// decode does what the API server and Chaos Mesh's webhooks would.
func decode(object *unstructured.Unstructured) (manifest, error) {
	m, ok := map[string]manifest{
		mesh.KindPodChaos: &mesh.PodChaos{}, mesh.KindNetworkChaos: &mesh.NetworkChaos{}, mesh.KindHTTPChaos: &mesh.HTTPChaos{},
	}[object.GetKind()]
	if !ok {
		return nil, fmt.Errorf("a chaos step cannot run %s; it takes PodChaos, NetworkChaos and HTTPChaos", object.GetKind())
	}
	if want := mesh.SchemeGroupVersion.String(); object.GetAPIVersion() != want {
		return nil, fmt.Errorf("want apiVersion %s, not %q", want, object.GetAPIVersion())
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, m, true)
	if err == nil {
		err = m.Default(context.Background(), m)
	}
	if err == nil {
		_, err = m.Validate()
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("invalid %s: %w", object.GetKind(), err)
	case m.GetRemoteCluster() != "":
		return nil, errors.New("spec.remoteCluster: an experiment must stay in the run's cluster")
	case m.IsPaused():
		return nil, fmt.Errorf("the annotation %s keeps the experiment from doing anything", mesh.PauseAnnotationKey)
	}
	return m, nil
}

// oneOf checks what Chaos Mesh leaves to its CRDs.
func oneOf[S ~string](field string, value S, choices ...S) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s: want one of %s, not %q", field, strings.Join(lists.Strings(choices...), ", "), value)
}

// durationOf reads what has been validated.
func durationOf(text *string) (d time.Duration) {
	if text != nil {
		d, _ = time.ParseDuration(*text)
	}
	return d
}
