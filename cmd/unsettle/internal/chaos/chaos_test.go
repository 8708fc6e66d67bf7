package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func read(t *testing.T, kind, spec string) (scenario.Experiment, error) {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: chaos-mesh.org/v1alpha1, kind: %s, metadata: {name: x}, spec: {%s}}", kind, spec), object); err != nil {
		t.Fatal(err)
	}
	return Read(object, []string{"broker"})
}

func mustRead(t *testing.T, kind, spec string) scenario.Experiment {
	t.Helper()
	e, err := read(t, kind, spec)
	if err != nil {
		t.Fatalf("%s {%s}: %v", kind, spec, err)
	}
	return e
}

const (
	anyPod   = "mode: all, selector: {}, "
	onBroker = "mode: all, selector: {labelSelectors: {app: broker}}, port: 80, "
)

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"StressChaos", anyPod, "cannot run StressChaos"},
		{"PodChaos", anyPod + "action: pod-kill, grace: 1", `unknown field "spec.grace"`},
		{"PodChaos", anyPod + "action: kill", `spec.action: want one of pod-kill, pod-failure, container-kill, not "kill"`},
		{"PodChaos", anyPod + "action: container-kill", "container"},
		{"PodChaos", anyPod + "action: pod-failure, duration: soon", "parse duration"},
		{"PodChaos", anyPod + "action: pod-kill, remoteCluster: other", "must stay in the run's cluster"},
		{"PodChaos", "action: pod-kill, mode: some", "spec.mode"},
		{"PodChaos", "action: pod-kill, mode: fixed-percent, value: '101'", "Must be (0,100]"},
		{"PodChaos", "action: pod-kill, mode: all, selector: {fieldSelectors: {spec.node: a}}", `not "spec.node"`},
		{"PodChaos", "action: pod-kill, mode: all, selector: {podPhaseSelectors: [Up]}", `not "Up"`},
		{"PodChaos", "action: pod-kill, mode: all, selector: {expressionSelectors: [{key: a, operator: Near}]}", "Near"},
		{"NetworkChaos", anyPod + "action: delay", "spec.delay.latency"},
		{"NetworkChaos", anyPod + "action: partition, direction: up", "spec.direction"},
		{"NetworkChaos", anyPod + "action: partition, duration: 0s", "would end before it began"},
		{"HTTPChaos", onBroker + "target: Request, delay: 0s", "needs abort, delay"},
		{"HTTPChaos", onBroker + "target: Request", "needs abort, delay"},
		{"HTTPChaos", onBroker + "target: Response, replace: {code: 42}", "not 42"},
	} {
		if _, err := read(t, c.kind, c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s {%s}: got %v, want %q", c.kind, c.spec, err, c.want)
		}
	}
}

func describe(e scenario.Experiment) string {
	var parts []string
	for _, f := range e.Faults {
		text := fmt.Sprintf("%s %s, %d times", f.Do, &f.Match, f.Limit())
		if f.By > 0 {
			text += " by " + time.Duration(f.By).String()
		}
		if f.For > 0 {
			text += " for " + time.Duration(f.For).String()
		}
		if f.Reset {
			text += " reset"
		}
		if f.OnReply {
			text += " on the reply"
		}
		if f.Code != 0 {
			text += fmt.Sprint(" ", f.Code, " ", f.Body)
		}
		parts = append(parts, strings.Replace(text, "-1 times", "always", 1))
	}
	return strings.Join(parts, "; ") + e.Unsupported
}

func TestTranslation(t *testing.T) {
	for _, c := range []struct{ kind, spec, want string }{
		{"PodChaos", anyPod + "action: pod-kill", "kill pod *, 1 times"},
		{"PodChaos", anyPod + "action: pod-kill, gracePeriod: 5", "kill pod *, 1 times"},
		{"PodChaos", anyPod + "action: pod-failure", "crash pod *, always"},
		{"PodChaos", anyPod + "action: container-kill, containerNames: [a, b]", "kill-container pod * container a, 1 times; kill-container pod * container b, 1 times"},
		{"NetworkChaos", anyPod + "action: delay, delay: {latency: 1s}", "delay any request, always by 1s"},
		{"NetworkChaos", anyPod + "action: delay, delay: {latency: 1s}, direction: both, target: {mode: all, selector: {labelSelectors: {component: kube-apiserver}}}",
			"delay any request, always by 2s; delay watch, always by 1s"},
		{"NetworkChaos", anyPod + "action: partition, duration: 2m", "hold any request, always for 2m0s; hold watch, always for 2m0s"},
		{"NetworkChaos", anyPod + "action: partition, partitionBehavior: reject", "reject any request, always reset; hold watch, always"},
		{"NetworkChaos", anyPod + "action: partition, externalTargets: [db.invalid]", "the harness disturbs only the network between the controller and the API server"},
		{"NetworkChaos", anyPod + "action: loss, loss: {loss: '5'}", "the harness performs delay and partition, not loss"},
		{"HTTPChaos", onBroker + "target: Request, abort: true, method: PUT, path: /v2/*", "reject broker PUT /v2/*, always reset"},
		{"HTTPChaos", onBroker + "target: Response, abort: true", "lose-reply broker, always reset on the reply"},
		{"HTTPChaos", onBroker + "target: Request, delay: 2s", "delay broker, always by 2s"},
		{"HTTPChaos", onBroker + "target: Response, replace: {code: 503, body: eyJhIjoxfQ==}", `lose-reply broker, always on the reply 503 {"a":1}`},
		{"PodChaos", anyPod + "action: container-kill, containerNames: [a, a]", "kill-container pod * container a, 1 times"},
		{"NetworkChaos", anyPod + "action: netem, delay: {latency: 1s}", "delay any request, always by 1s"},
		{"NetworkChaos", anyPod + "action: netem, delay: {latency: 1s}, loss: {loss: '5'}", "the harness performs delay and partition, not netem"},
		{"NetworkChaos", anyPod + "action: partition, direction: from, externalTargets: ['kubernetes.default.svc:443']", "hold any request, always on the reply; hold watch, always"},
		{"NetworkChaos", anyPod + "action: partition, externalTargets: ['kubernetes.default.svc:80']", "the harness disturbs only the network between the controller and the API server"},
		{"HTTPChaos", onBroker + "target: Response, delay: 2s", "delay broker, always by 2s on the reply"},
		{"HTTPChaos", onBroker + "target: Request, abort: true, code: 500, path: '/a[1]*'", `reject broker /a\[1]*, always reset`},
		{"HTTPChaos", onBroker + "target: Response, replace: {code: 200, body: ImEi}", `lose-reply broker, always on the reply 200 "a"`},
		{"HTTPChaos", anyPod + "port: 80, target: Request, abort: true", "the harness performs HTTPChaos only on a fake, and no label value or pod name in the selector names one"},
	} {
		if got := describe(mustRead(t, c.kind, c.spec)); got != c.want {
			t.Errorf("%s {%s}:\n got %s\nwant %s", c.kind, c.spec, got, c.want)
		}
	}
}

