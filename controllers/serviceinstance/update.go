package serviceinstance

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

func (p *pass) update(ctx context.Context) (time.Duration, error) {
	service, properties, err := p.takeUpSpec(ctx)
	if err != nil {
		return idle, err
	}
	if p.status.CurrentOperation != api.Update || p.status.InProgressProperties == nil {
		p.startOperation(api.Update)
		p.status.InProgressProperties = properties
		p.setNotReady(reasonUpdateInFlight, "The update request is in flight")
		if err := p.saveIntent(ctx); err != nil {
			return idle, err
		}
	}
	return p.sendUpdate(ctx, service), nil
}

func (p *pass) resendUpdate(ctx context.Context) (time.Duration, error) {
	service, err := p.findService(ctx)
	if err != nil {
		return idle, err
	}
	return p.sendUpdate(ctx, service), nil
}

// sendUpdate never leads to mitigation: the instance holds the user's data.
func (p *pass) sendUpdate(ctx context.Context, service offering) time.Duration {
	body := p.requestBody()
	if previous := p.status.ExternalProperties; previous != nil {
		body["previous_values"] = map[string]string{"plan_id": previous.PlanID}
	}
	a := service.send(ctx, http.MethodPatch, p.externalID(), body)
	message := "The update call failed: " + a.String()
	switch {
	case a.is(http.StatusOK):
		return p.updateSucceeded()
	case a.is(http.StatusAccepted):
		return p.startPolling(a)
	case a.code == http.StatusBadRequest:
		return p.updateFailed(reasonUpdateFailed, message)
	case a.err == nil && a.code != http.StatusBadGateway && a.code != http.StatusGatewayTimeout:
		// A broker's own error means that nothing changed. A gateway's leaves that open.
		p.setNotReady(reasonUpdateFailed, message)
	case p.outOfTime() && !errors.Is(a.err, errTimeout):
		return p.updateFailed(reasonRetryTimeout, messageRetryTimeout)
	default:
		p.setNotReady(reasonErrorCallingUpdate, message)
	}
	return p.retry(p.attempts)
}

func (p *pass) updateSucceeded() time.Duration {
	return p.succeed(reasonUpdated, "The instance was updated")
}

func (p *pass) updateFailed(reason, message string) time.Duration {
	p.setNotReady(reason, message)
	p.setFailed(reason, message)
	p.endOperation()
	return atOnce
}
