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
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// A ledger reads, changes and stores the status of one instance. It never calls a broker.
type ledger struct {
	*reconciler
	key      client.ObjectKey
	instance *api.ServiceInstance
	// status is what the pass wants stored. The instance has what is stored.
	status *api.InstanceStatus
}

func (l *ledger) isTrue(condition string) bool {
	return meta.IsStatusConditionTrue(l.status.Conditions, condition)
}

func (l *ledger) setCondition(condition string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&l.status.Conditions, metav1.Condition{
		Type: condition, Status: status, Reason: reason, Message: message, LastTransitionTime: metav1.NewTime(l.now()),
	})
	// The order must not depend on the way here. This one puts Ready first.
	slices.SortFunc(l.status.Conditions, func(a, b metav1.Condition) int { return cmp.Compare(b.Type, a.Type) })
}

func (l *ledger) setReady(status metav1.ConditionStatus, reason, message string) {
	l.setCondition(api.ConditionReady, status, reason, message)

	// DEFECT generic-reason (service-catalog PR 1789): the cause has no place of its own. It
	// is whatever Ready says, and mitigation overwrites that with a reason that says nothing.
	if l.defect == genericReason && l.status.OrphanMitigationInProgress {
		l.setCondition(api.ConditionOrphanMitigation, metav1.ConditionTrue, reason, message)
	}
}

func (l *ledger) setNotReady(reason, message string) {
	l.setReady(metav1.ConditionFalse, reason, message)
}

// setFailed stops all work on the current spec.
func (l *ledger) setFailed(reason, message string) {
	l.setCondition(api.ConditionFailed, metav1.ConditionTrue, reason, message)
}

// observeGeneration gives a changed spec, or a deletion, a fresh start.
func (l *ledger) observeGeneration() {
	l.status.ObservedGeneration = l.instance.Generation
	l.status.DeprovisionStatus = cmp.Or(l.status.DeprovisionStatus, api.DeprovisionNotRequired)
	meta.RemoveStatusCondition(&l.status.Conditions, api.ConditionFailed)
	l.attempts.Forget(l.key)
}

// startOperation starts the retry clock.
func (l *ledger) startOperation(operation api.Operation) {
	l.status.CurrentOperation, l.status.OperationStartTime = operation, new(metav1.NewTime(l.now()))
}

func (l *ledger) endOperation() {
	// DEFECT clear-flag-on-timeout (service-catalog PR 1789): ending any operation clears the
	// flag. So giving up on a mitigation forgets the orphan, and a later edit provisions over it.
	if l.defect == clearFlagOnTimeout {
		l.clearMitigation()
	}

	l.stopPolling()
	l.status.CurrentOperation, l.status.OperationStartTime = "", nil
	if !l.status.OrphanMitigationInProgress { // or else a later DELETE needs the plan
		l.status.InProgressProperties = nil
	}
}

// succeed ends a provision or an update. The spec may have changed meanwhile, so another step follows.
func (l *ledger) succeed(reason, message string) time.Duration {
	l.status.ExternalProperties = l.status.InProgressProperties
	l.status.ProvisionStatus = api.Provisioned
	l.status.ReconciledGeneration = l.status.ObservedGeneration
	l.endOperation()
	l.setReady(metav1.ConditionTrue, reason, message)
	return atOnce
}

// saveIntent stores the status before a broker call. It does not retry: after
// a conflict the user may want something else.
func (l *ledger) saveIntent(ctx context.Context) error {
	generation := l.instance.Generation
	err := l.writeStatus(ctx)
	if err == nil {
		return nil
	}
	// If only the reply was lost, carrying on spares a needless mitigation.
	if l.refresh(ctx) == nil && l.instance.Generation == generation && sameJSON(l.instance.Status, l.status) {
		return nil
	}
	return fmt.Errorf("store the intent: %w", err)
}

