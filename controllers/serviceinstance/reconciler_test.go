package serviceinstance

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/unsettle-k8s/unsettle/controllers/serviceinstance/api"
	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

const (
	putSmall, putLarge       = "provision small", "provision large"
	deleteSmall, deleteLarge = "deprovision small", "deprovision large"

	readySmall = "Ready=True/ProvisionedSuccessfully Required [small ready]"
	readyLarge = "Ready=True/ProvisionedSuccessfully Required [large ready]"
	updated    = "Ready=True/InstanceUpdatedSuccessfully Required [large ready]"
	forever    = 1000
)

var allAsync = ops{Provision: broker.Succeed, Update: broker.Succeed, Deprovision: broker.Succeed}

func TestLifecycle(t *testing.T) {
	for name, operations := range map[string]ops{"sync": {}, "async": allAsync} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", operations)
			w.run()
			w.want(readySmall, putSmall)
			if _, ok := w.broker.State().Instances["uid"]; !ok || w.get().Spec.ExternalID != "uid" {
				t.Errorf("the external id is %q, want the UID", w.get().Spec.ExternalID)
			}
			w.editPlan("huge")
			w.run()
			w.want("Ready=False/ReferencesNonexistentServicePlan Required [small ready]")
			w.editPlan("large")
			w.run()
			w.want(updated, "update large")
			w.delete()
			w.run()
			w.want("gone", deleteLarge)
		})
	}
}

func TestProvisionRepliesThatMitigate(t *testing.T) {
	for name, fault := range map[string]http.HandlerFunc{
		"500":           respond(500, "{}"),
		"other 2xx":     respond(204, ""),
		"malformed 201": respond(201, "<html>"),
		"malformed 202": respond(202, "null"),
		"dropped":       drop,
		"timeout":       func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", ops{})
			if name == "timeout" {
				w.brokers.http.Timeout = 500 * time.Millisecond
			}
			w.inject("provision", 1, w.applied(fault))
			w.run()
			w.want(readySmall, putSmall, deleteSmall, putSmall)
		})
	}
}

func TestProvisionRepliesThatDoNotMitigate(t *testing.T) {
	const retrying = "Ready=False/ProvisionCallFailed NotRequired"
	for name, tc := range map[string]struct {
		fault http.HandlerFunc
		want  string
	}{
		"400":           {respond(400, "{}"), "Ready=False/ProvisionCallFailed Failed=True/ClusterServiceBrokerReturnedFailure NotRequired"},
		"408":           {respond(408, "{}"), retrying},
		"422":           {respond(422, `{"error": "ConcurrencyError"}`), retrying},
		"302":           {respond(302, ""), retrying},
		"malformed 200": {respond(200, "[]"), retrying},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", ops{})
			w.inject("provision", forever, tc.fault)
			w.run()
			w.want(tc.want, putSmall)
			w.delete()
			w.run()
			w.want("gone")
		})
	}
}

func TestPollReplies(t *testing.T) {
	const mitigated = "Ready=False/OrphanMitigationSuccessful Failed=True/"
	for name, tc := range map[string]struct {
		fault       http.HandlerFunc
		first, last string
	}{
		"failed": {respond(200, `{"state": "failed"}`), mitigated + "ProvisionCallFailed Succeeded", mitigated + "ProvisionCallFailed Succeeded"},
		"400":    {respond(400, "{}"), mitigated + "ErrorPollingLastOperation Succeeded", mitigated + "ErrorPollingLastOperation Succeeded"},
		"410":    {respond(410, "{}"), "Ready=False/ErrorPollingLastOperation Required [small creating]", mitigated + "ErrorReconciliationRetryTimeout Succeeded"},
		"slow":   {respond(200, `{"state": "in progress"}`), "Ready=False/Provisioning Required [small creating]", mitigated + "ErrorReconciliationRetryTimeout Succeeded"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, "", ops{Provision: broker.InProgress})
			w.inject("poll", forever, tc.fault)
			w.run()
			if got := w.summary(); got != tc.first {
				t.Errorf("within the retry duration:\n got %s\nwant %s", got, tc.first)
			}
			w.runOutOfTime()
			w.want(tc.last, putSmall, deleteSmall)
		})
	}
}

