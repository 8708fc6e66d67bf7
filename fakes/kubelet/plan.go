package kubelet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/internal/podinfo"
)

type action int

const (
	idle      action = iota
	bind             // assign the pod to the node
	refuse           // report it unschedulable
	admit            // write its first container statuses
	advance          // move containers on
	refresh          // follow a change of generation or readiness gate
	signal           // send TERM
	stop             // end every container
	remove           // delete with no grace
	failMount        // report a volume that cannot be mounted
	lose             // report it unready, as its node is lost
	evict            // ask the Eviction API
	expire           // fail it, as its activeDeadlineSeconds are over
)

// A plan is what a pod does next.
type plan struct {
	action action
	moves  []move // of advance, one for each container
	// comingUp is set if that brings a new pod nearer to being ready.
	comingUp bool

	// Of idle: when to plan again, if ever, and whether the wait counts as work.
	wakeAt time.Time
	busy   bool
}

// paced is false where a real node acts before any controller could react.
func (p plan) paced() bool {
	return !slices.Contains([]action{idle, bind, admit, signal, failMount, lose}, p.action)
}

func (p plan) writesStatus() bool {
	return !slices.Contains([]action{idle, bind, signal, remove, failMount, evict}, p.action)
}

// plan decides the next stage without taking it, and may be called any number
// of times. A momentary failure that it learns of is kept until it is acted on.
func (m *machine) plan(w world) plan {
	pod := w.pod
	m.finished = m.finished || podinfo.Ended(pod)
	switch {
	case pod.Spec.NodeName == "":
		return m.planScheduling(w)
	case w.lost && !m.lost && m.startTime != nil && !m.finished:
		return plan{action: lose}
	case w.lost:
		return plan{}
	case m.killDue:
		return plan{action: remove}
	case m.removed && len(pod.Finalizers) == 0:
		return plan{}
	case m.removed || pod.DeletionTimestamp != nil:
		return m.planTermination(w)
	case m.finished:
		return plan{}
	case m.startTime == nil:
		return plan{action: admit}
	case pod.Spec.ActiveDeadlineSeconds != nil:
		return m.planWithDeadline(w)
	}
	return m.planAdmitted(w)
}

// planWithDeadline ends a pod that has been on its node for too long, and has any other wake by then.
func (m *machine) planWithDeadline(w world) plan {
	allowed := time.Duration(*w.pod.Spec.ActiveDeadlineSeconds) * time.Second
	deadline := m.startTime.Add(allowed - w.stampAhead)
	if !w.now.Before(deadline) {
		return plan{action: expire}
	}
	p := m.planAdmitted(w)
	if p.action == idle && (p.wakeAt.IsZero() || deadline.Before(p.wakeAt)) {
		p.wakeAt = deadline
	}
	return p
}

func (m *machine) planAdmitted(w world) plan {
	switch {
	case !m.sandbox && w.unmounted != "" && w.unmounted != m.unmounted && w.strict:
		return plan{action: failMount}
	case !m.sandbox && (w.unmounted != "" || w.strikes(Pending, nil)):
		return m.orRefresh(w, plan{})
	case m.workDone(w.pod):
		return plan{action: stop}
	}
	m.askOfRunning(w)
	if m.killDue {
		return plan{action: remove}
	}
	if m.evictDue {
		return plan{action: evict}
	}
	return m.planContainers(w)
}

func (m *machine) planScheduling(w world) plan {
	switch {
	case m.finished || w.pod.DeletionTimestamp != nil || len(w.pod.Spec.SchedulingGates) > 0:
		return plan{}
	case w.foreign:
		return plan{}
	case w.misfit == "" && !w.strikes(Unschedulable, nil):
		return plan{action: bind}
	case m.refusal != refusal(w):
		return plan{action: refuse}
	}
	return plan{}
}

func refusal(w world) string {
	nodes := w.nodes
	if !w.strict {
		nodes = 1
	}
	if nodes == 0 {
		return "no nodes available to schedule pods"
	}
	return fmt.Sprintf("0/%d nodes are available: %s.", nodes, cmp.Or(w.misfit, fmt.Sprintf("%d Insufficient cpu", nodes)))
}

func (m *machine) planTermination(w world) plan {
	forced := m.removed || ptr.Deref(w.pod.DeletionGracePeriodSeconds, 0) == 0
	switch {
	case m.finished && forced:
		return plan{} // only finalizers keep it
	case !m.finished && !m.signalled:
		return plan{action: signal}
	case w.strikes(StuckTerminating, nil):
		return m.orRefresh(w, plan{})
	case m.finished:
		return plan{action: remove}
	case !forced && w.now.Before(m.graceEnds):
		return plan{wakeAt: m.graceEnds, busy: true}
	}
	return plan{action: stop}
}

// askOfRunning asks about the failures that end something that is running.
func (m *machine) askOfRunning(w world) {
	steady := true
	for _, c := range m.containers {
		if c.running() {
			c.askFate(w)
			steady = steady && c.fate == "" && c.probed
		}
	}
	// A kill would cut off any crash that is still due, so it waits.
	if steady && !m.askedKill && m.phase() == corev1.PodRunning {
		m.askedKill = true
		m.killDue = w.strikes(Kill, nil)
		m.evictDue = m.evictDue || !m.killDue && w.strict && w.strikes(Evict, nil)
	}
}

func (m *machine) planContainers(w world) plan {
	var wait plan
	moves := make([]move, len(m.containers))
	itsTurn, comingUp := true, false
	for i, c := range m.containers {
		moves[i] = c.nextMove(w, itsTurn || m.initialized)
		itsTurn = itsTurn && c.letsNextStart()
		comingUp = comingUp || moves[i] == passProbe ||
			moves[i] == start && c.neverTried() || moves[i] == complete && c.role == roleInit
		if moves[i] == stay && c.backingOff() {
			wait.busy = wait.busy || !c.looping()
			if wait.wakeAt.IsZero() || c.retryAt.Before(wait.wakeAt) {
				wait.wakeAt = c.retryAt
			}
		}
	}
	due := false
	for i := range moves {
		// A doomed container lasts until the rest of the pod is up, so a
		// crashing sidecar leaves the pod Running and not Pending.
		if moves[i] == die && comingUp {
			moves[i] = stay
		}
		due = due || moves[i] != stay
	}
	if due {
		return plan{action: advance, moves: moves, comingUp: comingUp}
	}
	return m.orRefresh(w, wait)
}

// orRefresh returns wait, unless the status has fallen behind the pod.
func (m *machine) orRefresh(w world, wait plan) plan {
	if !m.finished && (m.generation != w.pod.Generation || m.closedGates != closedGates(w.pod) || m.lost) {
		return plan{action: refresh}
	}
	return wait
}
