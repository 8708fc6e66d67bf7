package oracle

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestAStatusComplainsUnderAnyUsualName(t *testing.T) {
	for field, want := range map[string]string{"phase": "phase error", "state": "state error", "stage": "stage error", "logLevel": ""} {
		object := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{field: "error"}}}
		if got := complaintOf(object); got != want {
			t.Errorf("%s: got %q, want %q", field, got, want)
		}
	}
}

func TestAStatusSaysFinishedUnderAnyUsualName(t *testing.T) {
	for _, field := range []string{"phase", "stage", "state", "status"} {
		for word, want := range map[string]bool{"finished": true, "Succeeded": true, "started": false} {
			object := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{field: word}}}
			if got := slices.ContainsFunc(statementsOf(object), statement.finished); got != want {
				t.Errorf("%s: %s: finished is %v, want %v", field, word, got, want)
			}
		}
	}
}
