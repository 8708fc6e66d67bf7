package fault

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const crashCause = "an OOM kill, an eviction or a rollout"

var causes = map[scenario.Target]map[scenario.Action]string{
	scenario.OnRequest: {
		scenario.Reject:      "API server overload",
		scenario.LoseReply:   "a timeout after the commit",
		scenario.Conflict:    "another client writes first",
		scenario.Delay:       "slow etcd or a slow webhook",
		scenario.Hold:        "a request queued in a busy API server",
		scenario.CrashBefore: crashCause,
		scenario.CrashAfter:  crashCause,
	},
	scenario.OnWatch: {
		scenario.Hold:      "a lagging watch cache",
		scenario.Delay:     "a lagging watch cache",
		scenario.StaleList: "a restart onto an API server that is behind",
		scenario.Close:     "an API server restart",
		scenario.Expire:    "etcd compaction while disconnected",
	},
	scenario.OnFake: {
		scenario.Reject:      "an outage of the service",
		scenario.LoseReply:   "a failure or a timeout after the commit",
		scenario.Respond:     "the service, or a gateway, answers so",
		scenario.Delay:       "a slow service",
		scenario.Hold:        "a service that hangs",
		scenario.CrashBefore: crashCause,
		scenario.CrashAfter:  crashCause,
	},
	scenario.OnWebhook: {
		scenario.Reject:      "a webhook's pod that is not ready, or a network policy",
		scenario.LoseReply:   "a connection that breaks before the webhook's reply",
		scenario.Delay:       "a webhook that is short of processor time",
		scenario.Hold:        "a webhook that hangs",
		scenario.CrashBefore: crashCause,
		scenario.CrashAfter:  crashCause,
	},
	scenario.OnPod: {
		scenario.Action(kubelet.Crash):            "a bug or a bad setting in the container",
		scenario.Action(kubelet.OOM):              "a memory limit that is too low",
		scenario.Action(kubelet.KillContainer):    "a SIGKILL from the node",
		scenario.Action(kubelet.PullError):        "a wrong tag or a registry outage",
		scenario.Action(kubelet.StartError):       "a command that the image lacks",
		scenario.Action(kubelet.Liveness):         "a program that hangs",
		scenario.Action(kubelet.IgnoreTerm):       "a program that ignores SIGTERM",
		scenario.Action(kubelet.Kill):             "a forced deletion",
		scenario.Action(kubelet.Unready):          "a failing readiness probe",
		scenario.Action(kubelet.Pending):          "a large image or a slow volume",
		scenario.Action(kubelet.Unschedulable):    "a full cluster",
		scenario.Action(kubelet.StuckTerminating): "an unreachable node",
		scenario.Action(kubelet.KeepRunning):      "a job with much to do",
		scenario.Action(kubelet.Evict):            "a descheduler or an autoscaler",
		scenario.Action(kubelet.Cordon):           "a node under repair",
		scenario.Action(kubelet.Drain):            "an upgrade of the nodes",
		scenario.Action(kubelet.NodeLoss):         "a machine that dies or loses its network",
	},
}

// cause says how a fault happens in production.
func cause(f *scenario.Fault) string { return causes[f.Match.Target()][cmp.Or(f.Then, f.Do)] }
