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
		{"field removed", small, timeline{app("size: 1"), app("")}, "i: App/a status.size is missing, want less than 2"},
		{"field removed, no each", invariant(`always: "get('App', 'a').status.size < 2"`), timeline{app("size: 1"), app("")}, `i: get("App", "a").status.size is missing, want less than 2`},
		{"object removed, no each", invariant(`always: "get('App', 'a').status.size < 2"`), timeline{app("size: 1"), gone(app("size: 1"))}, `i: get("App", "a").status.size is missing, want less than 2`},
		{"object removed, not needed", invariant(`when: "get('App', 'a') != null", always: "get('App', 'a').status.size < 2"`), timeline{app("size: 1"), gone(app("size: 1"))}, ""},
		{"subject removed", small, timeline{app("size: 1"), gone(app("size: 1"))}, ""},
		{"field removed, not needed", invariant("each: App, always: '!has(self.status.size) || self.status.size < 2'"), timeline{app("size: 1"), app("")}, ""},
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

func TestAlwaysFollowsWhatItReads(t *testing.T) {
	const podIsBlue = `always: "get('Pod', 'p').metadata.labels.color == 'blue'"`
	const missing = `i: App/a get("Pod", "p").metadata.labels.color is missing, want "blue"`
	blue := func() history.Entry { return pod("labels: {color: blue}") }
	counted := invariant(`each: App, always: "self.status.pods == list('Pod').size()"`)
	whenReady := invariant("each: App, when: self.status.ready, " + podIsBlue)
	cloud := func(state string) history.Entry {
		return history.Entry{Fake: &history.Fake{Name: "cloud", State: fields(state)}}
	}
	const fake = "fakes: [{name: cloud, broker: {}}]\n"
	wantVerdicts(t, history.Quiet, []verdict{
		{
			"another kind breaks it for a moment", invariant(`each: App, always: "list('Pod').size() == 0"`),
			timeline{app(""), pod(""), gone(pod(""))}, `i: App/a list("Pod").size() is 1, want 0`,
		},
		{"another kind comes late", invariant("each: App, " + podIsBlue), timeline{app(""), blue()}, ""},
		{"another kind is deleted", invariant("each: App, " + podIsBlue), timeline{blue(), app(""), gone(blue())}, missing},
		{"another kind outlives the subject", invariant("each: App, " + podIsBlue), timeline{blue(), app(""), gone(app("")), gone(blue())}, ""},
		{"a status trails", counted, timeline{app("pods: 0"), pod(""), app("pods: 1")}, ""},
		{"a status is written wrong", counted, timeline{pod(""), app("pods: 0")}, `i: App/a status.pods is 0, want 1 (list("Pod").size())`},
		{
			"a condition trails", invariant(`each: App, when: "condition(self, 'Ready') != null", ` + podIsBlue),
			timeline{blue(), app("conditions: [{type: Ready}]"), gone(blue()), app("conditions: []")}, "",
		},
		{"a status outlasts a deletion", whenReady, timeline{blue(), app("ready: true"), gone(blue()), app("ready: true, beat: 1")}, missing},
		{"a deletion is mended before the next status", whenReady, timeline{blue(), app("ready: true"), gone(blue()), blue(), app("ready: true, beat: 1")}, ""},
		{
			"a fake loses it", fake + invariant("always: fakes.cloud.instances.a.state == 'ready'"),
			timeline{cloud("instances: {}"), cloud("instances: {a: {state: ready}}"), cloud("instances: {}")}, `i: fakes.cloud.instances.a.state is missing, want "ready"`,
		},
		{
			"a fake gains what is not ready", fake + invariant(`always: "fakes.cloud.instances.all(d, fakes.cloud.instances[d].state == 'ready')"`),
			timeline{cloud("instances: {}"), cloud("instances: {a: {planId: p}}"), cloud("instances: {a: {planId: p, state: ready}}")}, "",
		},
	})
}

func TestEventually(t *testing.T) {
	ready := invariant(`each: App, when: "!has(self.status.stopped)", eventually: self.status.ready == 1`)
	wantVerdicts(t, history.Quiet, []verdict{
		{"comes", ready, timeline{app(""), app("ready: 1")}, ""},
		{"never comes", ready, timeline{app("")}, "i: App/a status.ready is missing, want 1"},
		{"does not stay", ready, timeline{app("ready: 1"), app("ready: 0")}, "i: App/a status.ready is 0, want 1"},
		{"not wanted", ready, timeline{app("stopped: true")}, ""},
		{
			"when negates something missing", invariant(`each: App, when: "!has(self.metadata.annotations.paused)", eventually: self.status.ready`),
			timeline{app("")}, "i: App/a status.ready is missing, want true",
		},
		{"all deleted", ready, timeline{app(""), gone(app(""))}, "doubt: i checked nothing, as no App was left at the end; put an `assert` before the delete in its place"},
		{"no each", invariant(`eventually: "get('App', 'a') != null"`), nil, `i: get("App", "a") is missing, want it to exist`},
	})
	flaps := timeline{app("ready: 1"), app("ready: 0")}.times(3).then(app("ready: 1"))
	const unsteady = "i: App/a does not stay true: it turned false 3 times, last when status.ready is 0, want 1"
	wantVerdicts(t, history.Restless, []verdict{
		{"flaps", "disable: [settles]\n" + ready, flaps, unsteady},
		{"flapped, then held", "disable: [settles]\n" + ready, flaps.then(app("ready: 1, beat: 1"), app("ready: 1, beat: 2")), ""},
		{"flapped under a fault", "disable: [settles]\n" + ready, flaps.then(action), ""},
	})
	wantVerdicts(t, history.Quiet, []verdict{{"flaps unseen by quiet", "ignore: [status.ready]\n" + ready, flaps, unsteady}})
	wantVerdicts(t, history.CutShort, []verdict{{"no fair chance", ready, timeline{app("")}, ""}})
}

