package moves

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

var sharing = story.Judging{Checks: []scenario.Check{scenario.SharesChildren}, Final: true}

func (w World) workloads() []child {
	return lists.Keep(w.children(), func(c child) bool {
		return c.GroupVersionKind().Group == "apps" && c.GetKind() != "ReplicaSet" && (values.Path{"spec", "template"}).In(c.Object.Object) != nil
	})
}

// autoscalings do what a workload's autoscaler may, as none runs here.
func autoscalings(w World) (moves []story.Move) {
	for _, c := range w.workloads() {
		scaler := w.ScalerOf(c.Object)
		if scaler == nil {
			continue
		}
		number := func(of object, key string) int64 {
			n, _ := values.Path{"spec", key}.In(of).(int64)
			return n
		}
		now, least, most := number(c.Object.Object, "replicas"), max(1, number(scaler.Object, "minReplicas")), number(scaler.Object, "maxReplicas")
		if to := cmp.Or(lists.Keep([]int64{max(now+1, least), min(now-1, most)}, func(n int64) bool { return least <= n && n <= most })...); to > 0 {
			scale := scenario.Step{Scale: &scenario.Scale{Ref: c.ref, Replicas: &to}}
			moves = append(moves, story.Move{Name: c.label + " is scaled by its autoscaler", Steps: steps(scale), Waits: w.Rest(), Judging: sharing})
		}
	}
	return moves
}

func rolloutRestarts(w World) (moves []story.Move) {
	for _, c := range w.workloads() {
		restart := scenario.Step{RolloutRestart: &scenario.RolloutRestart{Ref: c.ref}}
		moves = append(moves, story.Move{Name: c.label + " is restarted with kubectl", Steps: steps(restart), Judging: sharing})
	}
	return moves
}

// policies have a webhook add to each workload, or to each pod of the controller's own, as a cluster's policy engine does.
func policies(w World) []story.Move {
	pod := object{
		"metadata": object{"labels": object{"example.com/cost-centre": "42"}, "annotations": object{"example.com/policy": "applied"}},
		"spec":     object{"dnsConfig": object{"options": []any{object{"name": "ndots", "value": "2"}}}},
	}
	m := story.Move{Name: "an admission webhook adds to its workloads", Early: true, Judging: sharing}
	for _, kind := range lists.Distinct(lists.Map(w.workloads(), child.GetKind)) {
		m.Admission = append(m.Admission, scenario.Injection{Kind: kind, Merge: object{"metadata": pod["metadata"], "spec": object{"template": pod}}})
	}
	if len(w.Children.OfKind("Pod")) > 0 && w.podsRun() {
		m.Admission = append(m.Admission, scenario.Injection{Kind: "Pod", Merge: pod})
	}
	if len(m.Admission) == 0 || len(w.Story.Names(story.Disturbance)) > 0 {
		return nil
	}
	return []story.Move{m}
}
