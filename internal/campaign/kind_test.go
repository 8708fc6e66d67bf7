package campaign

import (
	"strings"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestOnlyTheSameFailureIsSeenOnKind(t *testing.T) {
	breaking := func(invariant string) *finished.Run {
		return &finished.Run{Judgement: oracle.Judgement{Violations: []oracle.Violation{{Invariant: invariant}}}}
	}
	finding := report.Finding{Symptoms: breaking("ready").Symptoms()}
	for _, c := range []struct {
		run  *finished.Run
		cut  time.Duration
		want string
	}{
		{breaking("ready"), 0, "seen on kind"},
		{breaking("ready"), time.Hour, "seen on kind: with a short wait in place of 1h"},
		{breaking("other"), 0, "not seen on kind: it failed in another way"},
		{&finished.Run{}, 0, "not seen on kind: the run passed"},
		{&finished.Run{}, time.Hour, "not possible on kind: it rests on 1h"},
		{&finished.Run{Skip: "it needs envtest"}, 0, "not possible on kind"},
	} {
		if got := OnKind(finding, c.run, report.Result{}, scenario.Duration(c.cut)).String(); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