func TestUnreachableBrokerNeedsNoDelete(t *testing.T) {
	w := newWorld(t, "", ops{})
	_, err := w.brokers.find(t.Context(), "db")
	w.must(err)
	w.server.Close()
	w.run()
	w.want("Ready=False/ErrorCallingProvision NotRequired")
	w.runOutOfTime()
	w.want("Ready=False/ErrorCallingProvision Failed=True/ErrorReconciliationRetryTimeout NotRequired")
}

func TestFailedUpdateKeepsTheInstance(t *testing.T) {
	w := newWorld(t, "", ops{Update: broker.Fail})
	w.run()
	w.editPlan("large")
	w.inject("update", 2, respond(500, "{}"))
	w.run()
	w.want("Ready=False/UpdateInstanceCallFailed Failed=True/UpdateInstanceCallFailed Required [small ready]", putSmall, "update large")
	w.delete()
	w.run()
	w.want("gone", deleteSmall)
}

func TestFailedDeprovisionKeepsTheObject(t *testing.T) {
	w := newWorld(t, "", ops{Deprovision: broker.Fail})
	w.run()
	w.delete()
	w.run()
	w.runOutOfTime()
	w.want("Ready=Unknown/DeprovisionCallFailed Failed=True/ErrorReconciliationRetryTimeout Failed [small ready]", putSmall, deleteSmall)
}

// stuckMitigating returns a world with an orphan that the broker refuses to delete.
func stuckMitigating(t *testing.T, defect string) *world {
	w := newWorld(t, defect, ops{})
	w.inject("provision", 1, w.applied(respond(500, "{}")))
	w.inject("deprovision", forever, respond(500, "{}"))
	w.run()
	return w
}

func TestMitigationKeepsItsCause(t *testing.T) {
	for defect, cause := range map[string]string{"none": "ProvisionCallFailed", genericReason: "DeprovisionCallFailed"} {
		stuckMitigating(t, defect).want(
			"Ready=Unknown/DeprovisionCallFailed OrphanMitigation=True/"+cause+" Required [small ready]", putSmall, deleteSmall)
	}
}

func TestEditAfterMitigationWasGivenUp(t *testing.T) {
	const givenUp = "Ready=Unknown/OrphanMitigationFailed OrphanMitigation=True/ProvisionCallFailed Failed [small ready]"
	w := stuckMitigating(t, "")
	w.runOutOfTime()
	w.editPlan("large")
	w.run()
	w.want(givenUp, putSmall, deleteSmall)
	w.inject("deprovision", 0, nil)
	w.delete()
	w.run()
	w.want("gone", deleteSmall)

	w = stuckMitigating(t, clearFlagOnTimeout)
	w.runOutOfTime()
	w.want("Ready=Unknown/OrphanMitigationFailed Failed [small ready]", putSmall, deleteSmall)
	w.editPlan("large")
	w.run()
	w.want("Ready=False/ProvisionCallFailed NotRequired [small ready]", putLarge)
}

func TestDeletionTakesOverFromMitigation(t *testing.T) {
	w := stuckMitigating(t, "")
	w.delete()
	w.run()
	w.want("Ready=Unknown/DeprovisionCallFailed Required [small ready]", putSmall, deleteSmall)
	w.inject("deprovision", 0, nil)
	w.run()
	w.want("gone", deleteSmall)
}

