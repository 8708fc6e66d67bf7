package chaos

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	mesh "github.com/chaos-mesh/chaos-mesh/api/v1alpha1"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func podFaults(spec *mesh.PodChaosSpec) (faults []scenario.Fault, err error) {
	on := func(container string, failure kubelet.Failure, times scenario.Times) {
		match := scenario.Match{Pod: scenario.PodsNamed("*"), Container: container}
		faults = append(faults, scenario.Fault{Match: match, Do: scenario.Action(failure), Times: times})
	}
	switch spec.Action {
	case mesh.PodKillAction:
		on("", kubelet.Kill, 1)
	case mesh.PodFailureAction:
		on("", kubelet.Crash, scenario.All)
	case mesh.ContainerKillAction:
		for _, name := range lists.Distinct(spec.ContainerNames) {
			on(name, kubelet.KillContainer, 1)
		}
	}
	return faults, oneOf("spec.action", spec.Action, mesh.PodKillAction, mesh.PodFailureAction, mesh.ContainerKillAction)
}

// networkFaults takes the selector to stand for the controller, which is not a pod here.
func networkFaults(spec *mesh.NetworkChaosSpec) ([]scenario.Fault, error) {
	direction, behaviour := cmp.Or(spec.Direction, mesh.To), cmp.Or(spec.PartitionBehavior, mesh.DropPartitionBehavior)
	if err := errors.Join(
		oneOf("spec.action", spec.Action, mesh.DelayAction, mesh.PartitionAction, mesh.NetemAction,
			mesh.LossAction, mesh.DuplicateAction, mesh.CorruptAction, mesh.BandwidthAction),
		oneOf("spec.direction", direction, mesh.To, mesh.From, mesh.Both),
		oneOf("spec.partitionBehavior", behaviour, mesh.DropPartitionBehavior, mesh.RejectPartitionBehavior),
	); err != nil {
		return nil, err
	}
	requests := scenario.Fault{Do: scenario.Hold, Times: scenario.All, Network: true}
	watches := scenario.Fault{Match: scenario.Match{Verb: scenario.Watch}, Do: scenario.Hold}
	// From the server, only replies are disturbed: a request on an open connection still gets there.
	requests.OnReply = direction == mesh.From && behaviour == mesh.DropPartitionBehavior
	delays := spec.Action == mesh.DelayAction ||
		spec.Action == mesh.NetemAction && spec.Delay != nil && spec.TcParameter == mesh.TcParameter{Delay: spec.Delay}
	switch {
	case delays && (spec.Delay == nil || durationOf(&spec.Delay.Latency) <= 0):
		return nil, errors.New("spec.delay.latency: a delay needs a duration above zero")
	case !reachesAPIServer(spec):
		return nil, unsupported("the harness disturbs only the network between the controller and the API server")
	case delays:
		latency := scenario.Duration(durationOf(&spec.Delay.Latency))
		requests.Do, requests.By, watches.Do, watches.By = scenario.Delay, latency, scenario.Delay, latency
		if direction == mesh.To {
			return []scenario.Fault{requests}, nil
		}
		if direction == mesh.Both {
			requests.By *= 2
		}
	case spec.Action != mesh.PartitionAction:
		return nil, unsupported(fmt.Sprintf("the harness performs delay and partition, not %s", spec.Action))
	case behaviour == mesh.RejectPartitionBehavior:
		requests.Do, requests.Reset = scenario.Reject, true
	}
	return []scenario.Fault{requests, watches}, nil
}

// reachesAPIServer reports whether the other end is everything, or the API server alone.
func reachesAPIServer(spec *mesh.NetworkChaosSpec) bool {
	if spec.Target != nil && spec.Target.Selector.LabelSelectors["component"] != "kube-apiserver" {
		return false
	}
	return !slices.ContainsFunc(spec.ExternalTargets, func(host string) bool {
		host = strings.TrimSuffix(host, ":443")
		return !strings.HasPrefix("kubernetes.default.svc.cluster.local.", host+".")
	})
}

// onlyWildcards makes a glob of a path in which only * and ? are special.
var onlyWildcards = strings.NewReplacer(`\`, `\\`, `[`, `\[`)

func httpFaults(spec *mesh.HTTPChaosSpec, fakes []string) ([]scenario.Fault, error) {
	if err := oneOf("spec.target", spec.Target, mesh.PodHttpRequest, mesh.PodHttpResponse); err != nil {
		return nil, err
	}
	fault, err := httpAction(spec)
	if err != nil {
		return nil, err
	}
	if len(spec.RequestHeaders) > 0 || fault.OnReply && (spec.Code != nil || len(spec.ResponseHeaders) > 0) {
		return nil, unsupported("the harness chooses calls by path and method, not by code or headers")
	}
	names := slices.Collect(maps.Values(spec.Selector.LabelSelectors))
	for _, pods := range spec.Selector.Pods {
		names = append(names, pods...)
	}
	var faults []scenario.Fault
	for _, fake := range fakes {
		if slices.Contains(names, fake) {
			fault.Match = scenario.Match{Fake: fake, Method: ptr.Deref(spec.Method, ""), Path: onlyWildcards.Replace(ptr.Deref(spec.Path, ""))}
			faults = append(faults, fault)
		}
	}
	if len(faults) == 0 {
		return nil, unsupported("the harness performs HTTPChaos only on a fake, and no label value or pod name in the selector names one")
	}
	return faults, nil
}

func httpAction(spec *mesh.HTTPChaosSpec) (scenario.Fault, error) {
	f := scenario.Fault{Do: scenario.Reject, Times: scenario.All}
	if spec.Target == mesh.PodHttpResponse {
		f.Do, f.OnReply = scenario.LoseReply, true // the fake has acted by then
	}
	switch replace, delay := spec.Replace, durationOf(spec.Delay); {
	case ptr.Deref(spec.Abort, false):
		f.Reset = true // it outranks the other actions
	case spec.Patch != nil:
		return f, unsupported("the harness performs abort, delay and replace, not patch")
	case delay > 0 && replace != nil:
		return f, unsupported("the harness performs delay or replace, not both at once")
	case delay > 0:
		f.Do, f.By = scenario.Delay, scenario.Duration(delay)
	case replace == nil:
		return f, errors.New("an HTTPChaos needs abort, delay, replace or patch")
	case spec.Target != mesh.PodHttpResponse || replace.Code == nil:
		return f, unsupported("the harness replaces only a Response, and needs its code")
	case *replace.Code < 200 || *replace.Code > 599:
		return f, fmt.Errorf("spec.replace.code: want an HTTP status from 200 to 599, not %d", *replace.Code)
	default:
		f.Code, f.Headers = int(*replace.Code), replace.Headers
		if replace.Body != nil {
			f.Body = string(replace.Body)
		}
	}
	return f, nil
}
