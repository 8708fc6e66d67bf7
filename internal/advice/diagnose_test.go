package advice

import (
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestDiagnoseSaysWhyAnObjectIsNotHealthy(t *testing.T) {
	made := timeline{action, byUser(app("")), pause}
	written := made.then(sent("update apps/status a", accepted))
	warned := func(uid, reason, message string) history.Entry {
		return stored("apiVersion: v1, kind: Event, metadata: {name: e, uid: e}, type: Warning, involvedObject: {uid: " + uid + "}, reason: " + reason + ", message: '" + message + "'")
	}
	pending := func(name, status string) history.Entry {
		return stored("apiVersion: v1, kind: Pod, metadata: {name: " + name + ", uid: " + name + "}, status: {phase: Pending, " + status + "}")
	}
	const noSecret = `containerStatuses: [{state: {waiting: {reason: CreateContainerConfigError, message: 'secret "key" not found'}}}]`
	notReady := app("conditions: [{type: Ready, status: 'False', message: no licence}]")
	for name, test := range map[string]struct {
		steps    []scenario.Step
		timeline timeline
		want     string
	}{
		"ready":                  {timeline: written.then(app("conditions: [{type: Synced, status: 'False'}, {type: Ready, status: 'True'}]"))},
		"no word of health":      {timeline: written.then(app("conditions: [{type: NotReady, status: 'False'}, {type: Paused, status: 'False'}]"))},
		"not ready":              {timeline: written.then(notReady), want: "App/a did not become healthy: Ready is False: no licence"},
		"deleted since":          {timeline: written.then(notReady, action, gone(app(""))), want: "App/a did not become healthy: Ready is False: no licence"},
		"ready at a later pause": {timeline: written.then(notReady, action, pause, app("phase: Running"))},
		"ready before":           {timeline: written.then(app("phase: Running"), action, pause, notReady)},
		"under a fault":          {timeline: written.then(history.Entry{Fault: &history.Fault{State: history.Armed}}, notReady)},
		"as the user wants":      {steps: []scenario.Step{{Assert: &scenario.Assert{}}}, timeline: written.then(notReady)},
		"degraded":               {timeline: written.then(app("conditions: [{type: Degraded, status: 'True', reason: Disk}]")), want: "App/a did not become healthy: Degraded is True: Disk"},
		"a phase and a warning":  {timeline: written.then(app("state: CreateFailed"), warned("a", "Create", "no disk")), want: "App/a did not become healthy: status.state is CreateFailed; Create: no disk"},
		"a warning overcome":     {timeline: written.then(warned("a", "Create", "no disk"), app("phase: Running"))},
		"an exception in kopf": {timeline: written.then(stored("apiVersion: v1, kind: Event, metadata: {name: e}, type: Error, involvedObject: {uid: a}, reason: Logging, message: Handler failed")),
			want: "App/a did not become healthy: Logging: Handler failed"},
		"ignored":    {timeline: made, want: "App/a did not become healthy: the controller did nothing about it"},
		"a slow pod": {timeline: written.then(pending("p", ""))},
		"pods that lack a Secret": {timeline: written.then(pending("p", noSecret), pending("q", noSecret)),
			want: `Pod/p did not become healthy: CreateContainerConfigError: secret "key" not found; begin with the step ` +
				"`" + `apply: {apiVersion: v1, kind: Secret, metadata: {name: "key"}, stringData: {KEY: VALUE}}` + "`"},
		"a workload with no pods": {timeline: written.then(stored("apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: r, uid: r}"), warned("r", "FailedCreate", "over quota")),
			want: "ReplicaSet/r did not become healthy: FailedCreate: over quota"},
	} {
		t.Run(name, func(t *testing.T) {
			s := &scenario.Scenario{Config: &scenario.Config{}, Steps: test.steps}
			if got := strings.Join(Diagnose(test.timeline.history(), s, nil, true), "\n"); got != test.want {
				t.Errorf("\n got %s\nwant %s", got, test.want)
			}
		})
	}
}

// kopf outlives an exception in a handler, and tries again a minute later.
func TestMissingVariableInATraceback(t *testing.T) {
	logs := []history.LogLine{{Text: "[ERROR   ] Activity 'configure' failed with an exception. Will retry."}, {Text: "KeyError: 'WEB_IMAGE'"}}
	if got := strings.Join(Diagnose(&history.History{}, &scenario.Scenario{Config: &scenario.Config{}}, logs, false), ""); !strings.Contains(got, "`env: {WEB_IMAGE: VALUE}`") {
		t.Errorf("got %q", got)
	}
}

func TestMissingVariables(t *testing.T) {
	for lastWords, want := range map[string]string{
		`{"level":"error","error":"WATCH_NAMESPACE must be set"}`: "`env: {WATCH_NAMESPACE: \"${NAMESPACE}\"}`",
		"required key API_TOKEN missing value":                    "`env: {API_TOKEN: VALUE}`",
		"Traceback\nKeyError: 'REGION'":                           "`env: {REGION: VALUE}`",
		`environment variable "IMAGE" is not set`:                 "`env: {IMAGE: VALUE}`",
		"ERROR TOKEN env var is empty":                            "`env: {TOKEN: VALUE}`",
		"IS_GIVEN must be a number":                               "",
		"LOG_LEVEL is debug\nERROR the file is missing":           "",
		"KUBERNETES_SERVICE_HOST must be defined":                 "",
	} {
		h := &history.History{Entries: []history.Entry{{Process: &history.Process{State: history.Exited, Detail: lastWords}}}}
		logs := []history.LogLine{{Text: "INFO OPTIONAL_THING is not set"}}
		got := MissingVariables(h, logs, func(name string) bool { return name == "IS_GIVEN" })
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%q: got %q, want %q", lastWords, got, want)
		}
	}
}

func TestNeverHealthyNeedsEvidence(t *testing.T) {
	made := timeline{action, byUser(app("")), pause}
	watch := sent("watch apps a", accepted)
	watch.Request.Group = "example.com"
	written := made.then(sent("update apps/status a", accepted))
	warning := stored("apiVersion: v1, kind: Event, metadata: {name: e}, type: Warning, involvedObject: {uid: a}, reason: Retry")
	for name, test := range map[string]struct {
		timeline      timeline
		failing, want bool
	}{
		"a status":             {timeline: written.then(app("ready: false")), want: true},
		"only a warning":       {timeline: written.then(warning)},
		"never read":           {timeline: made, want: true},
		"only read":            {timeline: made.then(watch)},
		"read, with errors":    {timeline: made.then(watch), failing: true, want: true},
		"read, and left unfit": {timeline: made.then(watch, app("ready: false")), want: true},
	} {
		if got := NeverHealthy(test.timeline.history(), test.failing); (len(got) > 0) != test.want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
