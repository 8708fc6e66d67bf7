package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestNoForbidden(t *testing.T) {
	const rbac = `secrets is forbidden: User "u" cannot create resource "secrets" in API group ""`
	refused := func(answer history.Answer) timeline {
		if answer.Code = 403; !answer.Injected {
			answer.Cause = history.CauseOf(answer.Code, answer.Message)
		}
		return timeline{sent("create secrets s", answer)}
	}
	wantVerdicts(t, history.CutShort, []verdict{
		{"by RBAC", "", refused(history.Answer{Message: rbac}), "no-forbidden: create secrets s was refused with 403: " + rbac},
		{"by a quota", "", refused(history.Answer{Message: `secrets "s" is forbidden: exceeded quota: q, requested: secrets=1`}), ""},
		{"by a webhook that quotes RBAC", "", refused(history.Answer{Message: `admission webhook "w" denied the request: ` + rbac}), ""},
		{"a refused expansion", "", refused(history.Answer{Message: `persistentvolumeclaims "c" is forbidden: only dynamically provisioned pvc can be resized`}), ""},
		{"by a fault", "", refused(history.Answer{Injected: true}), ""},
		{"in a namespace that is going", "", refused(history.Answer{Message: "not in a because it is being terminated"}), ""},
		{"to the user", "", timeline{by(history.User, refused(history.Answer{})[0])}, ""},
		{"disabled", "disable: [no-forbidden]", refused(history.Answer{}), ""},
	})
}

func TestNoRace(t *testing.T) {
	raced := timeline{{Process: &history.Process{Name: "main", Replica: 2, State: history.Raced, Detail: "a write"}}}
	wantVerdicts(t, history.CutShort, []verdict{
		{"a report", "", raced, "no-race: the controller main-2 has a data race: a write; its log has the stacks"},
		{"disabled", "disable: [no-race]", raced, ""},
	})
}

func TestSingleLeader(t *testing.T) {
	started := history.Entry{Process: &history.Process{Name: "main", Replica: 1, State: history.Started}}
	first := func(request string) history.Entry {
		e := sent(request, history.Answer{Code: 200, Changed: true})
		e.Request.Controller, e.Request.Replica, e.Request.Object = "main", 1, fields("spec: {holderIdentity: one}")
		return e
	}
	heldBy := func(holder string) history.Entry {
		return stored("apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: lock}, spec: {holderIdentity: '" + holder + "'}")
	}
	leads, write := timeline{started, first("update leases lock"), heldBy("one")}, first("update apps a")
	wantVerdicts(t, history.CutShort, []verdict{
		{"a former leader writes", "", leads.then(heldBy("two"), write), "single-leader: main-1 sent update apps a after another replica had taken the lease /lock"},
		{"the leader writes", "", leads.then(write, heldBy("two")), ""},
		{"a former leader reads", "", leads.then(heldBy("two"), first("get apps a")), ""},
		{"a former leader leaves an Event", "", leads.then(heldBy("two"), first("create events e")), ""},
		{"nobody leads", "", leads.then(heldBy(""), write), ""},
		{"a new process that never led", "", leads.then(heldBy("two"), started, write), ""},
	})
}

func TestElectionThroughAConfigMap(t *testing.T) {
	lock := func(holder, renewed string) string {
		record := `{"holderIdentity": "` + holder + `", "renewTime": "` + renewed + `"}`
		return "apiVersion: v1, kind: ConfigMap, metadata: {name: lock, uid: lock, annotations: {" + history.LeaderAnnotation + ": '" + record + "'}}"
	}
	first := func(request, body string) history.Entry {
		e := sent(request, history.Answer{Code: 200, Changed: true})
		e.Request.Controller, e.Request.Replica = "main", 1
		e.Request.Group, e.Request.Object = "", fields(body)
		return e
	}
	started := history.Entry{Process: &history.Process{Name: "main", Replica: 1, State: history.Started}}
	leads := timeline{started, first("update configmaps lock", lock("one", "a")), stored(lock("one", "a"))}
	wantVerdicts(t, history.CutShort, []verdict{
		{"the leader writes", "", leads.then(first("update pods p", "")), ""},
		{
			"a former leader writes", "", leads.then(stored(lock("two", "b")), first("update pods p", "")),
			"single-leader: main-1 sent update pods p after another replica had taken the lease /lock",
		},
	})
	wantVerdicts(t, history.Restless, []verdict{
		{"renewals are no loop", "", timeline{stored(lock("one", "a")), stored(lock("one", "b"))}.times(3), "doubt: things were still happening at the deadline"},
	})
}

func TestWatchedElsewhere(t *testing.T) {
	watching := func(namespace string) timeline {
		return timeline{in(namespace, sent("watch apps -", accepted)), in("run", by(history.User, sent("create apps a", accepted)))}
	}
	wantVerdicts(t, history.Quiet, []verdict{
		{"its own namespace", "invariants: [{name: unmet, eventually: 'false'}]", watching("system").then(sent("watch nodes -", accepted)),
			"doubt: the controller watches apps only in the namespace system, so it saw nothing of the scenario; put the objects there, or give it ${NAMESPACE}"},
		{"the run's", "", watching("run"), ""},
		{"all", "", watching(""), ""},
	})
}

func TestNothingIsOwedAfterAbandonedSteps(t *testing.T) {
	gaveUp := func(abandons bool) timeline {
		return timeline{{Step: &history.Step{Where: "s:1", Unmet: "not quiet", Abandons: abandons}}}
	}
	const unmet = "invariants: [{name: unmet, eventually: 'false'}]"
	wantVerdicts(t, history.Quiet, []verdict{
		{"steps were left", unmet, gaveUp(true), "doubt: not quiet (s:1)"},
		{"none were", unmet, gaveUp(false), "unmet: false does not hold\ndoubt: not quiet (s:1)"},
	})
}
