package hunt

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

func TestTheFirstOfEachKindGoesAhead(t *testing.T) {
	q, s := newQueue(1), &subject{weight: favoured}
	for i, kind := range []string{"common", "common", "common", "rare"} {
		q.add(task{Trial: search.Trial{Setting: search.Setting{Label: strconv.Itoa(i)}}, subject: s, family: coverage.World, kind: kind, order: uint64(i) + 1})
	}
	var got []string
	for next, _ := q.pick(nil); next != nil; next, _ = q.pick(nil) {
		got = append(got, next.kind)
	}
	if want := []string{"common", "rare", "common", "common"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestEachKindOfObjectHasItsFirstOfAKind(t *testing.T) {
	q, s := newQueue(1), &subject{weight: favoured}
	for i, object := range []string{"Site", "Site", "Site", "Theme"} {
		next := task{subject: s, family: coverage.Inputs, kind: "a long name", order: uint64(i) + 1}
		next.Label, next.Story.Ref.Kind = strconv.Itoa(i), object
		q.add(next)
	}
	var got []string
	for next, _ := q.pick(nil); next != nil; next, _ = q.pick(nil) {
		got = append(got, next.Story.Ref.Kind)
	}
	if want := []string{"Site", "Theme", "Site", "Site"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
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
	h := newHunt(Options{Starts: Starts{FromSamples: sources}}, 1)
	h.begin()
	return h
}

const theme = "- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: dark}}\n"

func TestASampleByItselfDoesNotStandForOneThatIsUsed(t *testing.T) {
	const user = "- apply: {apiVersion: v1, kind: Pod, metadata: {name: shop}, spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: dark}}]}]}}\n"
	got := sets.New[string]()
	for _, it := range begun(t, theme, theme+user).queue.waiting {
		got.Insert(it.Story.Subject.GetName() + it.suffix)
	}
	if want := sets.New("dark by itself", "shop"); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheSameObjectsAreHuntedOnceInEachWorld(t *testing.T) {
	answering := func(code string) string {
		return theme + "fakes: [{name: cloud, hosts: [cloud.example], http: [{name: all, path: /*, reply: {code: " + code + "}}]}]"
	}
	if got := len(begun(t, answering("200"), answering("200"), answering("404")).queue.waiting); got != 2 {
		t.Errorf("%d plain runs, want 2", got)
	}
}

func TestAScenarioWithExceptionsLendsNoValues(t *testing.T) {
	for settings, lends := range map[string]bool{"": true, "ignore: [data.beat]": false, "disable: [settles]": false} {
		if got := len(begun(t, theme+settings).lenders) > 0; got != lends {
			t.Errorf("%q: lends is %v", settings, got)
		}
	}
}

func TestAStoryThatCanTakeUpARunGoesAheadOnlyIfItIsNear(t *testing.T) {
	going := scenario.Mark{1}
	for rank, want := range map[int]string{headStart: "warm", headStart + 1: "cold"} {
		q, s := newQueue(1), &subject{weight: favoured}
		q.push(task{subject: s, family: coverage.World, kind: "cold"})
		q.push(task{subject: s, family: coverage.World, kind: "warm", rank: rank, marks: []scenario.Mark{going}})
		if got, _ := q.pick(sets.New(going)); got.kind != want {
			t.Errorf("at rank %d, got %s", rank, got.kind)
		}
	}
}
