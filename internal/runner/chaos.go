package runner

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/fakes/kubelet"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const kill = scenario.Action(kubelet.Kill)

// chaos starts the step's experiments, and waits until those on pods have taken effect.
func (r *run) chaos(ctx context.Context, step *scenario.Chaos) error {
	for i := range step.Experiments {
		e := &step.Experiments[i]
		scene, pods, err := r.awaitSelected(ctx, e)
		switch {
		case err != nil:
		case len(pods) == 0:
			r.inject(e, e.Faults)
		case r.pool.Backend.hasChaosMesh():
			err = r.handOver(ctx, e, scene)
		case e.OnPods():
			err = r.strikePods(ctx, e, e.Pick(pods, rand.New(rand.NewPCG(r.job.Seed, 0))))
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
func (r *run) awaitSelected(ctx context.Context, e *scenario.Experiment) (scene scenario.Scene, pods []*corev1.Pod, err error) {
	nodes, err := r.worker.admin.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return scene, nil, err
	}
	for began := r.log.Now(); ctx.Err() == nil; {
		_, grew := r.log.Since(0)
		scene = scenario.Scene{Namespace: r.namespace, Nodes: nodes.Items, Pods: r.ownPods()}
		if pods = e.Select(scene); len(pods) > 0 || !e.OnPods() {
			return scene, pods, nil
		}
		limit := r.deadline(began).at
		if r.log.Now() >= limit {
			return scene, nil, unmet(fmt.Sprintf("the experiment %q selected none of the run's %d pods", e.Name(), len(scene.Pods)))
		}
		r.sleep(ctx, grew, limit)
	}
	return scene, nil, ctx.Err()
}

// ownPods leaves out those that are ending, and those that were there before the run.
func (r *run) ownPods() []*corev1.Pod {
	entries, _ := r.log.Since(0)
	return slices.DeleteFunc(listAs[corev1.Pod](r.log, "Pod."), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || slices.ContainsFunc(entries, func(e history.Entry) bool {
			return e.Revision != nil && e.Revision.Author == history.Setup && e.Revision.Object.GetUID() == pod.UID
		})
	})
}

func (r *run) inject(e *scenario.Experiment, faults []scenario.Fault) {
	for i := range faults {
		r.faults.Inject(&faults[i])
	}
	r.healWhenDue(e)
}

// healWhenDue counts from now, as Chaos Mesh does, and not from the first firing.
func (r *run) healWhenDue(e *scenario.Experiment) {
	if e.Duration == 0 {
		return
	}
	timer := time.AfterFunc(e.Duration, func() {
		if err := r.heal(e.Name()); err != nil {
			r.abort(err)
		}
	})
	r.onTearDown(func() { timer.Stop() })
}

// strikePods returns when each pod has been struck and has changed since.
func (r *run) strikePods(ctx context.Context, e *scenario.Experiment, pods []*corev1.Pod) error {
	var faults []scenario.Fault
	owed, struck := map[string]bool{}, map[types.UID]bool{}
	for _, pod := range pods {
		owed[pod.Name] = true
		for _, f := range e.Faults {
			f.Match.Pod = scenario.PodsNamed(pod.Name)
			faults = append(faults, f)
		}
	}
	r.cursor.skip()
	r.inject(e, faults)
	if r.follow(ctx, r.cursor, func(entry history.Entry) bool {
		if f := entry.Fault; f != nil && f.Name == e.Name() && f.State == history.Fired {
			struck[types.UID(f.Pod)] = true
		} else if v := entry.Revision; v != nil && struck[v.Object.GetUID()] {
			delete(owed, v.Object.GetName())
		}
		return len(owed) == 0
	}) {
		return nil
	}
	return unmet(fmt.Sprintf("the experiment %q did not strike %d of the %d pods that it picked; do they run, and have its containers?", e.Name(), len(owed), len(pods)))
}

// follow moves a cursor until done accepts an entry. It reports false at the deadline.
func (r *run) follow(ctx context.Context, c *cursor, done func(history.Entry) bool) bool {
	for began := r.log.Now(); ctx.Err() == nil; {
		limit := r.deadline(began).at
		timeUp := r.log.Now() >= limit
		found, grew := c.advance(done)
		if found || timeUp {
			return found
		}
		r.sleep(ctx, grew, limit)
	}
	return false
}

func (r *run) heal(name string) error {
	r.faults.Heal(name)
	return r.recoverExperiment(name)
}

func (r *run) healTransient() error {
	r.faults.HealTransient()
	for _, e := range r.scenario.Experiments() {
		if err := r.recoverExperiment(e.Name()); err != nil {
			return err
		}
	}
	return nil
}

// doubtIdleExperiments treats them as faults that never fired.
func (r *run) doubtIdleExperiments() {
	reached := func(name string, state history.FaultState) bool {
		return slices.ContainsFunc(r.result.History.Entries, func(e history.Entry) bool {
			return e.Fault != nil && e.Fault.Name == name && e.Fault.State == state
		})
	}
	for _, e := range r.scenario.Experiments() {
		if !e.OnPods() && reached(e.Name(), history.Armed) && !reached(e.Name(), history.Fired) {
			r.result.Doubts = append(r.result.Doubts, fmt.Sprintf("the experiment %q never fired: nothing fitted %s while it was on", e.Name(), &e.Faults[0].Match))
		}
	}
}
