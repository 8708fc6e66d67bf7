package serviceinstance

import (
	"context"
	"net/http"
	"time"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

func (p *pass) startPolling(accepted answer) time.Duration {
	p.status.AsyncOpInProgress, p.status.LastOperation = true, accepted.body.Operation
	p.setNotReady(p.progress())
	p.polls.Forget(p.key)
	return p.retry(p.polls)
}

func (p *pass) poll(ctx context.Context) (time.Duration, error) {
	service, planID, err := p.planAtBroker(ctx)
	if err != nil {
		return idle, err
	}
	a := service.poll(ctx, p.externalID(), planID, p.status.LastOperation)
	var state string
	if a.is(http.StatusOK) {
		state = a.body.State
	}

	reason, message := reasonErrorPolling, "Polling failed: "+a.String()
	switch {
	case state == "succeeded" || (a.code == http.StatusGone && p.deleting()):
		return p.pollSucceeded(), nil
	case state == "failed":
		reason = reasonProvisionFailed
		if p.status.CurrentOperation == api.Update {
			reason = reasonUpdateFailed
		}
		return p.pollFailed(reason, reason, "The operation failed at the broker: "+a.body.Description), nil
	case a.code == http.StatusBadRequest:
		return p.pollFailed(reason, reason, message), nil
	case state == "in progress":
		reason, message = p.progress()
	}
	if p.outOfTime() {
		return p.pollFailed(reasonRetryTimeout, reason, messageRetryTimeout), nil
	}
	p.setNotReady(reason, message)
	return p.retry(p.polls), nil
}

func (p *pass) pollSucceeded() time.Duration {
	switch {
	case p.deleting():
		return p.deleteSucceeded()
	case p.status.CurrentOperation == api.Update:
		return p.updateSucceeded()
	}
	return p.provisionSucceeded()
}

// pollFailed is final for a provision or an update, with failure as the reason. A DELETE is sent again.
func (p *pass) pollFailed(failure, mitigationReason, message string) time.Duration {
	switch {
	case p.deleting():
		return p.deleteFailed(message)
	case p.status.CurrentOperation == api.Update:
		return p.updateFailed(failure, message)
	}
	p.setFailed(failure, message)
	return p.mayHaveOrphan(mitigationReason, message)
}
