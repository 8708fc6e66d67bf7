package hunt

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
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

// begun is a hunt that has planned its plain runs for some scenarios, each given from its steps on.
func begun(t *testing.T, scenarios ...string) *hunt {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{"unsettle.yaml": "Config\ncontrollers: [{name: main, command: [sleep]}]\n"}
	for i, text := range scenarios {
		files[strconv.Itoa(i)+".yaml"] = "Scenario\nsteps:\n" + text
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("apiVersion: unsettle.dev/v1\nkind: "+text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := load.Load([]string{dir}, load.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := newHunt(Options{Starts: Starts{FromSamples: sources}})
	h.begin()
	return h
}

const theme = "- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}}\n"

func TestASampleByItselfDoesNotStandForOneThatIsUsed(t *testing.T) {
	const user = "- apply: {apiVersion: v1, kind: Pod, metadata: {name: shop}, spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: dark}}]}]}}\n"
	got := sets.New[string]()
	for _, it := range begun(t, theme, theme+user).waiting {
		got.Insert(it.subject.GetName() + it.suffix)
	}
	if want := sets.New("dark by itself", "shop"); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAScenarioWithExceptionsLendsNoValues(t *testing.T) {
	for settings, lends := range map[string]bool{"": true, "ignore: [data.beat]": false, "disable: [settles]": false} {
		if got := len(begun(t, theme+settings).Samples) > 0; got != lends {
			t.Errorf("%q: lends is %v", settings, got)
		}
	}
}
