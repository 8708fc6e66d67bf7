package oracle_test

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/search/account"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
)

// titles has that of each recorded run that fails.
var titles = map[string]string{
	"always-write-status.no-needless-writes":       "Controller breaks the rule no-needless-status-write when a Workspace is created",
	"clear-flag-on-timeout.mitigation-times-out":   "ServiceInstance breaks p1-flag-outlives-orphan when a deprovision call fails",
	"cull-on-probe-failure.busy-not-culled":        "Notebook breaks culled-only-when-idle when a kernels call to jupyter fails",
	"generic-reason.delete-during-mitigation":      "ServiceInstance breaks p4-cause-is-kept when a deprovision call to broker fails",
	"ignore-init-containers.init-crash":            "Workspace breaks the rule failing-pod-is-error when container setup crashes",
	"ignore-sidecars.sidecar-crash":                "Workspace breaks the rule failing-pod-is-error when container mesh crashes",
	"no-mitigation.failed-then-deleted":            "Controller breaks p10-nothing-leaks after the ServiceInstance is deleted",
	"null-conditions.controller-down":              "Controller writes invalid conditions when it dies after a StatefulSet create",
	"null-conditions.pod-watch-held":               "Controller writes invalid conditions when the Pod watch lags",
	"null-conditions.status-writes-dropped":        "Controller writes invalid conditions when a Notebook status write fails",
	"plan-from-spec.plan-change-race":              "Controller breaks the rule p7-delete-carries-failed-plan after an edit",
	"recreate-while-terminating.foreground-delete": "Controller breaks no-children-while-terminating after a foreground deletion",
	"spec-writeback.from-the-ui":                   "Pod breaks the rule pod-not-restarted when a Notebook is created",
	"sticky-pending-restart.redirect":              "Workspace breaks the rule restart-pending-only-with-redirect after an edit",
	"lies":                                         "Depot looks healthy after an edit while an image cannot be pulled",
	"stays-broken":                                 "Deployment keeps the old image after an edit while an image cannot be pulled",
	"fights-the-autoscaler":                        "Controller undoes the autoscaler's work after the Deployment is scaled",
	"fights-a-webhook":                             "Depot never becomes healthy when an admission webhook edits its children",
	"misses-a-watch":                               "ConfigMap keeps the old data.HOLDER after the Secret is edited",
	"rolls-to-scale":                               "Healthy pods are replaced after spec.replicas changes",
	"drops-the-claim":                              "PersistentVolumeClaim is deleted with its data after spec.server.image changes",
	"keeps-old-pods":                               "Pods run on with the old ConfigMap after spec.logLevel changes",
	"drops-a-change":                               "Service keeps the old clusterIP after spec.headless changes",
	"ignores-a-field":                              "Depot's spec.sidecar.resources has no effect",
	"waits-in-line":                                "One Depot whose pods do not start holds up the others",
	"polls-them-all":                               "Idle API requests grow faster than the number of Depot objects",
	"relabels":                                     "Deployment is deleted after the controller is upgraded",
	"makes-two":                                    "An extra Service is left behind after the Service is deleted",
	"never-ready":                                  "Depot never becomes healthy when it is created",
	"follows-spec":                                 "ConfigMap keeps the old data.greeting after spec.greeting changes",
	"restores-children":                            "Service does not come back after it is deleted",
	"order-free":                                   "ConfigMap is missing after a referenced ConfigMap is created late",
	"neighbours-apart":                             "Service sends traffic to the wrong pods after a second Site is created",
	"starts-afresh":                                "ConfigMap is missing after the Site is deleted and created again",
	"restart-changes-nothing":                      "Deployment's pods are replaced when the controller restarts",
	"idle-changes-nothing":                         "Controller rewrites the Secret's data.password as time passes",
	"deterministic":                                "Controller rewrites the ConfigMap's data.variables again and again",
	"tells-the-user":                               "Site does not report that it cannot create the Service when it is created",
	"leaves-nothing":                               "Service is left behind after the Site is deleted",
	"nothing-cures-it":                             "ConfigMap keeps the old data.greeting after spec.greeting changes",
}

func checkTitle(t *testing.T, name string, r *finished.Run) {
	t.Helper()
	if len(r.Violations) == 0 || name == "verdicts" { // those test the harness
		return
	}
	if got := account.Of(r, story.Story{}, redact.In(r.Source.Sample, r.History)).Title; got != titles[name] {
		t.Errorf("the title of %q: %q, want %q", name, got, titles[name])
	}
}
