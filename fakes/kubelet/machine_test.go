package kubelet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"
)

func named(name string) corev1.Container {
	return corev1.Container{Name: name, Image: "app:1", ImagePullPolicy: corev1.PullIfNotPresent}
}

func nativeSidecar() corev1.Container {
	c := named("side")
	c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	return c
}

func podSpec(policy corev1.RestartPolicy, main corev1.Container, inits ...corev1.Container) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: policy, Containers: []corev1.Container{main}, InitContainers: inits}
}

const (
	always    = corev1.RestartPolicyAlways
	onFailure = corev1.RestartPolicyOnFailure
	never     = corev1.RestartPolicyNever
)

var plain = podSpec(always, named("main"))

func heal(s *sim)            { s.setFaults(nil) }
func deleteWithGrace(s *sim) { s.delete(30) }

func TestStages(t *testing.T) {
	slowStarter := named("main")
	slowStarter.StartupProbe = &corev1.Probe{}
	gated := plain
	gated.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "gate"}}
	unscheduled := plain
	unscheduled.SchedulingGates = []corev1.PodSchedulingGate{{Name: "gate"}}
	placed := plain
	placed.NodeName = "other"
	watched := named("main")
	watched.LivenessProbe = &corev1.Probe{}
	limited := plain
	limited.ActiveDeadlineSeconds = new(int64(60))
	aMinutePasses := func(s *sim) { s.world.stampAhead += time.Minute }

	// In want, "--" stands where the pod was at rest and the next of then was done.
	tests := map[string]struct {
		spec   corev1.PodSpec
		faults faults
		then   []func(*sim)
		want   []string
		paced  int
	}{
		"healthy, then deleted": {
			spec: plain, then: []func(*sim){deleteWithGrace}, paced: 3,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "--",
				"Running Terminating Ready main=running", "Succeeded Terminating main=Completed/0", "gone",
			},
		},
		"startup probe": {
			spec: podSpec(always, slowStarter), paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running main=running", "Running Ready main=running"},
		},
		"init containers run in order": {
			spec: podSpec(always, named("main"), named("a"), named("b")), paced: 5,
			want: []string{
				"Pending a=PodInitializing b=PodInitializing main=PodInitializing",
				"Pending a=running b=PodInitializing main=PodInitializing",
				"Pending a=Completed/0 b=PodInitializing main=PodInitializing",
				"Pending a=Completed/0 b=running main=PodInitializing",
				"Pending a=Completed/0 b=Completed/0 main=PodInitializing",
				"Running Ready a=Completed/0 b=Completed/0 main=running",
			},
		},
		"a job's sidecar stops after its work": {
			spec: podSpec(never, named("main"), nativeSidecar()), paced: 4,
			want: []string{
				"Pending side=PodInitializing main=PodInitializing", "Pending side=running main=PodInitializing",
				"Running Ready side=running main=running", "Running side=running main=Completed/0",
				"Succeeded side=Completed/0 main=Completed/0",
			},
		},
		"a job that is kept running finishes when that ends": {
			spec: podSpec(never, named("main"), named("init")), faults: faults{"keep-running main": 1, "keep-running init": 1}, then: []func(*sim){heal}, paced: 4,
			want: []string{
				"Pending init=PodInitializing main=PodInitializing", "Pending init=running main=PodInitializing",
				"Pending init=Completed/0 main=PodInitializing", "Running Ready init=Completed/0 main=running", "--",
				"Succeeded init=Completed/0 main=Completed/0",
			},
		},
		"OnFailure restarts, then finishes": {
			spec: podSpec(onFailure, named("main")), faults: faults{"crash main": 1}, paced: 4,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "Running main=Error/1",
				"Running Ready main=running#1", "Succeeded main=Completed/0#1",
			},
		},
		"Never fails": {
			spec: podSpec(never, named("main")), faults: faults{"oom main": 1}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running", "Failed main=OOMKilled/137"},
		},
		"a killed container exits with 137": {
			spec: podSpec(never, named("main")), faults: faults{"kill-container main": 1}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running", "Failed main=Error/137"},
		},
		"Never succeeds if a liveness probe ends it cleanly": {
			spec: podSpec(never, watched), faults: faults{"liveness main": 1}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running", "Succeeded main=Completed/0"},
		},
		"Never fails if a liveness probe has to kill it": {
			spec: podSpec(never, watched), faults: faults{"liveness main": 1, "ignore-term main": 1}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running", "Failed main=Error/137"},
		},
		"OnFailure does not back off from a clean exit after a liveness probe": {
			spec: podSpec(onFailure, watched), faults: faults{"liveness main": forever}, paced: 3,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "Running Ready main=running#1", "Succeeded main=Completed/0#1",
			},
		},
		"a deadline fails a running pod": {
			spec: limited, then: []func(*sim){aMinutePasses}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running", "--", "Failed main=Completed/0"},
		},
		"a deadline fails a pod that never started": {
			spec: limited, faults: faults{"pending": forever}, then: []func(*sim){aMinutePasses}, paced: 1,
			want: []string{"Pending main=ContainerCreating", "--", "Failed main=ContainerStatusUnknown/137"},
		},
		"Never fails on an init container": {
			spec: podSpec(never, named("main"), named("a")), faults: faults{"start-error a": 1}, paced: 1,
			want: []string{"Pending a=PodInitializing main=PodInitializing", "Failed a=StartError/128 main=PodInitializing"},
		},
		"a crash loop rests, and recovers when healed": {
			spec: plain, faults: faults{"crash main": forever}, then: []func(*sim){heal}, paced: 9,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "Running main=Error/1",
				"Running Ready main=running#1", "Running main=Error/1#1", "Running main=CrashLoopBackOff#1",
				"Running Ready main=running#2", "Running main=Error/1#2", "Running main=CrashLoopBackOff#2", "--",
				"Running Ready main=running#3",
			},
		},
		"a pull loop rests, and a new image ends it": {
			spec: plain, faults: faults{"pull-error main": 2}, then: []func(*sim){func(s *sim) { s.setImage("app:2") }}, paced: 5,
			want: []string{
				"Pending main=ContainerCreating", "Pending main=ErrImagePull", "Pending main=ImagePullBackOff",
				"Pending main=ErrImagePull", "Pending main=ImagePullBackOff", "--", "Running Ready main=running",
			},
		},
		"a running container is asked again on recheck": {
			spec: plain, then: []func(*sim){func(s *sim) { s.setFaults(faults{"crash main": 1}) }}, paced: 3,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "--",
				"Running main=Error/1", "Running Ready main=running#1",
			},
		},
		"a kill waits for a crash that is due": {
			spec: plain, faults: faults{"crash main": 1, "kill": 1}, paced: 3,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "Running main=Error/1",
				"Running Terminating main=Error/1", "gone",
			},
		},
		"unready without a probe": {
			spec: plain, faults: faults{"unready main": forever}, then: []func(*sim){heal}, paced: 2,
			want: []string{"Pending main=ContainerCreating", "Running main=running", "--", "Running Ready main=running"},
		},
		"unschedulable, then pending, then deleted": {
			spec: plain, faults: faults{"unschedulable": forever}, paced: 3,
			then: []func(*sim){func(s *sim) { s.setFaults(faults{"pending": forever}) }, deleteWithGrace},
			want: []string{
				"Pending Unschedulable", "--", "Pending", "Pending main=ContainerCreating", "--",
				"Pending Terminating main=ContainerCreating", "Failed Terminating main=ContainerStatusUnknown/137", "gone",
			},
		},
		"stuck terminating": {
			spec: plain, faults: faults{"stuck-terminating": forever}, then: []func(*sim){deleteWithGrace, heal}, paced: 4,
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "--",
				"Running Terminating Ready main=running", "--", "Succeeded Terminating main=Completed/0", "gone",
			},
		},
		"a finalizer keeps a killed pod": {
			spec: plain, paced: 3,
			then: []func(*sim){func(s *sim) { s.world.pod.Finalizers = []string{"keep"}; s.setFaults(faults{"kill": 1}) }},
			want: []string{
				"Pending main=ContainerCreating", "Running Ready main=running", "--",
				"Running Terminating Ready main=running", "Succeeded Terminating main=Completed/0",
			},
		},
		"readiness gate": {
			spec: gated, paced: 2,
			then: []func(*sim){func(s *sim) {
				status := &s.world.pod.Status
				status.Conditions = append(status.Conditions, corev1.PodCondition{Type: "gate", Status: corev1.ConditionTrue})
			}},
			want: []string{"Pending main=ContainerCreating", "Running main=running", "--", "Running Ready main=running"},
		},
		"scheduling gate": {
			spec: unscheduled, then: []func(*sim){func(s *sim) { s.world.pod.Spec.SchedulingGates = nil }}, paced: 1,
			want: []string{"--", "Pending main=ContainerCreating", "Running Ready main=running"},
		},
		"a pod with a node is never unschedulable": {
			spec: placed, faults: faults{"unschedulable": forever}, paced: 1,
			want: []string{"Pending main=ContainerCreating", "Running Ready main=running"},
		},
		"a new machine leaves a running pod alone": {
			spec: podSpec(always, named("main"), nativeSidecar()), paced: 2,
			then: []func(*sim){func(s *sim) { s.machine = newMachine(s.world.pod, s.machine.ip, realBackOff) }},
			want: []string{
				"Pending side=PodInitializing main=PodInitializing", "Pending side=running main=PodInitializing",
				"Running Ready side=running main=running", "--",
			},
		},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			s := newSim(tt.spec, tt.faults, brief)
			s.settle()
			var got []string
			shown := 1 // the pod as created
			for _, do := range tt.then {
				got, shown = append(append(got, s.states[shown:]...), "--"), len(s.states)
				do(s)
				s.settle()
			}
			if diff := cmp.Diff(tt.want, append(got, s.states[shown:]...)); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if s.paced != tt.paced {
				t.Errorf("%d paced stages, want %d", s.paced, tt.paced)
			}
		})
	}
}

