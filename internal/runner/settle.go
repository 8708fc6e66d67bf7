package runner

import (
	"context"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// settle waits for a quiet moment at which the state is right, if one is wanted.
func (r *run) settle(ctx context.Context, step *scenario.Settle, index int) error {
	level, began := wait.Settled, r.log.Now()
	if r.job.Patient {
		level = wait.Final
	}
	for ctx.Err() == nil {
		deadline := r.deadline(began)
		overdue := r.log.Now() >= deadline.at
		if !r.quiet.Wait(ctx, level, max(deadline.at, r.log.Now()+lastChance)) {
			// A fault that ended meanwhile has moved the deadline.
			if r.log.Now() >= r.deadline(began).at {
				return restless(fmt.Sprintf("it was not quiet within %v", r.scenario.Deadline.Or(0)))
			}
			continue
		}
		_, grew := r.log.Since(0)
		switch difference := r.difference(step, index); {
		case difference == "":
			return nil
		case overdue && deadline.excuse == "":
			return differs(difference)
		case overdue:
			return deadline.missed(difference)
		}
		r.sleep(ctx, grew, deadline.at)
	}
	return ctx.Err()
}

func (r *run) difference(step *scenario.Settle, index int) (difference string) {
	if len(step.State) > 0 {
		difference = snapshot.Take(r.log.History(history.Quiet)).Differs(step.State)
	}
	if difference == "" && r.job.Differs != nil {
		difference = r.job.Differs(index, r.log.History(history.Quiet))
	}
	return difference
}
