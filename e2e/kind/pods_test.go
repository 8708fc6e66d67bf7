package kind

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

// podsAtOnce is what a node on two cores starts without a probe timing out.
const podsAtOnce = 20

type step = map[string]any

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func generatedPod(r *rand.Rand, name string) *corev1.Pod {
	probe := func() *corev1.Probe {
		return oneOf(r, nil, &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8080)}}})
	}
	container := func(name string) corev1.Container {
		return corev1.Container{Name: name, Image: "example.invalid/" + name + ":1", ReadinessProbe: probe(), LivenessProbe: probe()}
	}
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, ObjectMeta: metav1.ObjectMeta{Name: name}}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(5))
	pod.Spec.RestartPolicy = oneOf(r, corev1.RestartPolicyAlways, corev1.RestartPolicyAlways, corev1.RestartPolicyOnFailure, corev1.RestartPolicyNever)
	pod.Spec.Containers = []corev1.Container{container("main"), container("second")}[:1+r.IntN(2)]
	sidecar := container("sidecar")
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	plain := corev1.Container{Name: "init", Image: "example.invalid/init:1"}
	pod.Spec.InitContainers = oneOf(r, nil, []corev1.Container{plain}, []corev1.Container{sidecar}, []corev1.Container{sidecar, plain})
	return pod
}

// generatedFault returns one that is sure to strike the pod, or nil.
func generatedFault(r *rand.Rand, pod *corev1.Pod) step {
	target := oneOf(r, slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)...)
	serves := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways
	failures := []kubelet.Failure{"", kubelet.PullError, kubelet.Pending, kubelet.Unschedulable}
	if serves || target.Name != "sidecar" { // whether it restarts before a Job has finished is a race on any node
		failures = append(failures, kubelet.Crash, kubelet.OOM, kubelet.KillContainer)
	}
	if target.Name != "init" {
		failures = append(failures, kubelet.Unready)
	}
	if target.LivenessProbe != nil && serves {
		failures = append(failures, kubelet.Liveness, kubelet.Liveness)
	}
	if target.Name != "init" && serves {
		failures = append(failures, kubelet.IgnoreTerm)
	}
	if target.Name == "main" && !serves {
		failures = append(failures, kubelet.KeepRunning)
	}
	if pod.Spec.RestartPolicy == corev1.RestartPolicyNever && target.Name != "sidecar" {
		failures = append(failures, kubelet.StartError) // on a real node, only then is the number of failures exact
	}
	failure, match := oneOf(r, failures...), step{"pod": pod.Name, "container": target.Name}
	if failure == "" {
		return nil
	}
	if failure == kubelet.Pending || failure == kubelet.Unschedulable {
		delete(match, "container")
	}
	fault := step{"name": pod.Name, "match": match, "do": failure}
	if failure == kubelet.Crash {
		fault["times"] = 1 + r.IntN(2)
	}
	return fault
}

// generatedScenario starts some pods under faults, ends the lasting ones, and deletes the pods.
func generatedScenario(seed uint64) (file string) {
	r := rand.New(rand.NewPCG(seed, 0))
	var faults, heals, deletions []step
	var pods []*corev1.Pod
	for i := range podsAtOnce {
		pod := generatedPod(r, fmt.Sprintf("pod-%d-%d", seed, i))
		pods, deletions = append(pods, pod), append(deletions, step{"delete": step{"kind": "Pod", "name": pod.Name}})
		fault := generatedFault(r, pod)
		if fault != nil {
			faults = append(faults, step{"inject": fault})
		}
		if failure, _ := fault["do"].(kubelet.Failure); failure.Lasting() {
			heals = append(heals, step{"heal": pod.Name})
		}
	}
	settle := []step{{"settle": step{}}}
	text, err := yaml.Marshal(step{
		"apiVersion": "unsettle.dev/v1", "kind": "Scenario", "deadline": "3m",
		"steps":      slices.Concat(faults, []step{{"apply": pods}}, settle, heals, settle, deletions, settle),
		"invariants": []step{{"name": "all-gone", "eventually": "list('Pod').size() == 0"}},
	})
	Expect(err).NotTo(HaveOccurred())
	file = filepath.Join(GinkgoT().TempDir(), "pods.yaml")
	Expect(os.WriteFile(file, text, 0o600)).To(Succeed())
	return file
}

