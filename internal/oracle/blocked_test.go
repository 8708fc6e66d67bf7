package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestAFailureAfterAnObstacleIsInconclusive(t *testing.T) {
	const (
		ready     = "invariants: [{name: ready, each: App, eventually: self.status.ready}]"
		safe      = "invariants: [{name: ready, each: App, always: self.status.ready}]"
		notReady  = "ready: App/a status.ready is false, want true"
		refused   = "doubt: the controller's create of pods/attach was refused, as no fake can answer it and the API server reaches only loopback; what depends on it was not tested"
		notPulled = "doubt: the node could not pull web; if that is the right image, the cluster is at fault and not the controller"
		backOff   = "waiting: {reason: ImagePullBackOff}"
	)
	attach := sent("create pods/attach p", history.Answer{Code: 500, Blocked: true})
	container := func(image, state string) history.Entry {
		return by(history.Kubelet, stored("apiVersion: v1, kind: Pod, metadata: {name: p, uid: p}, "+
			"spec: {containers: [{name: c, image: "+image+"}]}, status: {containerStatuses: [{name: c, state: {"+state+"}}]}"))
	}
	injected := history.Entry{Fault: &history.Fault{Name: "f", State: history.Fired, Pod: "p"}}
	panicked := history.Entry{Process: &history.Process{Name: "main", State: history.Panicked, Detail: "nil"}}
	failing := app("ready: false")
	wantVerdicts(t, history.Quiet, []verdict{
		{"blocked twice", ready, timeline{failing, attach, attach}, refused},
		{"blocked, to no harm", ready, timeline{attach, app("ready: true")}, ""},
		{"only the user was blocked", ready, timeline{failing, by(history.User, sent("create pods/attach p", *attach.Request.Answer))}, notReady},
		{"broken afterwards", safe, timeline{attach, failing}, refused},
		{"broken before", safe, timeline{failing, attach}, notReady},
		{"a crash", "", timeline{attach, panicked}, "no-crash: the controller main panicked: nil"},
		{"an image that never came", ready, timeline{failing, container("web", backOff)}, notPulled},
		{"one that came late", ready, timeline{failing, container("web", backOff), container("web", "running: {}")}, notReady},
		{"one that cannot exist", ready, timeline{failing, container("registry.invalid/web", backOff)}, notReady},
		{"one that a fault withheld", ready, timeline{failing, injected, container("web", backOff)}, notReady},
	})
}

func TestABlockedCallIsNotedInARunThatPasses(t *testing.T) {
	s := load(t, "")
	attach := sent("create pods/attach p", history.Answer{Code: 500, Blocked: true})
	judgement, err := Judge(timeline{attach, attach}.history(s, history.Quiet), s)
	if err != nil || len(judgement.Notes) != 1 {
		t.Errorf("got %q and %v, want one note", judgement.Notes, err)
	}
}

func TestOthersObjectsExcuseAnExitButNoPanic(t *testing.T) {
	s := load(t, "")
	for state, want := range map[history.ProcessState]Verdict{history.Exited: Inconclusive, history.Panicked: Violated, history.Raced: Violated} {
		h := timeline{action, {Process: &history.Process{Name: "main", State: state}}}.history(s, history.Quiet)
		j, err := Judge(h, s)
		if j.AllowFor([]string{"a write was blocked"}, h); err != nil || j.Verdict() != want {
			t.Errorf("%s: got %+v and the error %v, want %s", state, j, err, want)
		}
	}
}
