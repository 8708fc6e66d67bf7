package hint

import (
	"regexp"
	"testing"
)

func TestEachHintFitsItsWordsAndNotTheirLookAlikes(t *testing.T) {
	for _, c := range []struct {
		hint         *regexp.Regexp
		fits, misses string
	}{
		{Readiness, "ready", "MetricsReady"},
		{BadIfTrue, "Stalled", "Installed"},
		{BadIfTrue, "NotReady", "NotebookReady"},
		{Phase, "clusterState", "statefulSet"},
		{BadPhase, "Pending", "Running"},
		{Failure, "could not reach the server", "all is well"},
		{Reluctance, "the size is immutable", "the size is 3"},
		{Lack, "No broker offers the class", "the node is being drained"},
		{Final, "status.phase Failed", "status.phase Running"},
		{OfThePast, "status.previousVersion", "status.elasticsearchVersion"},
		{CreateOnlyField, "spec.initScript", "spec.initContainers"},
		{CreateOnlyText, "It is only used when the cluster is first created.", "The number of pods to create."},
		{Paused, "spec.paused=true", "spec.paused=false"},
		{Paused, "spec.managed=false", "spec.managed=true"},
		{Timed, "spec.backup.schedule", "spec.schedulerName"},
		{Timed, "spec.tokenTTL", "spec.throttle"},
		{Election, "--leader-elect-renew-deadline", "--renew-before"},
		{Protecting, "spec.deletionProtection", "spec.replicas"},
		{Naming, "secretName", "image"},
		{NodePort, "nodePort", "port"},
		{NeededOnce, "-join-token", "-initiator"},
	} {
		if !c.hint.MatchString(c.fits) || c.hint.MatchString(c.misses) {
			t.Errorf("%s must fit %q, and not %q", c.hint, c.fits, c.misses)
		}
	}
}
