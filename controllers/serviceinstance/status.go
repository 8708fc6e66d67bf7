package serviceinstance

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
)

const (
	reasonProvisionInFlight     = "ProvisionRequestInFlight"
	reasonProvisioning          = "Provisioning"
	reasonProvisioned           = "ProvisionedSuccessfully"
	reasonProvisionFailed       = "ProvisionCallFailed"
	reasonErrorCallingProvision = "ErrorCallingProvision"
	reasonBrokerFailure         = "ClusterServiceBrokerReturnedFailure"

	reasonUpdateInFlight     = "UpdateInstanceRequestInFlight"
	reasonUpdating           = "UpdatingInstance"
	reasonUpdated            = "InstanceUpdatedSuccessfully"
	reasonUpdateFailed       = "UpdateInstanceCallFailed"
	reasonErrorCallingUpdate = "ErrorCallingUpdateInstance"

	reasonDeprovisionInFlight = "DeprovisionRequestInFlight"
	reasonDeprovisioning      = "Deprovisioning"
	reasonDeprovisioned       = "DeprovisionedSuccessfully"
	reasonDeprovisionFailed   = "DeprovisionCallFailed"

	reasonStartingMitigation = "StartingInstanceOrphanMitigation"
	reasonMitigated          = "OrphanMitigationSuccessful"
	reasonMitigationFailed   = "OrphanMitigationFailed"

	reasonErrorPolling = "ErrorPollingLastOperation"
	reasonRetryTimeout = "ErrorReconciliationRetryTimeout"
	reasonNoClass      = "ReferencesNonexistentServiceClass"
	reasonNoPlan       = "ReferencesNonexistentServicePlan"

	messageRetryTimeout = "The operation outlasted the retry duration"
)

func (p *pass) isTrue(condition string) bool {
	return meta.IsStatusConditionTrue(p.status.Conditions, condition)
}

func (p *pass) setCondition(condition string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: condition, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(p.now()),
	})
	// The order must not depend on the way here. This one puts Ready first.
	slices.SortFunc(p.status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(b.Type, a.Type) })
}

func (p *pass) setReady(status metav1.ConditionStatus, reason, message string) {
	p.setCondition(api.ConditionReady, status, reason, message)

	// DEFECT generic-reason (service-catalog PR 1789): the cause has no place of its own. It
	// is whatever Ready says, and mitigation overwrites that with a reason that says nothing.
	if p.defect == genericReason && p.status.OrphanMitigationInProgress {
		p.setCondition(api.ConditionOrphanMitigation, metav1.ConditionTrue, reason, message)
	}
}

func (p *pass) setNotReady(reason, message string) {
	p.setReady(metav1.ConditionFalse, reason, message)
}

// setFailed stops all work on the current spec.
func (p *pass) setFailed(reason, message string) {
	p.setCondition(api.ConditionFailed, metav1.ConditionTrue, reason, message)
}

// observeGeneration gives a changed spec, or a deletion, a fresh start.
func (p *pass) observeGeneration() {
	p.status.ObservedGeneration = p.instance.Generation
	p.status.DeprovisionStatus = cmp.Or(p.status.DeprovisionStatus, api.DeprovisionNotRequired)
	meta.RemoveStatusCondition(&p.status.Conditions, api.ConditionFailed)
	p.attempts.Forget(p.key)
}

// takeUpSpec resolves the spec, and drops what is left of the work on an older one.
func (p *pass) takeUpSpec(ctx context.Context) (offering, *api.Properties, error) {
	if p.status.ObservedGeneration != p.instance.Generation {
		p.observeGeneration()
		p.endOperation()
	}
	service, err := p.findService(ctx)
	if err != nil {
		return offering{}, nil, err
	}
	spec := p.instance.Spec.DeepCopy()
	planID, err := service.planID(spec.PlanName)
	return service, &api.Properties{PlanName: spec.PlanName, PlanID: planID, Parameters: spec.Parameters}, err
}

// startOperation starts the retry clock.
func (p *pass) startOperation(operation api.Operation) {
	p.status.CurrentOperation, p.status.OperationStartTime = operation, new(metav1.NewTime(p.now()))
}

func (p *pass) endOperation() {
	// DEFECT clear-flag-on-timeout (service-catalog PR 1789): ending any operation clears the
	// flag. So giving up on a mitigation forgets the orphan, and a later edit provisions over it.
	if p.defect == clearFlagOnTimeout {
		p.clearMitigation()
	}

	p.stopPolling()
	p.status.CurrentOperation, p.status.OperationStartTime = "", nil
	if !p.status.OrphanMitigationInProgress { // or else a later DELETE needs the plan
		p.status.InProgressProperties = nil
	}
}

// succeed ends a provision or an update. The spec may have changed meanwhile, so another step follows.
func (p *pass) succeed(reason, message string) time.Duration {
	p.status.ExternalProperties = p.status.InProgressProperties
	p.status.ProvisionStatus = api.Provisioned
	p.status.ReconciledGeneration = p.status.ObservedGeneration
	p.endOperation()
	p.setReady(metav1.ConditionTrue, reason, message)
	return atOnce
}

// saveIntent stores the status before a broker call. It does not retry: after
// a conflict the user may want something else.
func (p *pass) saveIntent(ctx context.Context) error {
	generation := p.instance.Generation
	err := p.writeStatus(ctx)
	if err == nil {
		return nil
	}
	// If only the reply was lost, carrying on spares a needless mitigation.
	if p.refresh(ctx) == nil && p.instance.Generation == generation && sameJSON(p.instance.Status, p.status) {
		return nil
	}
	return fmt.Errorf("store the intent: %w", err)
}

// saveOutcome stores the status, and tries hard: the broker may not say the same again.
func (p *pass) saveOutcome(ctx context.Context) error {
	if p.writeStatus(ctx) == nil {
		return nil
	}
	retriable := func(err error) bool {
		return ctx.Err() == nil && !errors.Is(err, errOvertaken) && !apierrors.IsNotFound(err)
	}
	err := retry.OnError(retry.DefaultRetry, retriable, func() error {
		if err := p.refresh(ctx); err != nil {
			return err
		}
		return p.writeStatus(ctx)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("store the outcome: %w", err)
	}
	return nil
}

func (p *pass) writeStatus(ctx context.Context) error {
	if sameJSON(p.instance.Status, p.status) {
		return nil
	}
	next := p.instance.DeepCopy()
	p.status.DeepCopyInto(&next.Status)
	if err := p.client.Status().Update(ctx, next); err != nil {
		return err
	}
	p.instance = next
	return nil
}

var errOvertaken = errors.New("another writer has changed the status or replaced the object")

// refresh reads the instance again after a failed write. It accepts a user's
// edit, but not a status that this pass has neither seen nor written.
func (p *pass) refresh(ctx context.Context) error {
	fresh := &api.ServiceInstance{}
	if err := p.live.Get(ctx, p.key, fresh); err != nil {
		return err
	}
	known := sameJSON(fresh.Status, p.instance.Status) || sameJSON(fresh.Status, p.status)
	if fresh.UID != p.instance.UID || !known {
		return errOvertaken
	}
	p.instance = fresh
	return nil
}

// sameJSON compares values as they would be stored, which is with times in whole seconds.
func sameJSON(a, b any) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}
