package cli

import (
	"errors"
	"io/fs"
	"os"
	"testing"
	"testing/fstest"

	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestNodeLogsAreSavedWithoutSecrets(t *testing.T) {
	const begin, end = "stdout F -----BEGIN PRIVATE KEY-----\nstdout F ", "\nstdout F -----END PRIVATE KEY-----\n"
	var raw string
	partly := errors.New("one node did not answer")
	export := func(dir string) error {
		raw = dir
		return errors.Join(partly, os.CopyFS(dir, fstest.MapFS{
			"node/kubelet.log":     {Data: []byte("env KEY=fern-Otter-9023\r\nBearer 0a1b2c3d4e5f6a7b8c9d")},
			"node/pods/0.log":      {Data: []byte(begin + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" + end)},
			"node/pods/0.log.1.gz": {Data: []byte("\x1f\x8b\x08\x00packed")},
		}))
	}
	secrets := redact.In(&scenario.Scenario{Config: &scenario.Config{}, Private: map[string]string{"KEY": "fern-Otter-9023"}}, nil).Unnumbered()
	runDir := t.TempDir()
	dir, err := saveNodeLogs(export, runDir, secrets)
	if !errors.Is(err, partly) {
		t.Errorf("got %v", err)
	}
	for name, want := range map[string]string{
		"kind/node/kubelet.log": "env KEY=REDACTED\r\nBearer REDACTED", "kind/node/pods/0.log": begin + "REDACTED" + end, "kind/node/pods/0.log.1.gz": "",
	} {
		if got, _ := fs.ReadFile(os.DirFS(runDir), name); string(got) != want {
			t.Errorf("%s has %q, want %q", name, got, want)
		}
	}
	if _, err := os.Stat(raw); err == nil {
		t.Error("the exported logs are still there")
	}
	if again, _ := saveNodeLogs(export, runDir, secrets); again == dir {
		t.Error("earlier logs were written over")
	}
}
