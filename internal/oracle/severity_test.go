package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/state"
)

func TestHarm(t *testing.T) {
	for _, c := range []struct {
		invariant, key string
		want           any
		harm           coverage.Harm
	}{
		{State, "PersistentVolumeClaim/a times deleted", nil, coverage.DataLoss},
		{"spares-the-healthy", "PersistentVolumeClaim/a", "kept", coverage.DataLoss},
		{"restart-changes-nothing", "Secret/a data.password", state.Secret{}, coverage.DataLoss},
		{"restart-changes-nothing", "Deployment/a spec.template.metadata.annotations.at", "1", coverage.Outage},
		{"no-crash", "", nil, coverage.Outage},
		{"follows-spec", "Deployment/a spec.replicas", int64(2), coverage.Stuck},
		{"follows-spec", "Site/a status.url", "b", coverage.WrongStatus},
		{"follows-spec", "Role/a", nil, coverage.Leak},
		{"follows-spec", "Service/a metadata.labels.team", "blue", coverage.Cosmetic},
	} {
		v := Violation{Invariant: c.invariant, At: 1, Differences: []state.Difference{{Key: c.key, Want: c.want}}}
		if got := v.Harm(&history.History{}); got != c.harm {
			t.Errorf("%s of %s: got %q, want %q", c.invariant, c.key, got, c.harm)
		}
	}
}
