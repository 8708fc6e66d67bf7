package serviceinstance

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

// provision runs only when the broker is known to hold nothing for the instance.
func (p *pass) provision(ctx context.Context) (time.Duration, error) {
	service, properties, err := p.takeUpSpec(ctx)
	if err != nil {
		return idle, err
	}
	if p.status.CurrentOperation != api.Provision {
		p.startOperation(api.Provision)
	}
	p.status.InProgressProperties = properties
	p.status.DeprovisionStatus = api.DeprovisionRequired
	p.setNotReady(reasonProvisionInFlight, "The provision request is in flight")
	if err := p.saveIntent(ctx); err != nil {
		return idle, err
	}

	body := p.requestBody()
	body["organization_guid"], body["space_guid"] = "kubernetes", p.instance.Namespace
	return p.provisionAnswered(service.send(ctx, http.MethodPut, p.externalID(), body)), nil
}

// requestBody is what a provision and an update have in common. It states the
// whole of the properties, so it is right whichever earlier request has landed.
func (p *pass) requestBody() map[string]any {
	properties := p.status.InProgressProperties
	body := map[string]any{
		"plan_id":    properties.PlanID,
		"parameters": struct{}{},
		"context":    map[string]string{"platform": "kubernetes", "namespace": p.instance.Namespace, "instance_name": p.instance.Name},
	}
	if properties.Parameters != nil {
		body["parameters"] = properties.Parameters
	}
	return body
}

// provisionAnswered is the orphan mitigation table of the broker API.
func (p *pass) provisionAnswered(a answer) time.Duration {
	message := "The provision call failed: " + a.String()
	switch {
	case a.is(http.StatusOK) || a.is(http.StatusCreated):
		return p.provisionSucceeded()
	case a.is(http.StatusAccepted):
		return p.startPolling(a)
	case errors.Is(a.err, errNotSent):
		if p.outOfTime() {
			p.setFailed(reasonRetryTimeout, messageRetryTimeout)
		}
		return p.hasNoOrphan(reasonErrorCallingProvision, message)
	case a.err != nil:
		// The table has only the timeout. A dropped connection leaves the same doubt.
		return p.mayHaveOrphan(reasonErrorCallingProvision, message)
	case a.code == http.StatusBadRequest:
		p.setFailed(reasonBrokerFailure, message)
		return p.hasNoOrphan(reasonProvisionFailed, message)
	case a.code == http.StatusOK || (a.code >= 300 && a.code < 500):
		return p.hasNoOrphan(reasonProvisionFailed, message)
	}
	// 5xx, a malformed 201 or 202, or another 2xx.
	return p.mayHaveOrphan(reasonProvisionFailed, message)
}

func (p *pass) provisionSucceeded() time.Duration {
	return p.succeed(reasonProvisioned, "The instance was provisioned")
}

// hasNoOrphan records a failed provision that left nothing behind.
func (p *pass) hasNoOrphan(reason, message string) time.Duration {
	p.status.DeprovisionStatus = api.DeprovisionNotRequired
	p.setNotReady(reason, message)
	if !p.isTrue(api.ConditionFailed) {
		return p.retry(p.attempts)
	}
	p.status.ProvisionStatus = api.NotProvisioned
	p.endOperation()
	return atOnce
}

// mayHaveOrphan records a failed provision that may have left something behind.
func (p *pass) mayHaveOrphan(reason, message string) time.Duration {
	// DEFECT no-mitigation: a failure is taken to mean that nothing was made, so nothing is ever deleted.
	if p.defect == noMitigation {
		return p.hasNoOrphan(reason, message)
	}
	return p.startMitigation(reason, message)
}