func TestBackOffDoublesToItsLimit(t *testing.T) {
	want := []time.Duration{10, 20, 40, 80, 160, 300, 300}
	for i := range want {
		want[i] *= time.Second
	}
	for fault, times := range map[string]int{"crash main": 8, "start-error main": 8, "pull-error main": 7} {
		s := newSim(plain, faults{fault: times}, brief)
		for s.step(true) {
			continue
		}
		if !slices.Equal(s.waits, want) {
			t.Errorf("%s: waited %v, want %v", fault, s.waits, want)
		}
	}
}

// A fault can end at any point of a loop, even between the answer and the crash.
func TestHealedPodNeverRestsBroken(t *testing.T) {
	main := named("main")
	main.LivenessProbe = &corev1.Probe{}
	spec := podSpec(always, main, nativeSidecar(), named("a"))
	for _, fault := range []string{"crash main", "crash side", "oom a", "pull-error a", "start-error main", "liveness main"} {
		for steps := range 30 {
			s := newSim(spec, faults{fault: forever}, brief)
			for range steps {
				s.step(true)
			}
			s.machine.plan(s.world)
			heal(s)
			s.settle()
			if !isReady(s.world.pod) {
				t.Errorf("%s, healed after %d steps, rests as %s", fault, steps, s.state())
			}
		}
	}
}