// A life is what the statuses of one pod showed.
type life struct {
	// States has each container's, in turn, and Ends how each of its runs ended.
	States, Ends map[string][]string
	Phases       []corev1.PodPhase
	// AtRest is the whole of the last status before the deletion.
	AtRest string
	ended  []string
}

func (l *life) add(pod *corev1.Pod) {
	l.Phases = slices.Compact(append(l.Phases, pod.Status.Phase))
	whole := string(pod.Status.Phase)
	for _, c := range pod.Status.Conditions {
		whole += fmt.Sprintf(" %s=%s(%s)", c.Type, c.Status, c.Reason)
	}
	for _, c := range podinfo.Statuses(pod) {
		state := fmt.Sprintf("%s#%d", stateOf(c), c.RestartCount)
		l.States[c.Name] = slices.Compact(append(l.States[c.Name], state))
		for _, end := range []corev1.ContainerState{c.LastTerminationState, c.State} {
			if end.Terminated != nil && !slices.Contains(l.ended, c.Name+end.Terminated.ContainerID) {
				l.ended = append(l.ended, c.Name+end.Terminated.ContainerID)
				l.Ends[c.Name] = append(l.Ends[c.Name], stateOf(corev1.ContainerStatus{State: end}))
			}
		}
		whole += fmt.Sprintf(" %s=%s,ready=%t", c.Name, state, c.Ready)
	}
	if pod.DeletionTimestamp == nil {
		l.AtRest = whole
	}
}

func stateOf(c corev1.ContainerStatus) string {
	switch s := c.State; {
	case s.Waiting != nil:
		return s.Waiting.Reason
	case s.Terminated != nil:
		return fmt.Sprintf("%s(%d)", s.Terminated.Reason, s.Terminated.ExitCode)
	}
	return "Running"
}

func livesIn(i invocation) map[string]*life {
	GinkgoHelper()
	result := i.results()[0]
	Expect(result.Verdict).To(Equal(oracle.Pass), result.Story)
	var h history.History
	read(filepath.Join(i.out, result.Dir, "history.json"), &h)
	lives := map[string]*life{}
	for _, e := range h.Entries {
		if e.Revision == nil || !history.Is(e.Revision.Object, "Pod") {
			continue
		}
		var pod corev1.Pod
		Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(e.Revision.Object.Object, &pod)).To(Succeed())
		if lives[pod.Name] == nil {
			lives[pod.Name] = &life{States: map[string][]string{}, Ends: map[string][]string{}}
		}
		lives[pod.Name].add(&pod)
	}
	return lives
}

// differences allows only that a real kubelet, which looks once a second, does not report every state that a container is in.
func differences(real, fake *life) (found []string) {
	differ := func(what string, real, fake any) {
		found = append(found, fmt.Sprintf("%s\n    real: %v\n    fake: %v", what, real, fake))
	}
	if real.AtRest != fake.AtRest {
		differ("at rest", real.AtRest, fake.AtRest)
	}
	if !isAmong(real.Phases, fake.Phases) || real.Phases[len(real.Phases)-1] != fake.Phases[len(fake.Phases)-1] {
		differ("phases", real.Phases, fake.Phases)
	}
	for _, name := range slices.Sorted(maps.Keys(fake.States)) {
		if !isAmong(real.States[name], fake.States[name]) || !slices.Equal(real.Ends[name], fake.Ends[name]) {
			differ("container "+name, real.States[name], fake.States[name])
		}
	}
	return found
}

// isAmong reports whether all has each of some, in the same order.
func isAmong[T comparable](some, all []T) bool {
	for _, item := range some {
		i := slices.Index(all, item)
		if i < 0 {
			return false
		}
		all = all[i+1:]
	}
	return true
}

var _ = Describe("The fake node", Ordered, ContinueOnFailure, func() {
	cluster := keptCluster()

	for seed := range uint64(5) {
		It(fmt.Sprint("agrees with the real one on the pods of seed ", seed), func() {
			args := []string{generatedScenario(seed), "--config", "scenarios/notebook/unsettle.yaml"}
			fake, real := livesIn(start(args...)), livesIn(start(slices.Concat(args, cluster(), standIns)...))
			Expect(real).To(HaveLen(podsAtOnce))
			disagreement := ""
			for _, name := range slices.Sorted(maps.Keys(fake)) {
				for _, difference := range differences(real[name], fake[name]) {
					disagreement += name + ", " + difference + "\n"
				}
			}
			if disagreement != "" {
				Fail(disagreement)
			}
		})
	}
})
