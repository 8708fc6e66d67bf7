package kubelet

// Failure is a way in which a pod or one of its containers can go wrong.
type Failure string

// Momentary failures. Each true answer from [Options.Faults] is acted on once.
const (
	// Crash makes a running container exit with code 1.
	Crash Failure = "crash"
	// OOM makes a running container exit with code 137 and reason OOMKilled.
	OOM Failure = "oom"
	// KillContainer ends a running container with SIGKILL, so with code 137 and reason Error.
	KillContainer Failure = "kill-container"
	// PullError fails one attempt to get a container's image.
	PullError Failure = "pull-error"
	// StartError fails one attempt to start a container, as a missing executable does.
	StartError Failure = "start-error"
	// Liveness fails the liveness probe of a container that has one. It exits with code 0, unless IgnoreTerm strikes too.
	Liveness Failure = "liveness"
	// IgnoreTerm makes a container that is told to stop exit with code 137. A deleted pod first uses up its grace period.
	IgnoreTerm Failure = "ignore-term"
	// Kill force-deletes a running pod.
	Kill Failure = "kill"
	// Evict asks the Eviction API, once, to end a running pod. A disruption budget may refuse.
	Evict Failure = "evict"
)

// Lasting failures. Each holds for as long as [Options.Faults] answers true.
const (
	// Unready keeps a running container from being ready.
	Unready Failure = "unready"
	// Pending keeps a pod in ContainerCreating or PodInitializing.
	Pending Failure = "pending"
	// Unschedulable keeps a pod off the node.
	Unschedulable Failure = "unschedulable"
	// StuckTerminating keeps a deleted pod from going.
	StuckTerminating Failure = "stuck-terminating"
	// KeepRunning keeps a container that would finish, such as a Job's, running and ready.
	KeepRunning Failure = "keep-running"

	// Cordon keeps new pods off the node of a running pod. Like the two below, it is
	// asked of that pod for as long as it holds, even after the pod has gone.
	Cordon Failure = "cordon"
	// Drain also evicts the node's pods, as fast as their disruption budgets allow.
	Drain Failure = "drain"
	// NodeLoss cuts the node off: it and its pods turn unready, and none of them moves on or goes.
	NodeLoss Failure = "node-loss"
)

// Failures lists every Failure.
func Failures() []Failure {
	return []Failure{
		Crash, OOM, KillContainer, PullError, StartError, Liveness, IgnoreTerm, Kill,
		Unready, Pending, Unschedulable, StuckTerminating, KeepRunning,
		Evict, Cordon, Drain, NodeLoss,
	}
}

// Lasting reports whether f is a state that holds and not a single occurrence.
func (f Failure) Lasting() bool {
	return f == Unready || f == Pending || f == Unschedulable || f == StuckTerminating || f == KeepRunning ||
		f == Cordon || f == Drain || f == NodeLoss
}
