package assets

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
)

func TestAModuleForKubernetesTakesThePublishedParts(t *testing.T) {
	text, err := moduleFor("v1.35.2", []byte("module k8s.io/kubernetes\ngo 1.25.0\nrequire k8s.io/api v0.0.0\nreplace k8s.io/api => ./staging/src/k8s.io/api\n"))
	for _, want := range []string{"module servers", "k8s.io/kubernetes v1.35.2", "k8s.io/api => k8s.io/api v0.35.2"} {
		if err != nil || !strings.Contains(string(text), want) {
			t.Errorf("want %q, got %v and:\n%s", want, err, text)
		}
	}
}

func BenchmarkBuildFromSource(b *testing.B) {
	dir := b.TempDir()
	if err := fromSource(b.Context(), dir, DefaultVersion, programs, io.Discard); err != nil {
		b.Fatal(err)
	}
	if got := releaseOf(b.Context(), filepath.Join(dir, apiServer)); got != DefaultVersion {
		b.Errorf("the API server is of the release %q", got)
	}
}