func TestCrashOwedToADeletedPodStillHappens(t *testing.T) {
	s := newSim(plain, nil, brief)
	s.settle()
	s.setFaults(faults{"crash main": 1})
	s.machine.plan(s.world)
	deleteWithGrace(s)
	s.settle()
	if want := "Failed Terminating main=Error/1"; !slices.Contains(s.states, want) {
		t.Errorf("no %q in %q", want, s.states)
	}
}

func TestIgnoreTermUsesUpTheGracePeriod(t *testing.T) {
	s := newSim(plain, faults{"ignore-term main": 1}, brief)
	s.settle()
	deleteWithGrace(s)
	s.settle()
	if want := []time.Duration{30 * time.Second}; !slices.Equal(s.waits, want) || !s.gone {
		t.Errorf("waited %v and ended as %s, want %v and gone", s.waits, s.state(), want)
	}
}

func TestAPodWakesForItsDeadline(t *testing.T) {
	spec := plain
	spec.ActiveDeadlineSeconds = new(int64(60))
	s := newSim(spec, nil, brief)
	for s.step(true) {
		continue
	}
	if reason := s.world.pod.Status.Reason; !slices.Equal(s.waits, []time.Duration{time.Minute}) || reason != "DeadlineExceeded" {
		t.Errorf("waited %v and ended for %q, want a minute and DeadlineExceeded", s.waits, reason)
	}
}

func TestMalformedImageWaitsForAnother(t *testing.T) {
	for image, valid := range map[string]bool{
		"redis": true, "Registry.example.com:5000/a/b:V1": true,
		"redis@sha256:" + strings.Repeat("a", 64): true, "redis@sha512:" + strings.Repeat("a", 128): true,
		"redis:": false, "Redis": false, ":1": false, "redis:1:2": false, "redis:1+a": false, "redis@sha256:a": false,
	} {
		s := newSim(plain, nil, brief)
		s.world.strict = true
		s.world.faults = Options{}.withDefaults().Faults
		s.setImage(image)
		s.settle()
		if refused := s.state() == "Pending main=InvalidImageName"; refused == valid {
			t.Errorf("%q rests as %s", image, s.state())
		}
		s.setImage("app:2")
		s.settle()
		if !isReady(s.world.pod) {
			t.Errorf("after %q, a good image rests as %s", image, s.state())
		}
	}
}