func scene() scenario.Scene {
	pod := func(namespace, name, app, node string, phase corev1.PodPhase) *corev1.Pod {
		return &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": app}, Annotations: map[string]string{"is": name}},
			Spec:       corev1.PodSpec{NodeName: node}, Status: corev1.PodStatus{Phase: phase},
		}
	}
	return scenario.Scene{
		Namespace: "run",
		Pods: []*corev1.Pod{
			pod("run", "a", "web", "one", corev1.PodRunning), pod("run", "b", "web", "two", corev1.PodPending),
			pod("run", "c", "db", "two", corev1.PodRunning), pod("other", "d", "web", "one", corev1.PodRunning),
		},
		Nodes: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "two", Labels: map[string]string{"zone": "b"}}}},
	}
}

func TestSelectors(t *testing.T) {
	for selector, want := range map[string]string{
		"":                           "abc",
		"namespaces: [other]":        "d",
		"labelSelectors: {app: web}": "ab",
		"expressionSelectors: [{key: app, operator: NotIn, values: [web]}]": "c",
		"annotationSelectors: {is: b}":                                      "b",
		"fieldSelectors: {metadata.name: c}":                                "c",
		"podPhaseSelectors: [Running], labelSelectors: {app: web}":          "a",
		"podPhaseSelectors: ['!Running']":                                   "b",
		"podPhaseSelectors: [Running, Pending, '!Pending']":                 "ac",
		"fieldSelectors: {status.nominatedNodeName: ''}":                    "abc",
		"nodes: [one]":                                  "a",
		"nodeSelectors: {zone: b}":                      "bc",
		"pods: {other: [d]}, labelSelectors: {app: db}": "d",
	} {
		got := ""
		for _, pod := range mustRead(t, "PodChaos", "action: pod-kill, mode: all, selector: {"+selector+"}").Select(scene()) {
			got += pod.Name
		}
		if got != want {
			t.Errorf("{%s} selects %q, want %q", selector, got, want)
		}
	}
}

func TestContainerKillSparesInitContainersAndPodsWithoutTheName(t *testing.T) {
	s := scene()
	s.Pods[0].Spec.InitContainers = []corev1.Container{{Name: "proxy"}}
	s.Pods[1].Spec.Containers = []corev1.Container{{Name: "proxy"}}
	if pods := mustRead(t, "PodChaos", anyPod+"action: container-kill, containerNames: [proxy]").Select(s); len(pods) != 1 || pods[0].Name != "b" {
		t.Errorf("got %v, want only b", pods)
	}
}

func TestModes(t *testing.T) {
	for mode, want := range map[string]int{
		"one": 1, "all": 4, "fixed, value: '2'": 2, "fixed, value: '9'": 4,
		"fixed-percent, value: '51'": 3, "random-max-percent, value: '25'": 1,
	} {
		e := mustRead(t, "PodChaos", "action: pod-kill, mode: "+mode)
		if got := len(e.Pick(scene().Pods, rand.New(rand.NewPCG(1, 0)))); got != want {
			t.Errorf("%s picks %d of 4, want %d", mode, got, want)
		}
	}
}

func TestChaosMeshIsConfinedToTheRun(t *testing.T) {
	const partition = "action: partition, mode: one, selector: {namespaces: [run, kube-system], labelSelectors: {app: web}}, target: {mode: all, selector: {%s}}"
	manifest, err := mustRead(t, "NetworkChaos", fmt.Sprintf(partition, "labelSelectors: {app: db}")).Confine(scene())
	if err != nil {
		t.Fatal(err)
	}
	text, _ := manifest.MarshalJSON()
	for _, want := range []string{`"namespace":"run"`, `"mode":"one"`, `"selector":{"pods":{"run":["a","b"]}}`, `"selector":{"pods":{"run":["c"]}}`} {
		if !strings.Contains(string(text), want) {
			t.Errorf("want %s in %s", want, text)
		}
	}
	if _, err := mustRead(t, "NetworkChaos", fmt.Sprintf(partition, "namespaces: [kube-system]")).Confine(scene()); err == nil {
		t.Error("a target outside the run was handed over")
	}
}
