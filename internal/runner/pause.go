package runner

import (
	"slices"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// freezesAtStep reports whether a step has found the controller wrong, and the user wants to see that before any fault is healed.
func (r *run) freezesAtStep() bool {
	entries, _ := r.log.Since(0)
	return r.pool.Backend.Freeze && slices.ContainsFunc(entries, func(e history.Entry) bool {
		return e.Step != nil && (e.Step.Broken != "" || e.Step.Differs != "")
	})
}

// afterJudging runs before anything is torn down.
func (r *run) afterJudging() {
	if r.node == nil || r.result.Scenario == nil {
		return // the run never began
	}
	r.doubtIdleExperiments()
	r.noteUnpulledImages()
	if r.result.Verdict() == Pass {
		r.result.Notes = append(r.result.Notes, oracle.Vacuous(r.result.History, r.scenario)...)
	}
	backend := &r.pool.Backend
	if backend.OnFailure == nil || r.result.Verdict() == Pass || r.worker.interrupted() {
		return
	}
	r.worker.verdictStands = true
	if backend.Freeze {
		r.node.stop()
		for _, c := range r.controllers {
			if instance := c.Running(); instance != nil {
				instance.Pause()
				defer instance.Resume()
			} else {
				c.Stop() // or the end of a crash would bring it back
			}
		}
		r.pauseManager(true)
	}
	backend.OnFailure(r.result, r.worker.cluster.Config)
}
