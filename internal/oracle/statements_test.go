package oracle

import (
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
