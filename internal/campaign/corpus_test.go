package campaign

import (
	"slices"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestVerdictsAreNotTrustedOnceAnyMaskIsGone(t *testing.T) {
	masks := history.Ignored{
		"StatefulSet.spec.template.metadata.annotations", "StatefulSet.spec.template.spec.initContainers",
		"ConfigMap.metadata.annotations", "status.lastBackup",
	}
	before := buildKey("a controller", nil, masks)
	if again := buildKey("a controller", nil, slices.Clone(masks)); again != before {
		t.Errorf("the same masks give %s and %s", before, again)
	}
	for i, mask := range masks {
		if buildKey("a controller", nil, slices.Delete(slices.Clone(masks), i, i+1)) == before {
			t.Errorf("verdicts that left out %s are still trusted", mask)
		}
	}
}
