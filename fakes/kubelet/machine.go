package kubelet

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// realBackOff is the span of real time that Options.BackOff stands for.
const realBackOff = 10 * time.Second

// maxBackOff is the longest wait, as a multiple of the first.
const maxBackOff = 30

// machine is the life of one pod. It does no I/O and reads no clock: all it
// knows comes in as a world. It, not the stored status, is the truth about the
// containers, so a write that has to be repeated loses nothing.
type machine struct {
	ip, hostIP string
	backOff    time.Duration

	containers  []*container // init containers first, as in the spec
	refusal     string       // why the pod was last found unschedulable
	unmounted   string       // why its volumes were last found not to mount
	startTime   *metav1.Time // nil until the node has admitted the pod
	sandbox     bool         // the pod has been given its network
	initialized bool         // stays true when a native sidecar crashes later

	askedKill bool
	killDue   bool
	evictDue  bool
	signalled bool      // the containers have been sent TERM
	graceEnds time.Time // set if one of them ignores it
	finished  bool      // the phase is terminal
	expired   bool      // that is for its activeDeadlineSeconds
	removed   bool      // the force delete has been sent

	// What the last status was based on.
	now         metav1.Time
	generation  int64
	closedGates string
	lost        bool
}

// world is everything outside a machine that decides its next stage.
type world struct {
	pod *corev1.Pod
	now time.Time
	// stampAhead is how far timestamps are ahead of now.
	stampAhead time.Duration
	faults     func(*corev1.Pod, *corev1.Container, Failure) bool
	// strict is set with a Cluster.
	strict bool

	// foreign is set for a pod that another scheduler is to place.
	foreign   bool
	placement // of a pod that has no node
	// The rest is of one that has.
	hostIP string
	lost   bool
	// unmounted says why a volume cannot be mounted, and unconfigured why a container cannot be created.
	unmounted    string
	unconfigured map[string]string
}

func (w world) strikes(f Failure, c *container) bool {
	if c == nil {
		return w.faults(w.pod, nil, f)
	}
	return w.faults(w.pod, c.spec(w.pod), f)
}

// stamp is the time as the API server stores it, so that an unchanged status compares equal.
func (w world) stamp() metav1.Time { return metav1.NewTime(w.now.Add(w.stampAhead)).Rfc3339Copy() }

// newMachine carries on from whatever status pod already has.
func newMachine(pod *corev1.Pod, ip string, backOff time.Duration) *machine {
	m := &machine{
		ip:         ip,
		hostIP:     cmp.Or(pod.Status.HostIP, hostIP),
		backOff:    backOff,
		containers: newContainers(pod),
		startTime:  pod.Status.StartTime,
		sandbox:    pod.Status.PodIP != "",
		generation: pod.Generation,
	}
	if i := conditionIndex(&pod.Status, corev1.PodReady); i >= 0 && pod.Status.Conditions[i].Reason == gatesNotReady {
		m.closedGates = pod.Status.Conditions[i].Message
	}
	m.noteInitialized()
	return m
}

// recheck notes that the answers about faults may have changed.
func (m *machine) recheck() {
	m.askedKill = false
	for _, c := range m.containers {
		c.askedCrash, c.askedLiveness, c.hurry = false, false, true
	}
}

// take moves the machine through the stage that plan just returned for w, and
// returns the stage's Events.
func (m *machine) take(w world, p plan) []event {
	if p.writesStatus() {
		m.now, m.generation, m.closedGates, m.lost = w.stamp(), w.pod.Generation, closedGates(w.pod), w.lost
	}
	s := &stage{world: w, backOff: m.backOff}
	switch p.action {
	case bind:
		s.normal(nil, reasonScheduled, "Successfully assigned %s/%s to %s", w.pod.Namespace, w.pod.Name, w.node)
	case refuse:
		m.refusal = refusal(w)
		s.warn(nil, reasonFailedScheduling, "%s", m.refusal)
	case admit:
		m.startTime, m.hostIP = new(w.stamp()), cmp.Or(w.hostIP, m.hostIP)
	case failMount:
		m.unmounted = w.unmounted
		s.warn(nil, "FailedMount", "%s", m.unmounted)
	case lose:
		s.warn(nil, reasonNodeNotReady, "Node is not ready")
	case evict:
		m.evictDue = false
	case advance:
		m.advance(s, p.moves)
	case signal:
		m.signal(s)
		m.askIgnoreTerm(w)
	case stop:
		m.signal(s)
		m.stop(s)
	case expire:
		m.expired = true
		s.normal(nil, deadlineExceeded, "%s", deadlineMessage)
		m.signal(s)
		m.stop(s)
	case remove:
		m.signal(s)
		m.killDue, m.removed = false, true
	case idle, refresh:
	}
	return s.events
}

// vanish returns the Events of a pod that was force-deleted by someone else.
func (m *machine) vanish(pod *corev1.Pod) []event {
	s := &stage{world: world{pod: pod}}
	if !m.lost {
		m.signal(s)
	}
	return s.events
}

func (m *machine) advance(s *stage, moves []move) {
	m.sandbox = true
	for i, c := range m.containers {
		c.make(s, moves[i])
	}
	m.noteInitialized()
	m.finished = m.workDone(s.pod) && !slices.ContainsFunc(m.containers, (*container).running)
}

func (m *machine) signal(s *stage) {
	if m.signalled {
		return
	}
	m.signalled = true
	for _, c := range m.containers {
		if c.running() {
			s.normal(c, "Killing", "Stopping container %s", c.status.Name)
		}
	}
}

func (m *machine) askIgnoreTerm(w world) {
	seconds := ptr.Deref(w.pod.DeletionGracePeriodSeconds, 0)
	backOffs := min(float64(seconds)/realBackOff.Seconds(), maxBackOff)
	for _, c := range m.containers {
		if c.running() && c.fate == "" && w.strikes(IgnoreTerm, c) {
			c.fate = IgnoreTerm
			m.graceEnds = w.now.Add(time.Duration(backOffs * float64(m.backOff)))
		}
	}
}

func (m *machine) stop(s *stage) {
	m.finished = true
	if m.startTime == nil {
		m.startTime = new(s.stamp())
	}
	// In a pod that never got past its init containers, those that were yet to have their turn go on waiting.
	for i, c := range m.containers {
		if m.initialized || i == 0 || c.hasRun() {
			c.stop(s)
		}
	}
}

func (m *machine) noteInitialized() {
	m.initialized = m.initialized ||
		!slices.ContainsFunc(m.containers, func(c *container) bool { return !c.letsNextStart() }) ||
		slices.ContainsFunc(m.containers, func(c *container) bool { return c.role == roleApp && c.hasRun() })
}

// workDone reports whether nothing but native sidecars will run any more.
func (m *machine) workDone(pod *corev1.Pod) bool {
	for _, c := range m.containers {
		over := c.status.State.Terminated != nil && !c.restarts(pod)
		switch {
		case c.role == roleInit && over && !c.succeeded():
			return true
		case c.role == roleApp && !over:
			return false
		}
	}
	return true
}

// backOffAfter is the wait after n failures in a row.
func backOffAfter(first time.Duration, n int) time.Duration {
	const doublingsPastMax = 5
	return min(first<<min(max(n-1, 0), doublingsPastMax), first*maxBackOff)
}
