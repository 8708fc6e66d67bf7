package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestNoCrash(t *testing.T) {
	process := func(state history.ProcessState) timeline {
		return timeline{{Process: &history.Process{Name: "main", State: state, Detail: "why"}}}
	}
	wantVerdicts(t, history.CutShort, []verdict{
		{"panic", "", process(history.Panicked), "no-crash: the controller main panicked: why"},
		{"exit", "", process(history.Exited), "no-crash: the controller main exited: why"},
		{"killed by a fault", "", process(history.Killed), ""},
		{"disabled", "disable: [no-crash]", process(history.Panicked), ""},
	})
}

func TestConditionsValid(t *testing.T) {
	// A fault answers these, so only the body can tell.
	write := func(request, status string) timeline {
		e := sent(request, history.Answer{Code: 500, Injected: true})
		e.Request.Object = fields("status: {" + status + "}")
		return timeline{e}
	}
	refused := func(field, message string) timeline {
		return timeline{sent("patch apps/status a", history.Answer{Code: 422, Invalid: []history.FieldError{{Field: field, Message: message}}})}
	}
	const update, updated, patched = "update apps/status a", "conditions-valid: update apps/status a: ", "conditions-valid: patch apps/status a: "
	wantVerdicts(t, history.Quiet, []verdict{
		{"null", "", write(update, "conditions: null"), updated + "status.conditions is null, but the schema requires a list"},
		{"missing", "", write(update, ""), updated + "status.conditions is missing, but the schema requires a list"},
		{"twice", "", write(update, "conditions: [{type: A}, {type: A}]"), updated + `status.conditions has the type "A" twice`},
		{"empty", "", write(update, "conditions: []"), ""},
		{"two types", "", write(update, "conditions: [{type: A}, {type: B}]"), ""},
		{"null where it is legal", "", write("update pods/status p", "conditions: null"), ""},
		{"null where status is dropped", "", write("update apps a", "conditions: null"), ""},
		{"patch that leaves them alone", "", write("patch apps/status a", "ready: 1"), ""},
		{"by the user", "", timeline{by(history.User, write(update, "")[0])}, ""},
		{"patch without them", "", refused("status.conditions", "Required value"), patched + "status.conditions: Required value"},
		{"patch with one twice", "", refused("status.conditions[1]", "Duplicate value"), patched + "status.conditions[1]: Duplicate value"},
		{"patch refused for another field", "", refused("status.phase", "Required value"), ""},
		{"disabled", "disable: [conditions-valid]", write(update, ""), ""},
	})
}

func permanent(action, pod string) history.Entry {
	return history.Entry{Fault: &history.Fault{Name: "f", State: history.Fired, Permanent: true, Action: action, Pod: pod}}
}

func TestSettles(t *testing.T) {
	const restless = "doubt: things were still happening at the deadline"
	flaps := timeline{app("beat: 1"), app("beat: 2")}.times(3)
	wantVerdicts(t, history.Restless, []verdict{
		{"flaps", "", flaps, "settles: the controller changed App/a 6 times and had not stopped; last: status.beat 1 -> 2\n" + restless},
		{
			"shuffles", "", timeline{app("conditions: [{type: A}, {type: B}]"), app("conditions: [{type: B}, {type: A}]")}.times(3),
			`settles: the controller changed App/a 6 times and had not stopped; last: status.conditions ["A","B"] -> ["B","A"]` + "\n" + restless,
		},
		{
			"recreates", "", timeline{pod(""), by(history.Kubernetes, gone(pod("")))}.times(4),
			"settles: the controller changed Pod/p 4 times and had not stopped; last: created and deleted\n" + restless,
		},
		{
			"beside a permanent delay", "", timeline{permanent("delay", ""), app("beat: 1"), app("beat: 2")}.times(2),
			"settles: the controller changed App/a 4 times and had not stopped; last: status.beat 1 -> 2\n" + restless,
		},
		{"heartbeat", "ignore: [status.beat]", flaps, restless},
		{"not the controller", "", timeline{by(history.Kubelet, app("beat: 1")), by(history.Kubelet, app("beat: 2"))}.times(3), restless},
		{"before the last action", "", flaps.then(action, app("beat: 3")), restless},
		{"a short burst", "", timeline{pause}.times(10).then(flaps...), restless},
		{"disabled", "disable: [settles]", flaps, ""},
	})
	wantVerdicts(t, history.Quiet, []verdict{{"stopped in time", "", flaps, ""}})
}

func TestNoStuckWrite(t *testing.T) {
	refused := func(request string, code int, reason string) timeline {
		return timeline{sent(request, history.Answer{Code: code, Reason: reason, Message: "no"})}
	}
	invalid := refused("update pods p", 422, "Invalid")
	exists := refused("create pods p", 409, "AlreadyExists")
	var backsOff timeline
	for _, gap := range []int{0, 0, 1, 3, 7} {
		backsOff = backsOff.then(timeline{pause}.times(gap)...).then(exists...)
	}
	wantVerdicts(t, history.Quiet, []verdict{
		{"stuck", "", invalid.times(3), "no-stuck-write: update pods p was refused 3 times in a row, last with 422: no"},
		{"in three namespaces", "", timeline{in("a", refused("update pods p", 422, "")[0]), in("b", refused("update pods p", 422, "")[0]), in("c", refused("update pods p", 422, "")[0])}, ""},
		{"hidden by a namesake", "", invalid.then(in("b", sent("update pods p", accepted))).times(3), "no-stuck-write: update pods p was refused 3 times in a row, last with 422: no"},
		{"a full quota", "", timeline{sent("create pods p", history.Answer{Code: 403, Cause: history.Quota})}.times(3), ""},
		{"twice", "", invalid.times(2), ""},
		{"accepted at last", "", invalid.times(3).then(sent("update pods p", accepted)), ""},
		{"given up", "", invalid.times(3).then(timeline{pause}.times(10)...), ""},
		{"before the last action", "", invalid.times(3).then(action), ""},
		{"injected", "", timeline{sent("update pods p", history.Answer{Code: 500, Injected: true})}.times(3), ""},
		{"deleting what is gone", "", refused("delete pods p", 404, "NotFound").times(3), ""},
		{"creating blindly", "", exists.times(5), ""},
		{"minding that it exists", "", backsOff, "no-stuck-write: create pods p was refused 5 times in a row, last with 409: no"},
		{"disabled", "disable: [no-stuck-write]", invalid.times(3), ""},
	})
}

