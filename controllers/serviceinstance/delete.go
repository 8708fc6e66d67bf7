package serviceinstance

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

// needsMigration reports a status from before the OrphanMitigation condition existed.
func needsMigration(status *api.InstanceStatus) bool {
	return status.OrphanMitigationInProgress && !meta.IsStatusConditionTrue(status.Conditions, api.ConditionOrphanMitigation)
}

// startMitigation records that a DELETE is needed, and why.
func (p *pass) startMitigation(reason, message string) time.Duration {
	p.stopPolling()
	// The clock starts again: a provision that used it up would leave the DELETE a single try.
	p.startOperation(api.Provision)
	p.status.DeprovisionStatus = api.DeprovisionRequired
	p.status.OrphanMitigationInProgress = true
	p.setCondition(api.ConditionOrphanMitigation, metav1.ConditionTrue, reason, message)
	p.setNotReady(reasonStartingMitigation, "Deleting what the provision may have left at the broker")
	p.deletes.Forget(p.key)
	return atOnce
}

// finalize lets a deleted object go once the broker holds nothing for it.
func (p *pass) finalize(ctx context.Context) (time.Duration, error) {
	switch p.status.DeprovisionStatus {
	case api.DeprovisionFailed:
		return idle, nil
	case api.DeprovisionRequired:
		if p.status.CurrentOperation != api.Deprovision {
			return p.startDeprovision(), nil
		}
		return p.sendDelete(ctx)
	default:
		controllerutil.RemoveFinalizer(p.instance, finalizer)
		if err := p.client.Update(ctx, p.instance); client.IgnoreNotFound(err) != nil {
			return idle, fmt.Errorf("remove the finalizer: %w", err)
		}
		return idle, nil
	}
}

// startDeprovision also takes over from a mitigation: one that is being polled, or one that was given up.
func (p *pass) startDeprovision() time.Duration {
	if p.status.CurrentOperation == api.Update || p.status.InProgressProperties == nil {
		p.status.InProgressProperties = p.status.ExternalProperties
	}
	p.clearMitigation()
	p.observeGeneration()
	p.startOperation(api.Deprovision)
	p.status.DeprovisionStatus = api.DeprovisionRequired
	p.setNotReady(reasonDeprovisionInFlight, "The deprovision request is in flight")
	p.deletes.Forget(p.key)
	return atOnce
}

func (p *pass) sendDelete(ctx context.Context) (time.Duration, error) {
	if p.status.DeprovisionStatus == api.DeprovisionFailed {
		return idle, nil
	}
	service, planID, err := p.planAtBroker(ctx)
	if err != nil {
		return idle, err
	}
	switch a := service.deprovision(ctx, p.externalID(), planID); {
	case a.code == http.StatusOK || a.code == http.StatusGone:
		return p.deleteSucceeded(), nil
	case a.is(http.StatusAccepted):
		return p.startPolling(a), nil
	default:
		return p.deleteFailed("The deprovision call failed: " + a.String()), nil
	}
}

// planAtBroker returns the plan that the broker knows the instance by, which the spec may no longer name.
func (p *pass) planAtBroker(ctx context.Context) (offering, string, error) {
	service, err := p.findService(ctx)
	if err != nil {
		return offering{}, "", err
	}
	known := cmp.Or(p.status.InProgressProperties, p.status.ExternalProperties)
	if p.status.CurrentOperation == api.Update {
		known = p.status.ExternalProperties
	}

	// DEFECT plan-from-spec (service-catalog PR 1803): only confirmed properties are looked at.
	// An orphan has none, so its plan comes from the spec, which the user may have changed.
	if p.defect == planFromSpec && p.status.OrphanMitigationInProgress {
		known = p.status.ExternalProperties
	}

	if known != nil && known.PlanID != "" {
		return service, known.PlanID, nil
	}
	// An old object may have nothing better.
	planID, err := service.planID(p.instance.Spec.PlanName)
	return service, planID, err
}

func (p *pass) deleteSucceeded() time.Duration {
	mitigated := p.status.OrphanMitigationInProgress
	p.clearMitigation()
	p.endOperation()
	p.status.ExternalProperties = nil
	p.status.ProvisionStatus, p.status.DeprovisionStatus = api.NotProvisioned, api.DeprovisionSucceeded
	if !mitigated {
		p.setNotReady(reasonDeprovisioned, "The instance was deprovisioned")
		return atOnce
	}
	p.setNotReady(reasonMitigated, "The broker holds nothing for the instance")
	if p.status.ObservedGeneration != p.instance.Generation {
		return atOnce
	}
	return p.retry(p.attempts)
}

func (p *pass) deleteFailed(message string) time.Duration {
	p.stopPolling()
	if !p.outOfTime() {
		p.setReady(metav1.ConditionUnknown, reasonDeprovisionFailed, message)
		return p.retry(p.deletes)
	}
	// Giving up keeps the flag, or the finalizer: the broker may still hold the instance.
	if p.status.OrphanMitigationInProgress {
		p.setReady(metav1.ConditionUnknown, reasonMitigationFailed, messageRetryTimeout)
	} else {
		p.setReady(metav1.ConditionUnknown, reasonDeprovisionFailed, message)
		p.setFailed(reasonRetryTimeout, messageRetryTimeout)
	}
	p.status.DeprovisionStatus = api.DeprovisionFailed
	p.endOperation()
	return atOnce
}
