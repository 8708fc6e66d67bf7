package outside

import (
	"cmp"
	"encoding/json"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// mostRounds bounds how often agents may change the state in answer to their own changes.
const mostRounds = 100

// An agentWrite is a patch that a rule asks for in a pod.
type agentWrite struct {
	at    scenario.Position
	pod   *corev1.Pod
	patch map[string]any
}

// concernsAgents includes a controller's start, as its webhook may have been in the way of a patch.
func concernsAgents(e history.Entry) bool {
	return e.Revision != nil && !e.Revision.Chatter() || e.Fake != nil || e.Process != nil
}

// runAgents follows the rules until the state is at rest, and then writes what they ask for. On a real cluster the real agents do that.
func (all *Services) runAgents(s *service) {
	if len(s.Agent) == 0 || all.AsAgent == nil {
		return
	}
	for range mostRounds {
		s.mu.Lock()
		writes := all.agentsRound(s)
		changed := all.recordState(s)
		s.mu.Unlock()
		if changed {
			continue
		}
		for _, write := range writes {
			if err := all.write(write); apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
				all.Abort(write.at.Mistakef("the server refuses the patch of the fake %s: %v", s.Name, err))
			}
		}
		return
	}
	all.Abort(s.Pos.Of("agent").Mistakef("the agent of the fake %s never stops changing its state; give its rules a `when` that ends that", s.Name))
}

func (all *Services) agentsRound(s *service) (writes []agentWrite) {
	for _, m := range s.roster.members {
		sc := all.scopeOf(s, m)
		for _, rule := range s.Agent {
			if m.reachable == nil || !sc.holds(rule.When) {
				continue
			}
			sc.assign(rule.Pos, rule.Set)
			if patch, _ := sc.expand(rule.Pos, rule.Patch).(map[string]any); len(patch) > 0 {
				writes = append(writes, agentWrite{rule.Pos, m.pod, patch})
			}
		}
	}
	return writes
}

// write sends the parts of a patch that would change its object. It leaves one that is not there for later.
func (all *Services) write(w agentWrite) error {
	var kind kinds.Kind
	var object *unstructured.Unstructured
	all.Log.View(func(world *history.State) {
		kind, _ = world.Kinds.Find(cmp.Or(untyped.Text(w.patch, "kind"), "Pod"))
		name := cmp.Or(untyped.Text(w.patch, "metadata", "name"), w.pod.Name)
		namespace := cmp.Or(untyped.Text(w.patch, "metadata", "namespace"), w.pod.Namespace)
		object = cmp.Or(world.Find(kind, namespace, name), world.Find(kind, "", name))
	})
	if object == nil {
		return nil
	}
	send := func(patch map[string]any, subresource ...string) error {
		if len(history.Diff(object.Object, untyped.Merged(object.Object, patch))) == 0 {
			return nil
		}
		body, _ := json.Marshal(patch) // unstructured values always marshal
		_, err := kind.Client(all.AsAgent, object.GetNamespace()).Patch(all.open, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{}, subresource...)
		return err
	}
	rest := maps.Clone(w.patch)
	delete(rest, "apiVersion")
	delete(rest, "kind")
	if status, ok := rest["status"]; ok {
		// A kind that has no such subresource takes its status with the rest.
		if err := send(map[string]any{"status": status}, "status"); err == nil {
			delete(rest, "status")
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	return send(rest)
}
