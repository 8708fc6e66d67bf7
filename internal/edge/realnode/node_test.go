package realnode

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func podOf(t *testing.T, text string) *pod {
	t.Helper()
	p := &pod{Pod: &corev1.Pod{}, held: map[kubelet.Failure]bool{}, containers: map[string]*container{}}
	if err := yaml.UnmarshalStrict([]byte(text), p.Pod); err != nil {
		t.Fatal(err)
	}
	return p
}

func on(container string, failure kubelet.Failure) scenario.Step {
	return scenario.Step{Inject: &scenario.Fault{Name: string(failure), Match: scenario.Match{Container: container}, Do: scenario.Action(failure)}}
}

func TestAdmit(t *testing.T) {
	s := &scenario.Scenario{Steps: []scenario.Step{on("crash*", kubelet.Crash), on("pull", kubelet.PullError), on("later", kubelet.PullError), on("absent", kubelet.Pending)}}
	s.DefaultCommand = []string{"serve"}
	log := history.NewLog("run", nil)
	engine := fault.New(log, fault.Hooks{PodsChanged: func() {}})
	engine.Inject(s.Steps[1].Inject)
	engine.Inject(s.Steps[3].Inject)
	p := podOf(t, `spec: {containers: [
  {name: crash, image: a, command: [run]}, {name: crash-default, image: a}, {name: crash-entrypoint, image: a, args: [-v]},
  {name: crash-stdin, image: a, command: [run], stdin: true}, {name: pull, image: b, command: [run]}, {name: later, image: c, command: [run]}]}`)
	New(Options{Scenario: s, Log: log, Faults: engine}).Admit(t.Context(), p.Pod)

	var got []string
	for _, c := range containersOf(p.Pod) {
		got = append(got, c.Image+" "+strings.Replace(strings.Join(c.Command, " "), strings.Join(gate, " "), "GATE", 1))
	}
	if want := []string{"a GATE run", "a GATE serve", "a ", "a run", unpullable + " run", "c run"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if image := p.asWritten().Spec.Containers[4].Image; image != "b" || len(p.Spec.Volumes) > 0 {
		t.Errorf("the image as written is %q, and the volumes are %v; want b and none", image, p.Spec.Volumes)
	}
	if !engine.Pending() {
		t.Error("admission, which may be a dry run, spent a fault")
	}
}

func TestMoving(t *testing.T) {
	const (
		spec     = "spec: {nodeName: node, restartPolicy: Always, initContainers: [{name: init}], containers: [{name: main}]}\n"
		done     = "{terminated: {exitCode: 0}}"
		waits    = "state: {waiting: {reason: PodInitializing}}"
		deleted  = "metadata: {deletionTimestamp: '2025-01-01T00:00:00Z', "
		refused  = "status: {conditions: [{type: PodScheduled, status: 'False'}]}"
		crashing = "{waiting: {reason: CrashLoopBackOff}}"
	)
	status := func(init, main string) string {
		return spec + "status: {initContainerStatuses: [{name: init, state: " + init + "}], containerStatuses: [{name: main, " + main + "}]}"
	}
	for _, c := range []struct {
		name, pod string
		held      map[kubelet.Failure]bool
		want      bool
	}{
		{"new", "{}", nil, true},
		{"refused by the scheduler", refused, nil, false},
		{"given room", refused, map[kubelet.Failure]bool{kubelet.Unschedulable: false}, true},
		{"bound", spec, nil, true},
		{"held pending", status("{waiting: {reason: PodInitializing}}", waits), map[kubelet.Failure]bool{kubelet.Pending: true}, false},
		{"initializing", status("{running: {}}", waits), nil, true},
		{"between a crash and its back-off", status("{terminated: {exitCode: 1}}", waits), nil, true},
		{"behind a crash loop", status(crashing, waits), nil, false},
		{"not yet ready", status(done, "state: {running: {}}"), nil, true},
		{"ready", status(done, "state: {running: {}}, ready: true"), nil, false},
		{"about to restart", status(done, "state: "+done), nil, true},
		{"with no image", status(done, "state: {waiting: {reason: ImagePullBackOff}}"), nil, false},
		{"done, but for its phase", strings.Replace(status(done, "state: "+done), "Always", "Never", 1), nil, true},
		{"finished", spec + "status: {phase: Succeeded}", nil, false},
		{"terminating", deleted + "deletionGracePeriodSeconds: 30}", nil, true},
		{"kept by another's finalizer", deleted + "finalizers: [a/b]}", nil, false},
		{"stuck", deleted + "finalizers: [" + finalizer + "]}", map[kubelet.Failure]bool{kubelet.StuckTerminating: true}, false},
		{"let go", deleted + "finalizers: [" + finalizer + "]}", nil, true},
	} {
		p := podOf(t, c.pod)
		if p.held = c.held; p.moving() != c.want {
			t.Errorf("a pod that is %s: moving is %v", c.name, !c.want)
		}
	}
}

func TestEveryFailureCanBeDoneOnKind(t *testing.T) {
	for _, failure := range kubelet.Failures() {
		needs := NeedsOf(&scenario.Scenario{Steps: []scenario.Step{on("*", failure)}, Settings: scenario.Settings{Kubelet: &scenario.Kubelet{Pace: scenario.Paced}}})
		byAPI := failure == kubelet.Kill || failure == kubelet.Evict || failure == kubelet.StuckTerminating
		if needs.Impossible != "" || (needs == Needs{}) != byAPI {
			t.Errorf("%s needs %+v", failure, needs)
		}
	}
}

func TestOrdersFollowTheFaults(t *testing.T) {
	const (
		server  = "spec: {restartPolicy: Always, containers: [{name: c, readinessProbe: {}, livenessProbe: {}}]}\n"
		job     = "spec: {restartPolicy: Never, containers: [{name: c}]}\n"
		ready   = "status: {containerStatuses: [{name: c, ready: true}]}\n"
		deleted = "metadata: {deletionTimestamp: '2025-01-01T00:00:00Z'}\n"
	)
	for _, c := range []struct {
		pod   string
		fault kubelet.Failure
		want  []standin.Order
		fires bool
	}{
		{server + ready, kubelet.Kill, nil, false},
		{server, kubelet.Unready, []standin.Order{standin.Unready}, true},
		{server, kubelet.Liveness, nil, false},
		{server + ready, kubelet.Liveness, []standin.Order{standin.Dead}, true},
		{server + ready, kubelet.IgnoreTerm, []standin.Order{standin.IgnoreTerm}, false},
		{server + deleted, kubelet.IgnoreTerm, []standin.Order{standin.IgnoreTerm}, true},
		{job + ready, kubelet.Kill, []standin.Order{standin.Finish}, false},
		{job + ready, kubelet.KeepRunning, nil, true},
	} {
		log := history.NewLog("run", nil)
		engine := fault.New(log, fault.Hooks{PodsChanged: func() {}})
		engine.Inject(on("c", c.fault).Inject)
		p := podOf(t, c.pod)
		got := New(Options{Log: log, Faults: engine, Strikes: engine.StrikesPod}).ordersFor(p, &p.Spec.Containers[0])
		if !slices.Equal(got, c.want) || engine.Pending() == c.fires {
			t.Errorf("under %s, the orders are %q and the fault is pending: %v, for\n%s", c.fault, got, engine.Pending(), c.pod)
		}
	}
}
