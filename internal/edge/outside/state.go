package outside

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// A scope evaluates the CEL of a fake's rules for one pod. It needs the service's lock. A mistake in that CEL ends the run.
type scope struct {
	all *Services
	s   *service
	// pod is nil if the call is for none, and member if the fake keeps nothing for that.
	pod     *corev1.Pod
	member  *member
	request *history.Request
}

func (all *Services) scopeOf(s *service, m *member) scope {
	return scope{all: all, s: s, pod: m.pod, member: m}
}

// scopeOfCall is for a call to a pod, which may be nil.
func (all *Services) scopeOfCall(s *service, pod *corev1.Pod, r *history.Request) scope {
	all.updateRoster(s) // the controller may know of a pod before the log does
	sc := scope{all: all, s: s, pod: pod, member: s.roster.memberFor(pod), request: r}
	if sc.member != nil {
		sc.pod = sc.member.pod
	}
	return sc
}

func (sc scope) evaluate(at scenario.Position, do func(expr.Vars) error) {
	var err error
	sc.all.Log.View(func(world *history.State) { err = do(sc.vars(world)) })
	if err != nil {
		sc.all.Abort(at.Mistakef("in the fake %s: %v", sc.s.Name, err))
	}
}

func (sc scope) vars(world *history.State) expr.Vars {
	vars := expr.Vars{State: world, Request: cmp.Or(sc.request, &history.Request{})}
	if sc.pod == nil {
		return vars
	}
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(sc.pod) // a pod always converts
	vars.Self = &unstructured.Unstructured{Object: fields}
	vars.Self.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	vars.Owner = lookUp(world, sc.pod.Namespace, topmostOwner(world, sc.pod))
	if m := sc.member; m != nil {
		vars.PodState, vars.Group, vars.Pods = m.disk.state, m.group, sc.s.roster.listed(m)
	}
	return vars
}

// holds is true of a rule that has no `when`.
func (sc scope) holds(when *scenario.Expr) (holds bool) {
	if when == nil {
		return true
	}
	sc.evaluate(when.Pos, func(vars expr.Vars) (err error) {
		holds, err = when.Applies(vars)
		return err
	})
	return holds
}

// expand fills in the templates of a value. To a fake that has no pods, they are plain text.
func (sc scope) expand(at scenario.Position, value any) (expanded any) {
	if sc.s.Pods == nil {
		return value
	}
	sc.evaluate(at, func(vars expr.Vars) (err error) {
		expanded, err = expr.Expand(value, vars)
		return err
	})
	return expanded
}

func (sc scope) expandText(at scenario.Position, text string) string {
	return expr.Text(sc.expand(at, text))
}

// assign works out every value before it sets any.
func (sc scope) assign(at scenario.Position, set scenario.Assignments) {
	if len(set) == 0 || sc.member == nil {
		return
	}
	values, _ := sc.expand(at, map[string]any(set)).(map[string]any)
	for name, value := range values {
		if field, ok := strings.CutPrefix(name, "state."); ok {
			sc.member.disk.state[field] = value
		} else {
			sc.member.group[strings.TrimPrefix(name, "group.")] = value
		}
	}
}

// initial returns the values that a new member's state, or its group's, starts with.
func (all *Services) initial(s *service, m *member, declared map[string]any) map[string]any {
	values := map[string]any{}
	expanded, _ := scope{all: all, s: s, pod: m.pod}.expand(s.Pos, declared).(map[string]any)
	maps.Copy(values, expanded)
	return values
}

// changeState carries out a step. It needs the service's lock.
func (all *Services) changeState(s *service, change *scenario.FakeChange) error {
	all.updateRoster(s)
	found := false
	for _, m := range s.roster.members {
		if scenario.Glob(change.Pod, m.pod.Name) {
			found = true
			all.scopeOf(s, m).assign(change.Pos, change.Set)
		}
	}
	if !found {
		return fmt.Errorf("no running pod of the fake %s fits %q; put a `settle` or an `assert` before this step", s.Name, cmp.Or(change.Pod, "*"))
	}
	return nil
}
