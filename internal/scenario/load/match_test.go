package load

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

func loadFault(t *testing.T, keys string) *scenario.Fault {
	t.Helper()
	const fakes = "fakes: [{name: db, http: {routes: [{name: read, path: /a/b}]}}]\n"
	return loadBody(t, fakes+"steps: [{inject: {name: f, "+keys+"}}]").Steps[0].Inject
}

func TestFits(t *testing.T) {
	status := history.Request{
		Actor: history.Controller, Verb: "update", Group: "kubeflow.org", Resource: "notebooks", Subresource: "status", Name: "test",
		Object: map[string]any{"status": map[string]any{"readyReplicas": int64(1)}},
	}
	user := history.Request{Actor: history.User, Verb: "create", Resource: "pods"}
	watch := history.Request{Actor: history.Controller, Verb: "watch", Resource: "pods"}
	call := history.Request{Actor: history.Controller, Fake: "db", Op: "read", Method: "POST", Path: "/a/b"}
	for _, tc := range []struct {
		match   string
		request history.Request
		want    bool
	}{
		{"verb: write, resource: notebooks/status", status, true},
		{"verb: patch", status, false},
		{"resource: notebooks", status, false},
		{"resource: notebooks/*", status, true},
		{"resource: Notebook/status", status, true},
		{"resource: notebooks.kubeflow.org/status", status, true},
		{"resource: notebooks.other.org/status", status, false},
		{"name: te*", status, true},
		{"name: te", status, false},
		{"where: request.object.status.readyReplicas == 1", status, true},
		{"where: request.object.spec.absent == 1", status, false},
		{"verb: create", user, false},
		{"where: request.actor == 'user'", user, true},
		{"resource: pods", watch, false},
		{"verb: watch, resource: pods", watch, true},
		{"verb: write", call, false},
		{"fake: db", status, false},
		{"fake: db, op: read", call, true},
		{"fake: db, method: post, path: /*", call, true},
		{"fake: db, method: GET", call, false},
	} {
		t.Run(tc.match, func(t *testing.T) {
			match := loadFault(t, "do: delay, match: {"+tc.match+"}").Match
			got, err := match.Fits(expr.Vars{State: history.NewState("", nil), Request: &tc.request})
			equal(t, "error", err, nil)
			equal(t, "Fits", got, tc.want)
		})
	}
}

func TestFitsPod(t *testing.T) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web-0", Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{{Name: "init", Image: "busybox"}},
			Containers:     []corev1.Container{{Name: "main", Image: "example.com/team/web:1"}},
		},
	}
	for _, tc := range []struct {
		match     string
		any, main bool
	}{
		{"pod: web-*", true, true},
		{"pod: web", false, false},
		{"pod: app=web", true, true},
		{"pod: {app: web}", true, true},
		{"pod: {matchLabels: {app: web}}", true, true},
		{"pod: {app: db}", false, false},
		{"container: init", true, false},
		{"image: '*web:1'", true, true},
		{"container: init, image: '*web:1'", false, false},
	} {
		t.Run(tc.match, func(t *testing.T) {
			match := loadFault(t, "do: crash, match: {"+tc.match+"}").Match
			equal(t, "fits any container", match.FitsPod(pod, nil), tc.any)
			equal(t, "fits main", match.FitsPod(pod, &pod.Spec.Containers[0]), tc.main)
		})
	}
}

func TestLimit(t *testing.T) {
	const request, watch = "match: {verb: get}, ", "match: {verb: watch, resource: pods}, "
	for keys, want := range map[string]scenario.Times{
		request + "do: reject":                    1,
		request + "do: reject, times: 3":          3,
		request + "do: reject, times: all":        scenario.All,
		request + "do: reject, for: 2s":           scenario.All,
		request + "do: reject, for: 2s, times: 2": 2,
		request + "do: reject, permanent: true":   scenario.All,
		request + "do: hold, for: 2s":             1,
		request + "do: crash-after, for: 2s":      1,
		watch + "do: hold":                        scenario.All,
		watch + "do: close":                       1,
		watch + "do: expire, for: 2s":             scenario.All,
	} {
		t.Run(keys, func(t *testing.T) { equal(t, "Limit", loadFault(t, keys).Limit(), want) })
	}
}
