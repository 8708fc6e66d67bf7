package process

import (
	"context"
	"errors"
	"strings"
	"testing"
)

func TestOutput(t *testing.T) {
	if out, err := Output(t.Context(), t.TempDir(), "sh", "-c", "echo noise >&2; echo text"); string(out) != "text\n" || err != nil {
		t.Errorf("got %q, %v", out, err)
	}
	if _, err := Output(t.Context(), "", "sh", "-c", "echo why >&2; exit 2"); err == nil || !strings.Contains(err.Error(), "exit status 2. Its last log lines:\n  why") {
		t.Errorf("got %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Output(ended, "", "sleep", "600"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
