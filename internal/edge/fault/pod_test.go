package fault

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var mainContainer = scenario.Match{Container: "main"}

func (r *rig) strikesPod(uid types.UID, container string, failure kubelet.Failure) bool {
	return r.StrikesPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}}, &corev1.Container{Name: container}, failure)
}

func TestWhichPodsAreStruck(t *testing.T) {
	for name, test := range map[string]struct {
		failure kubelet.Failure
		skip    int
		times   scenario.Times
		want    []bool
	}{
		"momentary counts occurrences": {kubelet.Crash, 0, 3, []bool{true, true, true, false, false}},
		"momentary skips occurrences":  {kubelet.OOM, 1, 0, []bool{false, true, false, false, false}},
		"lasting counts pods":          {kubelet.Unready, 0, 0, []bool{true, true, false, false, true}},
		"lasting skips pods":           {kubelet.Pending, 1, 0, []bool{false, false, true, true, false}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(scenario.Fault{Do: scenario.Action(test.failure), Match: mainContainer, Skip: test.skip, Times: test.times})
			if r.strikesPod("a", "sidecar", test.failure) || r.strikesPod("a", "main", kubelet.PullError) {
				t.Error("struck another container, or with another failure")
			}
			var got []bool
			for _, uid := range []types.UID{"a", "a", "b", "b", "a"} {
				got = append(got, r.strikesPod(uid, "main", test.failure))
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %v, want %v", got, test.want)
			}
		})
	}
}

func TestAFaultOnOnePodSparesItsNamesake(t *testing.T) {
	first := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0", UID: "first"}}
	second := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "db-0", UID: "second"}}
	r := newRig(scenario.Fault{Do: scenario.Action(kubelet.Crash), Match: scenario.Match{Pod: scenario.OnlyPod(first)}, Times: scenario.All})
	for pod, want := range map[*corev1.Pod]bool{first: true, second: false} {
		if got := r.StrikesPod(pod, &corev1.Container{}, kubelet.Crash); got != want {
			t.Errorf("the %s pod is struck: %v, want %v", pod.UID, got, want)
		}
	}
}

func TestKubeletHearsWhenAFaultBeginsAndEnds(t *testing.T) {
	r := newRig(scenario.Fault{Do: scenario.Action(kubelet.Unready), Match: mainContainer, After: &scenario.Match{Verb: "update"}})
	for i, stage := range []struct {
		act     func()
		strikes bool
	}{{func() {}, false}, {func() { r.call(t.Context(), "a") }, true}, {r.HealTransient, false}} {
		stage.act()
		if got := r.strikesPod("a", "main", kubelet.Unready); got != stage.strikes || r.rechecks != i+1 {
			t.Errorf("stage %d: strikes is %v after %d rechecks", i, got, r.rechecks)
		}
	}
}

func TestEveryPodFailureHasACause(t *testing.T) {
	for _, failure := range kubelet.Failures() {
		if cause(&scenario.Fault{Do: scenario.Action(failure), Match: mainContainer}) == "" {
			t.Errorf("%s has no cause", failure)
		}
	}
}
