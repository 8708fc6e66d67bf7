package runner

import "context"

// afterJudging runs before anything is torn down.
func (r *run) afterJudging(context.Context) {
	if r.node == nil || r.result.Scenario == nil {
		return // the run never began
	}
	r.doubtIdleExperiments()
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
