package step

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// chaos performs Chaos Mesh experiments, or hands them to Chaos Mesh.
type chaos struct {
	log    *history.Log
	wait   *wait.Waiter
	faults *fault.Engine
	client dynamic.Interface
	mesh   bool
	seed   uint64
	abort  func(error)

	mu sync.Mutex
	// due has when each experiment that is on ends by itself, and handedOver what ends one that Chaos Mesh performs.
	due        map[string]time.Duration
	handedOver map[string]func() error
}

// start returns once the experiments on pods have taken effect.
func (c *chaos) start(ctx context.Context, step *scenario.Chaos) error {
	for i := range step.Experiments {
		e := &step.Experiments[i]
		random := rand.New(rand.NewPCG(c.seed, 0))
		scene, pods, err := c.awaitSelected(ctx, e)
		switch {
		case err != nil:
		case len(pods) == 0:
			c.inject(ctx, e, e.Faults)
		case c.mesh:
			err = c.handOver(ctx, e, scene)
		case e.KillsPods():
			err = c.killPods(ctx, e, e.Pick(pods, random))
		case e.OnPods():
			err = c.strikePods(ctx, e, e.Pick(pods, random))
		default:
			err = unmet(fmt.Sprintf("the experiment %q selects Pod/%s, whose network only Chaos Mesh can disturb; "+
				"if it means the controller, add externalTargets: [kubernetes.default.svc]", e.Name(), pods[0].Name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitSelected waits, as Chaos Mesh does, for an experiment on pods to select any.
func (c *chaos) awaitSelected(ctx context.Context, e *scenario.Experiment) (scene scenario.Scene, pods []*corev1.Pod, err error) {
	var nodes corev1.NodeList
	list, err := c.client.Resource(corev1.SchemeGroupVersion.WithResource("nodes")).List(ctx, metav1.ListOptions{})
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(list.UnstructuredContent(), &nodes)
	}
	if err != nil {
		return scene, nil, err
	}
	if selected, _ := c.wait.Until(ctx, c.wait.Deadline(c.log.Now(), 0), func() bool {
		scene = scenario.Scene{Namespace: c.log.Namespace(), Nodes: nodes.Items, Pods: ownPods(c.log)}
		pods = e.Select(scene)
		return len(pods) > 0 || !e.OnPods()
	}); !selected {
		err = unmet(fmt.Sprintf("the experiment %q selected none of the run's %d pods", e.Name(), len(scene.Pods)))
	}
	return scene, pods, err
}

// ownPods lists a run's pods. It leaves out those that are ending, and those that were there before the run.
func ownPods(log *history.Log) []*corev1.Pod {
	entries := log.Entries()
	return slices.DeleteFunc(listAs[corev1.Pod](log, "Pod."), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || slices.ContainsFunc(entries, func(e history.Entry) bool {
			return e.Revision != nil && e.Revision.Author == history.Setup && e.Revision.Object.GetUID() == pod.UID
		})
	})
}

func (c *chaos) inject(ctx context.Context, e *scenario.Experiment, faults []scenario.Fault) {
	for i := range faults {
		c.faults.Inject(&faults[i])
	}
	c.healWhenDue(ctx, e)
}

// healWhenDue counts from now, as Chaos Mesh does, and not from the first firing.
func (c *chaos) healWhenDue(ctx context.Context, e *scenario.Experiment) {
	if e.Duration == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due[e.Name()] = c.log.Now() + e.Duration
	context.AfterFunc(ctx, c.log.At(c.due[e.Name()], func() {
		if err := c.heal(e.Name()); err != nil {
			c.abort(err)
		}
	}))
}

// runsOut is when the last experiment that has a duration ends.
func (c *chaos) runsOut() (at time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, due := range c.due {
		at = max(at, due)
	}
	return at
}

// heal ends the fault or the experiment of a name.
func (c *chaos) heal(name string) error {
	c.faults.Heal(name)
	c.mu.Lock()
	end := c.handedOver[name]
	delete(c.due, name)
	c.mu.Unlock()
	if end == nil {
		return nil
	}
	return end()
}

// killPods deletes pods in whatever state they are, as Chaos Mesh does. It returns when the log shows that.
func (c *chaos) killPods(ctx context.Context, e *scenario.Experiment, pods []*corev1.Pod) error {
	client := c.client.Resource(corev1.SchemeGroupVersion.WithResource("pods"))
	killed := map[types.UID]bool{}
	for _, pod := range pods {
		killed[pod.UID] = true
		f := e.Faults[0]
		f.Match.Pod = scenario.OnlyPod(pod)
		c.faults.StrikeNow(&f, pod)
		options := metav1.DeleteOptions{GracePeriodSeconds: &e.GracePeriod, Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		err := client.Namespace(pod.Namespace).Delete(ctx, pod.Name, options)
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) { // those mean that it has gone already
			return unmet(fmt.Sprintf("the experiment %q could not delete Pod/%s: %v", e.Name(), pod.Name, err))
		}
	}
	shown, _ := c.wait.Until(ctx, c.wait.Deadline(c.log.Now(), 0), func() bool {
		return !slices.ContainsFunc(ownPods(c.log), func(pod *corev1.Pod) bool { return killed[pod.UID] })
	})
	if !shown {
		return unmet(fmt.Sprintf("the pods that the experiment %q deleted were not seen to end", e.Name()))
	}
	return nil
}

// strikePods returns when each pod has been struck and has changed since.
func (c *chaos) strikePods(ctx context.Context, e *scenario.Experiment, pods []*corev1.Pod) error {
	var faults []scenario.Fault
	waiting, struck := map[string]bool{}, map[types.UID]bool{}
	for _, pod := range pods {
		waiting[pod.Name] = true
		for _, f := range e.Faults {
			f.Match.Pod = scenario.OnlyPod(pod)
			faults = append(faults, f)
		}
	}
	entries := &reader{c.log, c.log.Len()}
	c.inject(ctx, e, faults)
	if follow(ctx, c.wait, entries, c.wait.Deadline(c.log.Now(), 0), func(entry history.Entry) bool {
		if f := entry.Fault; f != nil && f.Name == e.Name() && f.State == history.Fired {
			struck[types.UID(f.Pod)] = true
		} else if v := entry.Revision; v != nil && struck[v.Object.GetUID()] {
			delete(waiting, v.Object.GetName())
		}
		return len(waiting) == 0
	}) {
		return nil
	}
	return unmet(fmt.Sprintf("the experiment %q did not strike %d of the %d pods that it picked; do they run, and have its containers?", e.Name(), len(waiting), len(pods)))
}