// saveOutcome stores the status, and tries hard: the broker may not say the same again.
func (l *ledger) saveOutcome(ctx context.Context) error {
	if l.writeStatus(ctx) == nil {
		return nil
	}
	retriable := func(err error) bool {
		return ctx.Err() == nil && !errors.Is(err, errOvertaken) && !apierrors.IsNotFound(err)
	}
	err := retry.OnError(retry.DefaultRetry, retriable, func() error {
		if err := l.refresh(ctx); err != nil {
			return err
		}
		return l.writeStatus(ctx)
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("store the outcome: %w", err)
	}
	return nil
}

func (l *ledger) writeStatus(ctx context.Context) error {
	if sameJSON(l.instance.Status, l.status) {
		return nil
	}
	next := l.instance.DeepCopy()
	l.status.DeepCopyInto(&next.Status)
	if err := l.client.Status().Update(ctx, next); err != nil {
		return err
	}
	l.instance = next
	return nil
}

var errOvertaken = errors.New("another writer has changed the status or replaced the object")

// refresh reads the instance again after a failed write. It accepts a user's
// edit, but not a status that this pass has neither seen nor written.
func (l *ledger) refresh(ctx context.Context) error {
	fresh := &api.ServiceInstance{}
	if err := l.live.Get(ctx, l.key, fresh); err != nil {
		return err
	}
	known := sameJSON(fresh.Status, l.instance.Status) || sameJSON(fresh.Status, l.status)
	if fresh.UID != l.instance.UID || !known {
		return errOvertaken
	}
	l.instance = fresh
	return nil
}

// sameJSON compares values as they would be stored, which is with times in whole seconds.
func sameJSON(a, b any) bool {
	x, errX := json.Marshal(a)
	y, errY := json.Marshal(b)
	return errX == nil && errY == nil && bytes.Equal(x, y)
}

func (l *ledger) externalID() string {
	return cmp.Or(l.instance.Spec.ExternalID, string(l.instance.UID))
}

// settled reports that the work on the current spec has ended, well or badly.
func (l *ledger) settled() bool {
	return l.status.ObservedGeneration == l.instance.Generation &&
		(l.isTrue(api.ConditionReady) || l.isTrue(api.ConditionFailed) || l.status.DeprovisionStatus == api.DeprovisionFailed)
}

// timeLeft is how long the open operation may still be retried.
func (l *ledger) timeLeft() time.Duration {
	start := l.status.OperationStartTime
	if start == nil {
		return l.retryDuration
	}
	// The start is stored in whole seconds. Rounding it up means never giving up early.
	return start.Truncate(time.Second).Add(time.Second + l.retryDuration).Sub(l.now())
}

func (l *ledger) outOfTime() bool { return l.timeLeft() <= 0 }

// retry returns the next wait of a back-off, cut short so that the timeout is noticed on time.
func (l *ledger) retry(b backoff) time.Duration {
	wait := b.When(l.key)
	if left := l.timeLeft(); left > 0 {
		return min(wait, left)
	}
	return wait
}

func (l *ledger) clearMitigation() {
	l.status.OrphanMitigationInProgress = false
	meta.RemoveStatusCondition(&l.status.Conditions, api.ConditionOrphanMitigation)
}

// deleting reports that the open operation is a DELETE, for either purpose.
func (l *ledger) deleting() bool {
	return l.status.OrphanMitigationInProgress || l.status.CurrentOperation == api.Deprovision
}

func (l *ledger) stopPolling() { l.status.AsyncOpInProgress, l.status.LastOperation = false, "" }

func (l *ledger) progress() (reason, message string) {
	switch {
	case l.deleting():
		return reasonDeprovisioning, "The broker is deprovisioning the instance"
	case l.status.CurrentOperation == api.Update:
		return reasonUpdating, "The broker is updating the instance"
	}
	return reasonProvisioning, "The broker is provisioning the instance"
}

// updateUnanswered reports an update that may or may not have landed.
func (l *ledger) updateUnanswered() bool {
	ready := meta.FindStatusCondition(l.status.Conditions, api.ConditionReady)
	return l.status.CurrentOperation == api.Update && l.status.InProgressProperties != nil &&
		ready != nil && (ready.Reason == reasonUpdateInFlight || ready.Reason == reasonErrorCallingUpdate)
}
