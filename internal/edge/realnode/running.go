package realnode

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/edge/realnode/standin"
)

// gate goes before a container's command, and waits on its standard input to be told
// its fate. Without it, a short run would be over before anyone saw it.
var gate = []string{"/bin/sh", "-c", `read -r fate; [ "$fate" = run ] || exit 1; exec "$@" </dev/null`, "unsettle-gate"}

// The scripts run on a node, with a container's ID as $1. One that has ended is left alone.
const (
	findProcess = `pid=$(ctr --namespace k8s.io tasks list | sed -n "s/^$1  *\([0-9]*\)  *RUNNING.*/\1/p")
[ -n "$pid" ] || exit 0
`
	tell = findProcess + `echo "$2" >/proc/$pid/fd/0`
	kill = findProcess + `kill -KILL $pid`
	// starve lowers the container's memory limit to what it uses, and then asks for a bounded amount more.
	starve = findProcess + `if [ -f /sys/fs/cgroup/cgroup.controllers ]; then
  cd "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/$pid/cgroup)"; used=memory.current limit=memory.max
else
  cd "/sys/fs/cgroup/memory$(sed -n 's/^[0-9]*:memory://p' /proc/$pid/cgroup)"; used=memory.usage_in_bytes limit=memory.limit_in_bytes
fi
case $PWD in *"$1"*) ;; *) echo "$PWD is not the container's cgroup" >&2; exit 1 ;; esac
bytes=$(($(cat $used) + 4194304))
[ "$(cat $limit)" -le $bytes ] 2>/dev/null || echo $bytes >$limit
echo 1000 >/proc/$pid/oom_score_adj
(echo 0 >cgroup.procs; exec dd if=/dev/zero of=/dev/null bs=$((bytes * 2)) count=1) || true
kill -KILL $pid 2>/dev/null || true`
)

// A container is what has been done to one, over all its runs.
type container struct {
	pull pull
	// asked, opened and struck are the IDs of the latest runs that the faults were asked
	// about, that were let through the gate, and that were ended.
	asked, opened, struck string
	// restartsBy is when the back-off after the last strike is over at the latest.
	restartsBy time.Duration

	// The rest is of a stand-in. orders were the last for the run that is opened.
	orders                                []standin.Order
	askedLiveness, askedTerm, ignoresTerm bool
	// unstarted has the IDs of the runs that failed to start, and starts is whether the next would not.
	unstarted []string
	starts    *bool
}

// startError is the reason of a run whose executable is missing.
const startError = "StartError"

func (c *container) strike(id string, restartsBy time.Duration) {
	c.asked, c.struck, c.restartsBy = id, id, restartsBy
}

// idOf leaves out the name of the runtime.
func idOf(containerID string) string {
	_, id, _ := strings.Cut(containerID, "://")
	return id
}

// canGate needs to know the command and to have the standard input. The kubelet reports
// nothing while a postStart hook runs, and that may be waiting for the command.
func canGate(c *corev1.Container) bool {
	return len(c.Command) > 0 && !c.Stdin && !c.TTY && (c.Lifecycle == nil || c.Lifecycle.PostStart == nil)
}

func isGated(c *corev1.Container) bool {
	return len(c.Command) > len(gate) && slices.Equal(c.Command[:len(gate)], gate)
}

// tendRunning asks about each run of a container, and again after Recheck.
func (n *Node) tendRunning(ctx context.Context, p *pod, recheck bool) error {
	for _, spec := range containersOf(p.Pod) {
		c, status := p.container(spec.Name), p.status(spec.Name)
		for _, end := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if end != nil && end.Reason == startError && isGated(spec) && strings.Contains(end.Message, gate[0]) {
				return fmt.Errorf("crash and oom need %s in the image %s", gate[0], spec.Image)
			}
		}
		id := idOf(status.ContainerID)
		if status.State.Running == nil || c.struck == id || (c.asked == id && !recheck) {
			continue
		}
		c.asked = id
		script, fate := n.fate(p, spec, isGated(spec) && c.opened != id)
		switch {
		case script == "":
			continue
		case fate == "run":
			c.opened = id
		default:
			c.strike(id, n.Log.Now()+backOff(status.RestartCount))
		}
		p.since = n.Log.Now()
		if err := n.Shell(ctx, p.Spec.NodeName, nil, script, id, fate); err != nil {
			return err
		}
	}
	return nil
}

func (n *Node) fate(p *pod, c *corev1.Container, atGate bool) (script, fate string) {
	strikes := func(failure kubelet.Failure) bool {
		return p.DeletionTimestamp == nil && n.Strikes(p.Pod, c, failure)
	}
	switch crashes := strikes(kubelet.Crash); {
	case crashes && (atGate || standin.Plays(c)):
		return tell, string(standin.Crash)
	case crashes || strikes(kubelet.KillContainer):
		return kill, ""
	case strikes(kubelet.OOM):
		return starve, ""
	case atGate:
		return tell, "run"
	}
	return "", ""
}