func TestPlanEditWhileAProvisionFails(t *testing.T) {
	for defect, tc := range map[string]struct {
		want  string
		calls []string
	}{
		"none":       {readyLarge, []string{putSmall, deleteSmall, putLarge}},
		planFromSpec: {readyLarge + ` breach: plan_id is "large", want "small"`, []string{putSmall, deleteLarge, putLarge}},
		noMitigation: {"Ready=False/ProvisionCallFailed NotRequired [small failed]", []string{putSmall, putLarge}},
	} {
		t.Run(defect, func(t *testing.T) {
			w := newWorld(t, defect, ops{Provision: broker.InProgress})
			w.run()
			w.editPlan("large")
			w.change(broker.Change{Finish: broker.Fail, Operations: ops{Provision: broker.Sync}})
			w.run()
			w.want(tc.want, tc.calls...)
		})
	}
}

func TestNoMitigationLeaks(t *testing.T) {
	w := newWorld(t, noMitigation, ops{Provision: broker.Fail})
	w.run()
	w.delete()
	w.run()
	w.want("gone [small failed]", putSmall)
}

func TestOldObjectWithOnlyTheFlag(t *testing.T) {
	w := newWorld(t, "", ops{})
	w.change(broker.Change{Seed: &broker.Seed{ID: "uid", State: broker.Failed}})
	old := w.get()
	old.Status.OrphanMitigationInProgress = true
	w.must(w.api.Status().Update(t.Context(), old))
	w.inject("deprovision", forever, respond(500, "{}"))
	w.run()
	w.want("Ready=Unknown/DeprovisionCallFailed OrphanMitigation=True/StartingInstanceOrphanMitigation Required [small failed]", deleteSmall)
	w.inject("deprovision", 0, nil)
	w.run()
	w.want(readySmall, deleteSmall, putSmall)
}

func TestBackoffGrowsAcrossMitigations(t *testing.T) {
	w := newWorld(t, "", ops{})
	w.inject("provision", 3, respond(500, "{}"))
	if got, want := w.run(), []time.Duration{firstRetry, 2 * firstRetry, 4 * firstRetry}; !slices.Equal(got, want) {
		t.Errorf("the waits are %v, want %v", got, want)
	}
}

func TestOnlyInputWakesTheController(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(*api.ServiceInstance)
		want bool
	}{
		"status":     {func(i *api.ServiceInstance) { i.Status.AsyncOpInProgress = true }, false},
		"spec":       {func(i *api.ServiceInstance) { i.Generation++ }, true},
		"replaced":   {func(i *api.ServiceInstance) { i.UID = "other" }, true},
		"annotation": {func(i *api.ServiceInstance) { i.Annotations = map[string]string{"a": "b"} }, true},
		"old flag":   {func(i *api.ServiceInstance) { i.Status.OrphanMitigationInProgress = true }, true},
	} {
		edited := &api.ServiceInstance{}
		tc.edit(edited)
		if got := inputChanged(event.UpdateEvent{ObjectOld: &api.ServiceInstance{}, ObjectNew: edited}); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestBrokerIsReadyOnceItsCatalogIsFetched(t *testing.T) {
	w := newWorld(t, "", ops{})
	w.inject("catalog", 1, respond(503, "{}"))
	r := &brokerReconciler{client: w.api, brokers: w.brokers}
	for _, want := range []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionTrue} {
		name := client.ObjectKey{Name: "broker"}
		_, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: name})
		var got api.ClusterServiceBroker
		w.must(w.api.Get(t.Context(), name, &got))
		if !meta.IsStatusConditionPresentAndEqual(got.Status.Conditions, api.ConditionReady, want) || (err == nil) != (want == metav1.ConditionTrue) {
			t.Errorf("got %+v and error %v, want Ready=%s", got.Status, err, want)
		}
	}
}

func TestSettings(t *testing.T) {
	t.Setenv("RECONCILIATION_RETRY_DURATION", "2s")
	t.Setenv("OSB_API_REQUEST_TIMEOUT", "60")
	s, err := settingsFromEnv()
	if s.retryDuration != 2*time.Second || err == nil || !strings.Contains(err.Error(), "OSB_API_REQUEST_TIMEOUT") {
		t.Errorf("got %+v and error %v", s, err)
	}
}