func TestNotes(t *testing.T) {
	ready, small := invariant("each: App, eventually: self.status.ready"), invariant("each: App, always: self.status.size < 2")
	for name, tc := range map[string]verdict{
		"one left":      {scenario: ready, timeline: timeline{app("ready: true")}},
		"passed over":   {scenario: small, timeline: timeline{action, app(""), app("size: 1")}, want: "i passed over 1 of 2 revisions, which lacked what it reads: App/a status.size is missing, want less than 2"},
		"in the set-up": {scenario: small, timeline: timeline{app(""), action, app("size: 1")}},
		"all checked":   {scenario: small, timeline: timeline{app("size: 1")}},
	} {
		s := load(t, tc.scenario)
		if judgement, _ := Judge(tc.timeline.history(s, history.Quiet), s); strings.Join(judgement.Notes, "\n") != tc.want {
			t.Errorf("%s: got %q, want %q", name, judgement.Notes, tc.want)
		}
	}
}

func TestMatchesGoByEffect(t *testing.T) {
	did := func(text string, change func(*history.Request)) timeline {
		e := sent(text, accepted)
		change(e.Request)
		return timeline{e}
	}
	creates, deletesP := invariant("never: {verb: create, resource: pods}"), invariant("never: {verb: delete, resource: pods, name: p}")
	collection := func(names ...string) timeline {
		return did("delete pods -", func(r *history.Request) { r.Name, r.Deletes = "", names })
	}
	dryRun := did("create pods p", func(r *history.Request) { r.DryRun = true })
	wantVerdicts(t, history.Quiet, []verdict{
		{"an apply that creates", creates, did("patch pods p", func(r *history.Request) { r.Creates = true }), "i: the controller sent create pods p"},
		{"an apply that updates", creates, timeline{sent("patch pods p", accepted)}, ""},
		{"a collection with it", deletesP, collection("o", "p"), "i: the controller sent delete pods p"},
		{"a collection without it", deletesP, collection("o"), ""},
		{"an eviction", deletesP, timeline{sent("create pods/eviction p", accepted)}, "i: the controller sent delete pods p"},
		{"a dry run", creates, dryRun, ""},
		{"a dry run that is asked for", invariant("never: {verb: write, where: request.dryRun}"), dryRun, "i: the controller sent create pods p, and request.dryRun is true"},
		{"a name yet to be made", invariant("never: {verb: create, name: 'web-*'}"), did("create pods -", func(r *history.Request) { r.Name, r.GenerateName = "", "web-" }), "i: the controller sent create pods web-"},
		{
			"each of a collection is a trigger", invariant("after: {verb: delete}, followedBy: {verb: create, where: request.name == trigger.name}"),
			collection("o", "p").then(sent("create pods o", accepted)), "i: delete pods p at 1.00s was never followed by create where request.name == trigger.name",
		},
	})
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
	const unmet = " was never followed by delete where request.name == trigger.name"
	wantVerdicts(t, history.Quiet, []verdict{
		{"followed", cleans, timeline{create, create, remove}, ""},
		{"preceded", cleans, timeline{remove, create}, "i: create pods p at 2.00s" + unmet},
		{"followed by another", cleans, timeline{create, sent("delete pods q", accepted)}, "i: create pods p at 1.00s" + unmet},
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
		{
			"a conflict that was none", "steps: [{inject: {name: f, do: conflict, match: {verb: update}}}]",
			timeline{fault(history.Fired, false), struck(sent("update apps a", accepted)), by(history.Injected, sent("patch apps a", history.Answer{Code: 422, Message: "frozen"}))},
			`doubt: the fault "f" caused no conflict: the rival's write was refused: frozen`,
		},
		{"a conflict", "steps: [{inject: {name: f, do: conflict, match: {verb: update}}}]", timeline{fault(history.Fired, false), struck(sent("update apps a", history.Answer{Code: 409}))}, ""},
		{"misspelt fault", inject("match: {resource: poddds}"), unfired, `doubt: the fault "f" never fired: the cluster has no resource "poddds"; did you mean "pods"?`},
		{"kind never seen", invariant("each: apps, eventually: 'true'"), timeline{pod("")}, "doubt: i checked nothing: no App appears in the history"},
		{"misspelt kind", invariant("each: Apppp, always: 'false'"), timeline{app("")}, `doubt: i: the cluster has no kind "Apppp"; did you mean "App"?`},
		{"misspelt never", invariant("never: {resource: poddds}"), nil, `doubt: i: the cluster has no resource "poddds"; did you mean "pods"?`},
	})
}

func TestUnmetIsOnlyWhatMayYetCome(t *testing.T) {
	s := load(t, "invariants: [{name: safe, always: 'false'}, {name: live, eventually: 'false'}]")
	unmet, err := new(Evidence).Unmet(timeline{app("")}.history(s, history.Quiet), s)
	if err != nil || len(unmet) != 1 || unmet[0].Invariant != "live" {
		t.Errorf("got %v, %v; want only live", unmet, err)
	}
}