func TestNonRootPolicy(t *testing.T) {
	for _, c := range []struct {
		pod, container string
		breaks         bool
	}{
		{"{runAsNonRoot: true, runAsUser: 0}", "null", true},
		{"{runAsNonRoot: true}", "{runAsUser: 0}", true},
		{"{runAsUser: 0}", "{runAsNonRoot: true}", true},
		{"{runAsNonRoot: true, runAsUser: 0}", "{runAsUser: 1}", false},
		{"{runAsNonRoot: true, runAsUser: 0}", "{runAsNonRoot: false}", false},
		{"{runAsNonRoot: true}", "null", false},
		{"null", "{runAsUser: 0}", false},
	} {
		var pod corev1.Pod
		text := fmt.Appendf(nil, "{securityContext: %s, containers: [{securityContext: %s}]}", c.pod, c.container)
		if err := yaml.UnmarshalStrict(text, &pod.Spec); err != nil {
			t.Fatal(err)
		}
		if got := breaksNonRoot(&pod, &pod.Spec.Containers[0]); got != c.breaks {
			t.Errorf("%s: got %v, want %v", text, got, c.breaks)
		}
	}
}

func TestResizeRestartsOnlyIfThePolicySaysSo(t *testing.T) {
	for name, restarts := range map[corev1.ResourceName]int32{corev1.ResourceCPU: 0, corev1.ResourceMemory: 1} {
		main := named("main")
		main.Resources.Requests = corev1.ResourceList{name: resource.MustParse("1")}
		main.ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceMemory, RestartPolicy: corev1.RestartContainer}}
		s := newSim(podSpec(always, main), nil, brief)
		s.settle()
		want := resource.MustParse("2")
		s.world.pod.Spec.Containers[0].Resources.Requests[name] = want
		s.settle()
		got := s.world.pod.Status.ContainerStatuses[0]
		if !got.Resources.Requests[name].Equal(want) || !got.AllocatedResources[name].Equal(want) || got.RestartCount != restarts {
			t.Errorf("%s: got %v, %v and %d restarts, want 2, 2 and %d", name, got.Resources, got.AllocatedResources, got.RestartCount, restarts)
		}
	}
}

func TestAddressesAreUniqueWhileAnyIsFree(t *testing.T) {
	var pool addressPool
	var taken []string
	for range poolSize {
		ip := pool.take(&corev1.Pod{})
		if ip == hostIP || slices.Contains(taken, ip) {
			t.Fatalf("%s is in use", ip)
		}
		taken = append(taken, ip)
	}
	pool.release(taken[7])
	if got := pool.take(&corev1.Pod{}); got != taken[7] {
		t.Errorf("got %s, want the only free address, %s", got, taken[7])
	}
	if got := pool.take(&corev1.Pod{}); !slices.Contains(taken, got) {
		t.Errorf("a full pool gave %q", got)
	}
}

func isReady(pod *corev1.Pod) bool {
	i := conditionIndex(&pod.Status, corev1.PodReady)
	return i >= 0 && pod.Status.Conditions[i].Status == corev1.ConditionTrue
}

// The real kubelet sorts only containerStatuses. All else follows the spec.
func TestOrderOfContainers(t *testing.T) {
	spec := podSpec(always, named("main"), named("z"), nativeSidecar(), named("a"))
	spec.Containers = append(spec.Containers, named("istio-proxy"))
	spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "y"}, {ConditionType: "x"}}
	s := newSim(spec, nil, func(pod *corev1.Pod) string { return fmt.Sprint(pod.Status.Conditions) })
	s.settle()

	var names []string
	for _, status := range allStatuses(s.world.pod) {
		names = append(names, status.Name)
	}
	if want := []string{"z", "side", "a", "istio-proxy", "main"}; !slices.Equal(names, want) {
		t.Errorf("the statuses are of %v, want %v", names, want)
	}
	for _, want := range []string{
		"incomplete status: [z side a]", "unready status: [side main istio-proxy]",
		`gate "y" does not exist., corresponding condition of pod readiness gate "x" does not exist.`,
	} {
		if !strings.Contains(strings.Join(s.states, "\n"), want) {
			t.Errorf("no condition said %q", want)
		}
	}
}
