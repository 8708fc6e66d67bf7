package hunt

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

func TestTheFirstOfEachSortGoesAhead(t *testing.T) {
	b := &base{hunt: newHunt(Options{}), weight: favoured}
	for i, sort := range []string{"common", "common", "common", "rare"} {
		b.enqueue(&item{base: b, family: coverage.World, sort: sort, name: string(rune('a' + i)), order: uint64(i) + 1})
	}
	var sorts []string
	for it := b.pick(); it != nil; it = b.pick() {
		sorts = append(sorts, it.sort)
	}
	if want := []string{"common", "rare", "common", "common"}; !slices.Equal(sorts, want) {
		t.Errorf("got %v, want %v", sorts, want)
	}
}

func TestASampleByItselfDoesNotStandForOneThatIsUsed(t *testing.T) {
	const (
		head  = "apiVersion: unsettle.dev/v1\nkind: Scenario\nsteps:\n"
		theme = "- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}}\n"
		user  = "- apply: {apiVersion: v1, kind: Pod, metadata: {name: shop}, spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: dark}}]}]}}\n"
	)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"unsettle.yaml": "apiVersion: unsettle.dev/v1\nkind: Config\ncontrollers: [{name: main, command: [sleep]}]\n",
		"theme.yaml":    head + theme, "used.yaml": head + theme + user,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := load.Load([]string{dir}, load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := newHunt(Options{Starts: Starts{FromSamples: sources}})
	h.begin()
	got := sets.New[string]()
	for _, it := range h.waiting {
		got.Insert(it.subject.GetName() + it.suffix)
	}
	if want := sets.New("dark by itself", "shop"); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
