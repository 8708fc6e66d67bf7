package kubelet

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// A record is one line of a trace of a real kubelet (kind, Kubernetes 1.34.3),
// trimmed to the fields that are compared. The first holds the pod's spec.
type record struct {
	Pod     *corev1.Pod
	Event   *corev1.Event
	Deleted bool
	Action  string
}

type traceCase struct {
	faults  faults
	actions []func(*sim) // one for each action in the trace
	endless bool         // the trace is the start of a loop

	// The differences from the real kubelet. Each is listed in docs/kubelet.md.
	extraStates   []string // shown by the fake only
	missingEvents []string // written by the real kubelet only
	lastStateGoes bool     // the real one drops a finished init container's lastState
}

func deleteGracefully(s *sim) { s.delete(*s.world.pod.Spec.TerminationGracePeriodSeconds) }

// A probe that happens to hit a container as it dies.
var strayProbe = []string{"Warning Unhealthy spec.containers{main}"}

var traceCases = map[string]traceCase{
	"healthy-init":         {},
	"main-crashloop":       {faults: faults{"crash main": forever}, endless: true},
	"sidecar-crash":        {faults: faults{"crash sidecar": forever}, endless: true},
	"native-sidecar-crash": {faults: faults{"crash sidecar": forever}, endless: true},
	"oomkilled":            {faults: faults{"oom main": forever}, endless: true},
	"image-never":          {faults: faults{"pull-error main": forever}},
	"image-pull-notfound":  {faults: faults{"pull-error main": forever}, endless: true},
	"image-pull-refused":   {faults: faults{"pull-error main": forever}, endless: true},
	"readiness-failing":    {faults: faults{"unready main": forever}},
	"unschedulable":        {faults: faults{"unschedulable": forever}},
	"graceful-delete":      {actions: []func(*sim){deleteGracefully}},
	"force-delete":         {actions: []func(*sim){func(s *sim) { s.setFaults(faults{"kill": 1}) }}},
	"readiness-lost": {actions: []func(*sim){
		func(s *sim) { s.setFaults(faults{"unready main": forever}) },
		func(s *sim) { s.setFaults(nil) },
	}},
	"delete-ignores-term": {
		faults:        faults{"ignore-term main": 1},
		actions:       []func(*sim){deleteGracefully},
		missingEvents: strayProbe,
	},
	"init-crashloop": {
		faults:      faults{"crash init": forever},
		endless:     true,
		extraStates: []string{"Pending init=running#1 main=PodInitializing"},
	},
	"init-recovers": {
		faults: faults{"crash init": 2},
		extraStates: []string{
			"Pending init=running main=PodInitializing",
			"Pending init=running#1 main=PodInitializing",
		},
		lastStateGoes: true,
	},
	"image-swap": {
		actions: []func(*sim){
			func(s *sim) { s.setImage("pause"); s.faults["start-error main"] = forever },
			func(s *sim) { s.setImage("busybox:local"); clear(s.faults) },
		},
		extraStates:   []string{"Pending init=running main=PodInitializing"},
		missingEvents: strayProbe,
	},
	"liveness-failing": {
		faults:  faults{"liveness main": forever},
		endless: true,
		extraStates: []string{
			"Running main=running#1",
			"Running main=CrashLoopBackOff#1",
			"Running main=running#2",
			"Running main=CrashLoopBackOff#2",
		},
	},
}

func TestConformance(t *testing.T) {
	files, err := filepath.Glob("testdata/*.jsonl")
	if err != nil || len(files) != len(traceCases) {
		t.Fatalf("%d traces for %d cases: %v", len(files), len(traceCases), err)
	}
	for name, c := range traceCases {
		t.Run(name, func(t *testing.T) {
			if diff := c.replay(readTrace(t, name)); diff != "" {
				t.Errorf("-real +fake:\n%s", diff)
			}
		})
	}
}

func TestConformanceTellsCasesApart(t *testing.T) {
	for trace, wrong := range map[string]traceCase{
		"oomkilled":         traceCases["main-crashloop"],
		"main-crashloop":    {faults: faults{"crash main": 2}, endless: true},
		"readiness-failing": {},
		"healthy-init":      {extraStates: []string{"Pending init=running#1 main=PodInitializing"}},
		"graceful-delete":   {actions: []func(*sim){deleteGracefully}, missingEvents: strayProbe},
	} {
		if wrong.replay(readTrace(t, trace)) == "" {
			t.Errorf("%s matches a case that is wrong for it", trace)
		}
	}
}

func readTrace(t *testing.T, name string) []record {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var trace []record
	for line := range bytes.Lines(data) {
		var r record
		if err := json.Unmarshal(line, &r); err != nil {
			t.Fatal(err)
		}
		trace = append(trace, r)
	}
	return trace
}

// replay runs the fake beside trace, and returns what differs beyond c's allowances.
func (c traceCase) replay(trace []record) string {
	s := newSim(trace[0].Pod.Spec, c.faults, c.describe)
	var realStates []string
	realEvents := map[string]bool{}
	actions := c.actions
	for _, r := range trace {
		state := "gone"
		switch {
		case r.Action != "":
			actions[0](s)
			actions = actions[1:]
			continue
		case r.Event != nil:
			realEvents[eventKey(r.Event.Type, r.Event.Reason, r.Event.InvolvedObject.FieldPath)] = true
			continue
		case r.Pod != nil:
			state = c.describe(r.Pod)
		}
		realStates = slices.Compact(append(realStates, state))
		// Keeping level with the trace puts each action at the same point of both.
		for range 10 {
			if len(s.states) >= len(realStates) && slices.Contains(s.states[len(realStates)-1:], state) || !s.step(true) {
				break
			}
		}
	}
	if !c.endless {
		s.settle()
	}

	fakeStates := s.states
	for _, extra := range c.extraStates {
		i := slices.IndexFunc(fakeStates, func(state string) bool { return strings.HasPrefix(state, extra+" |") })
		if i < 0 {
			return "the fake does not show " + extra
		}
		fakeStates = slices.Delete(fakeStates, i, i+1)
	}
	fakeEvents := slices.Clone(c.missingEvents)
	for e := range eventKeys(s.events) {
		fakeEvents = append(fakeEvents, e)
	}
	slices.Sort(fakeEvents)
	return cmp.Diff(realStates, fakeStates) + cmp.Diff(slices.Sorted(maps.Keys(realEvents)), fakeEvents)
}

// describe adds to brief everything else that the fake must get right.
func (c traceCase) describe(pod *corev1.Pod) string {
	text := fmt.Sprintf("%s | ip=%t", brief(pod), pod.Status.PodIP != "")
	for _, condition := range pod.Status.Conditions {
		text += fmt.Sprintf(" %s=%s(%s)", condition.Type, condition.Status, condition.Reason)
	}
	for _, status := range allStatuses(pod) {
		last := describeState(status.LastTerminationState)
		if c.lastStateGoes && status.Name == "init" && pod.Status.Phase == corev1.PodRunning {
			last = "any"
		}
		text += fmt.Sprintf(" %s(ready=%t started=%t last=%s)", status.Name, status.Ready, ptr.Deref(status.Started, false), last)
	}
	return text
}

func eventKey(eventType, reason, fieldPath string) string {
	return eventType + " " + reason + " " + fieldPath
}

func eventKeys(events []event) map[string]bool {
	keys := map[string]bool{}
	for _, e := range events {
		keys[eventKey(e.eventType, e.reason, e.fieldPath)] = true
	}
	return keys
}