func TestDeletionCompletes(t *testing.T) {
	const deleting, owned = "deletionTimestamp: '2020-01-01T00:00:00Z', finalizers: [example.com/f]", "ownerReferences: [{kind: App, name: a, uid: a}]"
	const held = "deletion-completes: Pod/p was deleted, but is still there, held by example.com/f"
	user := func() history.Entry {
		return stored("apiVersion: v1, kind: Pod, metadata: {name: u, uid: u}, spec: {volumes: [{persistentVolumeClaim: {claimName: c}}]}")
	}
	onNode := func(name, node, metadata string) history.Entry {
		return stored("apiVersion: v1, kind: Pod, spec: {nodeName: " + node + "}, metadata: {name: " + name + ", uid: " + name + ", " + metadata + "}")
	}
	namespace := func() history.Entry {
		return stored("apiVersion: v1, kind: Namespace, metadata: {name: other, uid: other, deletionTimestamp: '2020-01-01T00:00:00Z'}")
	}
	const unemptied = "apiVersion: v1, kind: Namespace, metadata: {name: other, uid: other, deletionTimestamp: '2020-01-01T00:00:00Z'}, " +
		"status: {conditions: [{type: NamespaceDeletionContentFailure, status: 'True', message: a webhook denied it}]}"
	wantVerdicts(t, history.Restless, []verdict{
		{"deleted just before a restless run ends", "disable: [settles]", append(timeline{app("beat: 1"), app("beat: 2")}.times(3), pod(deleting)), ""},
		{"deleted long before", "disable: [settles]", append(timeline{pod(deleting)}, timeline{app("beat: 1"), app("beat: 2")}.times(3)...), held},
	})
	claim := func() history.Entry {
		return stored("apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: c, uid: c, deletionTimestamp: '2020-01-01T00:00:00Z', finalizers: [kubernetes.io/pvc-protection]}")
	}
	wantVerdicts(t, history.Quiet, []verdict{
		{"held", "", timeline{pod(deleting)}, held},
		{"gone", "", timeline{pod(deleting), gone(pod(deleting))}, ""},
		{"a namespace that has been emptied", "", timeline{namespace()}, ""},
		{"one that has not", "", timeline{by(history.User, stored("apiVersion: v1, kind: Pod, metadata: {name: p, namespace: other}")), namespace()},
			"doubt: Kubernetes was still emptying Namespace/other at the deadline; an `advance` after the delete gives it time"},
		{"one that cannot be", "", timeline{by(history.User, stored("apiVersion: v1, kind: Pod, metadata: {name: p, namespace: other}")), stored(unemptied)},
			"deletion-completes: Namespace/other was deleted, but Kubernetes cannot empty it: a webhook denied it"},
		{"outlives its owner", "", timeline{app(""), pod(owned), gone(app(""))}, "deletion-completes: Pod/p outlives its owner App/a"},
		{"orphaned", "", timeline{app(""), pod(owned), pod(""), gone(app(""))}, ""},
		{"has another owner", "", timeline{app(""), pod("ownerReferences: [{uid: a}, {uid: b}]"), gone(app(""))}, ""},
		{"under a permanent fault", "", timeline{pod(deleting), fault(history.Fired, true)}, ""},
		{"under one that struck only before", "", timeline{fault(history.Fired, true), pod(deleting)}, held},
		{"under a permanent delay", "", timeline{pod(deleting), permanent("delay", "")}, held},
		{"a pod that is made to stay", "", timeline{permanent("stuck-terminating", "p"), pod(deleting)}, ""},
		{"beside the user's pod that is", "", timeline{by(history.User, user()), permanent("stuck-terminating", "u"), pod(deleting)}, held},
		{"on a lost node", "", timeline{onNode("u", "a", ""), permanent("node-loss", "u"), onNode("p", "a", deleting)}, ""},
		{"on another node", "", timeline{by(history.User, onNode("u", "a", "")), permanent("node-loss", "u"), onNode("p", "b", deleting)}, held},
		{"a claim that the user's pod holds", "", timeline{by(history.User, user()), by(history.User, claim())}, ""},
		{"a claim that the controller's pod holds", "", timeline{user(), claim()}, "deletion-completes: the controller deleted PersistentVolumeClaim/c, which stays only until its pod goes"},
		{"after a healed one", "", timeline{fault(history.Fired, true), pod(deleting), fault(history.Ended, true)}, held},
		{"disabled", "disable: [deletion-completes]", timeline{pod(deleting)}, ""},
	})
}
