package account

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var podFaults = map[kubelet.Failure]string{
	kubelet.Crash:            "a container crashes",
	kubelet.OOM:              "a container runs out of memory",
	kubelet.KillContainer:    "a container is killed",
	kubelet.PullError:        "an image cannot be pulled",
	kubelet.StartError:       "a container cannot start",
	kubelet.Liveness:         "a liveness probe fails",
	kubelet.IgnoreTerm:       "a pod ignores SIGTERM",
	kubelet.Kill:             "a pod is killed",
	kubelet.Evict:            "a pod is evicted",
	kubelet.Unready:          "a pod is not ready",
	kubelet.Pending:          "pods are slow to start",
	kubelet.Unschedulable:    "pods cannot be scheduled",
	kubelet.StuckTerminating: "a pod is slow to stop",
	kubelet.KeepRunning:      "a job keeps running",
	kubelet.Cordon:           "a node is cordoned",
	kubelet.Drain:            "a node is drained",
	kubelet.NodeLoss:         "a node is lost",
}

// callFaults are formats for a call, such as "a Pod create".
var callFaults = map[scenario.Action]string{
	scenario.Reject:      "%s fails",
	scenario.LoseReply:   "the reply to %s is lost",
	scenario.Conflict:    "%s meets a conflict",
	scenario.Delay:       "%s is slow",
	scenario.Hold:        "%s is held up",
	scenario.CrashBefore: "the controller dies before %s",
	scenario.CrashAfter:  "the controller dies after %s",
	scenario.Respond:     "%s gets an odd reply",
}

// watchFaults are formats for a watch, such as "the Pod watch".
var watchFaults = map[scenario.Action]string{
	scenario.Hold:      "%s lags",
	scenario.Delay:     "%s lags",
	scenario.Close:     "%s is closed",
	scenario.Expire:    "%s misses events",
	scenario.StaleList: "%s starts from a stale list",
}

// faultClauses say what a fault does, the fullest first, as in "the reply to a Service create is lost".
func (s script) faultClauses(f *scenario.Fault) (clauses []string) {
	m, formats := f.Match, callFaults
	var names []string
	switch m.Target() {
	case scenario.OnPod:
		clause := cmp.Or(podFaults[kubelet.Failure(f.Do)], "a pod fails")
		if m.Container == "" {
			return []string{clause}
		}
		return []string{strings.Replace(clause, "a container", "container "+m.Container, 1), clause}
	case scenario.OnWatch:
		formats, names = watchFaults, []string{"the " + s.kindOf(m.Resource) + " watch", "a watch"}
	case scenario.OnWebhook:
		names = []string{"a webhook call"}
	case scenario.OnFake:
		call := strings.TrimSpace(cmp.Or(m.Op, m.Method) + " call")
		names = []string{withArticle(call) + " to " + cmp.Or(m.Fake, "an outside service"), withArticle(call), "a call"}
	default:
		verb := cmp.Or(string(m.Verb), "request")
		_, subresource, _ := strings.Cut(m.Resource, "/")
		names = []string{withArticle(s.kindOf(m.Resource), subresource, verb), withArticle(subresource, verb)}
	}
	format := cmp.Or(formats[cmp.Or(f.Then, f.Do)], "%s fails")
	for _, name := range names {
		clauses = append(clauses, strings.Join(strings.Fields(fmt.Sprintf(format, name)), " "))
	}
	if f.Do.Crashes() {
		clauses = append(clauses, "the controller dies")
	}
	return clauses
}

// kindOf names the kind of a resource, which may have a subresource.
func (s script) kindOf(resource string) string {
	resource, _, _ = strings.Cut(resource, "/")
	if kind, known := s.Kinds.Find(resource); known {
		return kind.Name
	}
	return resource
}

func withArticle(words ...string) string {
	noun := strings.Join(strings.Fields(strings.Join(words, " ")), " ")
	if strings.IndexAny(noun, "aeiouAEIO") == 0 { // as in "an update", but "a User"
		return "an " + noun
	}
	return "a " + noun
}
