package oracle

import (
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func invariant(keys string) string { return "invariants: [{name: i, " + keys + "}]" }

func TestAlways(t *testing.T) {
	small := invariant("each: App, always: self.status.size < 2")
	grows := invariant("each: App, always: self.status.size >= oldSelf.status.size")
	noPod := invariant(`always: "list('Pod').size() == 0"`)
	wantVerdicts(t, history.Quiet, []verdict{
		{"broken for a moment", small, timeline{app("size: 1"), app("size: 2"), app("size: 1")}, "i: App/a status.size is 2, want less than 2"},
		{"field comes late", small, timeline{app(""), app("size: 1"), pod("")}, ""},
		{"field never comes", small, timeline{app("")}, "doubt: i checked nothing, as what it reads never existed: App/a status.size is missing, want less than 2"},
		{"when is false", invariant("each: App, when: self.status.checked, always: 'false'"), timeline{app(""), app("checked: false")}, ""},
		{"when is true", invariant("each: App, when: self.status.checked, always: 'false'"), timeline{app("checked: true")}, "i: App/a false does not hold"},
		{"shrinks", grows, timeline{app("size: 2"), app("size: 1")}, "i: App/a status.size is 1, want at least 2 (oldSelf.status.size)"},
		{"made again smaller", grows, timeline{app("size: 2"), gone(app("size: 2")), app("size: 1")}, ""},
		{"no transition yet", invariant(`each: App, when: "!(self.status == oldSelf.status)", always: 'false'`), timeline{app("")}, ""},
		{"no each, broken", noPod, timeline{pod(""), gone(pod(""))}, `i: list("Pod").size() is 1, want 0`},
		{"no each, kept", noPod, timeline{app("")}, ""},
		{"mistaken", small, timeline{app("size: big")}, `s.yaml:3: "self.status.size < 2": no such overload`},
	})
}

func TestEventually(t *testing.T) {
	ready := invariant(`each: App, when: "!has(self.status.stopped)", eventually: self.status.ready == 1`)
	wantVerdicts(t, history.Quiet, []verdict{
		{"comes", ready, timeline{app(""), app("ready: 1")}, ""},
		{"never comes", ready, timeline{app("")}, "i: App/a status.ready is missing, want 1"},
		{"does not stay", ready, timeline{app("ready: 1"), app("ready: 0")}, "i: App/a status.ready is 0, want 1"},
		{"not owed", ready, timeline{app("stopped: true")}, ""},
		{
			"when negates something missing", invariant(`each: App, when: "!has(self.metadata.annotations.paused)", eventually: self.status.ready`),
			timeline{app("")}, "i: App/a status.ready is missing, want true",
		},
		{"deleted", ready, timeline{app(""), gone(app(""))}, ""},
		{"no each", invariant(`eventually: "get('App', 'a') != null"`), nil, `i: get("App", "a") is missing, want it to exist`},
	})
	wantVerdicts(t, history.CutShort, []verdict{{"no fair chance", ready, timeline{app("")}, ""}})
}

func TestVacuous(t *testing.T) {
	s := load(t, invariant("each: App, eventually: self.status.ready"))
	deleted := timeline{app(""), gone(app(""))}.history(s, history.Quiet)
	if got := Vacuous(deleted, s); len(got) != 1 || !strings.HasPrefix(got[0], "i checked nothing, as no App was left") {
		t.Errorf("with every App deleted, got %q", got)
	}
	if got := Vacuous(timeline{app("")}.history(s, history.Quiet), s); got != nil {
		t.Errorf("with an App left, got %q", got)
	}
	s.Invariants[0].Pos.File = "included.yaml"
	if got := Vacuous(deleted, s); got != nil {
		t.Errorf("for an included invariant, got %q", got)
	}
}

func TestNever(t *testing.T) {
	create := sent("create pods p", accepted)
	plain := invariant("never: {verb: create, resource: pods}")
	while := invariant("each: App, when: self.status.stopped, never: {verb: create}")
	after := invariant("after: {verb: delete}, never: {verb: create, where: request.name == trigger.name}")
	wantVerdicts(t, history.Quiet, []verdict{
		{"sent", plain, timeline{create}, "i: the controller sent create pods p"},
		{"by the user", plain, timeline{by(history.User, sent("create pods p", accepted))}, ""},
		{"while", while, timeline{app("stopped: true"), create}, "i: the controller sent create pods p while App/a status.stopped is true"},
		{"just before", while, timeline{app(""), create, app("stopped: true")}, ""},
		{
			"after", after, timeline{sent("delete pods p", accepted), sent("delete pods q", accepted), create},
			`i: the controller sent create pods p after delete pods p, and request.name is "p" and trigger.name is "p"`,
		},
		{"before the trigger", after, timeline{create, sent("delete pods p", accepted)}, ""},
		{"after another trigger", after, timeline{sent("delete pods q", accepted), create}, ""},
		{"before the trigger's answer", after, timeline{sent("delete pods p", history.Answer{Code: 200, At: time.Minute}), create}, ""},
	})
}

func TestFollowedBy(t *testing.T) {
	create, remove := sent("create pods p", accepted), sent("delete pods p", accepted)
	cleans := invariant("after: {verb: create}, followedBy: {verb: delete, where: request.name == trigger.name}")
	const owed = " was never followed by delete where request.name == trigger.name"
	wantVerdicts(t, history.Quiet, []verdict{
		{"followed", cleans, timeline{create, create, remove}, ""},
		{"preceded", cleans, timeline{remove, create}, "i: create pods p at 2.00s" + owed},
		{"followed by another", cleans, timeline{create, sent("delete pods q", accepted)}, "i: create pods p at 1.00s" + owed},
		{"not by itself", invariant("after: {verb: write}, followedBy: {verb: write}"), timeline{create}, "i: create pods p at 1.00s was never followed by write"},
		{
			"misspelt resource", invariant("after: {verb: create}, followedBy: {resource: poddds}"), timeline{create},
			`doubt: i: the cluster has no resource "poddds"; did you mean "pods"?`,
		},
	})
}

func TestStepsAndDoubts(t *testing.T) {
	inject := func(keys string) string { return "steps: [{inject: {name: f, do: reject, " + keys + "}}]" }
	unfired := timeline{fault(history.Armed, false), fault(history.Ended, false)}
	wantVerdicts(t, history.Quiet, []verdict{
		{"assertion", "", timeline{{Step: &history.Step{Where: "s.yaml:5", Broken: "no"}}}, "assert: no (s.yaml:5)"},
		{"unmet step", "", timeline{{Step: &history.Step{Where: "s.yaml:5", Unmet: "waited"}}}, "doubt: waited (s.yaml:5)"},
		{"fired", inject("match: {verb: get}"), timeline{unfired[0], fault(history.Fired, false), unfired[1]}, ""},
		{"unfired", inject("match: {verb: get}, skip: 2"), unfired, `doubt: the fault "f" never fired: nothing fitted get beyond the 2 to skip`},
		{"misspelt fault", inject("match: {resource: poddds}"), unfired, `doubt: the fault "f" never fired: the cluster has no resource "poddds"; did you mean "pods"?`},
		{"kind never seen", invariant("each: apps, eventually: 'true'"), timeline{pod("")}, "doubt: i checked nothing: no App appears in the history"},
		{"misspelt kind", invariant("each: Apppp, always: 'false'"), timeline{app("")}, `doubt: i: the cluster has no kind "Apppp"; did you mean "App"?`},
		{"misspelt never", invariant("never: {resource: poddds}"), nil, `doubt: i: the cluster has no resource "poddds"; did you mean "pods"?`},
	})
}

func TestOwedIsOnlyLiveness(t *testing.T) {
	s := load(t, "invariants: [{name: safe, always: 'false'}, {name: live, eventually: 'false'}]")
	owed, err := Owed(timeline{app("")}.history(s, history.Quiet), s)
	if err != nil || len(owed) != 1 || owed[0].Invariant != "live" {
		t.Errorf("got %v, %v; want only live", owed, err)
	}
}
