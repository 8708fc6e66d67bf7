package moves

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/points"
	"github.com/unsettle-k8s/unsettle/internal/search/story"
	"github.com/unsettle-k8s/unsettle/internal/state"
	"github.com/unsettle-k8s/unsettle/internal/values"

	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
)

// worldOf returns a sample's story, with a run of it that was recorded for the laws.
func worldOf(t *testing.T) (*load.Source, World) {
	t.Helper()
	sources, err := load.Load([]string{"../../../e2e/testdata/depot/checks.yaml"}, load.Options{InProcess: []string{"depot"}})
	if err != nil {
		t.Fatal(err)
	}
	packed, err := os.ReadFile("../../oracle/testdata/laws/fights-the-autoscaler-legally.json.gz")
	if err != nil {
		t.Fatal(err)
	}
	zip, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(zip)
	var run struct{ History *history.History }
	if err := cmp.Or(err, utiljson.Unmarshal(text, &run)); err != nil {
		t.Fatal(err)
	}
	run.History.Entries = append(run.History.Entries, history.Entry{Request: &history.Request{Actor: history.Controller, Fake: "cms"}},
		history.Entry{Request: &history.Request{Actor: history.Controller, Verb: "list", Group: "example.com", Resource: "depots", AnyVersion: true}})
	// It also has pods that are called, on two nodes, and a job that has finished.
	pod := func(name, node, restartPolicy string, status object) history.Entry {
		made := values.NewObject("Pod", name, object{"spec": object{"nodeName": node, "restartPolicy": restartPolicy}, "status": status})
		made.SetNamespace(run.History.Namespace)
		made.SetUID(types.UID(name))
		return history.Entry{Revision: &history.Revision{Object: made.Unstructured, Author: history.Kubernetes}}
	}
	run.History.Entries = append(run.History.Entries, history.Entry{Request: &history.Request{Actor: history.Controller, Fake: "cms", Op: "any", Pod: "ns/db-0"}},
		pod("db-0", "other", "Always", object{"phase": "Running", "conditions": []any{object{"type": "Ready", "status": "True"}}}),
		pod("migrate", "other", "Never", object{"phase": "Succeeded"}))
	base := sources[0].Value()
	base.Steps, base.Checks, base.Fakes = base.Steps[:1], nil, []scenario.Fake{{Name: "cms", HTTP: &scenario.HTTP{Routes: []scenario.Route{{Route: httpfake.Route{Name: "any", Path: "/*"}}}}}}
	samples := *base.Steps[0].Apply
	samples[0].SetLabels(map[string]string{"picked": "yes"})
	s := story.Creating(base, samples[len(samples)-1], sources[0].Sample.Kinds, story.Settle)
	everyday := lists.Keep(values.Surroundings{}.Edits(s.Subject, sources[0].Sample.Kinds), func(e values.Edit) bool { return e.Everyday })
	return sources[0], World{Story: s, State: state.Take(run.History), Pace: Pace{Patience: scenario.Duration(scenario.DefaultPatience)}, Everyday: everyday}
}

// Each kind is offered somewhere, and whatever moves and faults are put together make a file that loads.
func TestMovesCombine(t *testing.T) {
	source, plain := worldOf(t)
	edits := values.Surroundings{}.Edits(plain.Story.Subject, source.Sample.Kinds)
	random, offered := rand.New(rand.NewPCG(1, 1)), sets.New[string]()
	for range 300 {
		w := plain
		w.subject().SetFinalizers([]string{"example.com/hold"}[:random.IntN(2)])
		if random.IntN(2) == 0 {
			w.Story = w.Inputs(edits[random.IntN(len(edits))])
		}
		for range 3 {
			offers := w.Offers()
			for _, offer := range offers {
				offered.Insert(offer.Name)
			}
			if len(offers) > 0 {
				w.Story = offers[random.IntN(len(offers))].Story
			}
		}
		found := points.Find(w.Story, []*history.History{w.History}, state.Noise{}).Points
		for _, s := range []story.Story{w.Story, points.In(w.Story, found[random.IntN(len(found))])} {
			if _, err := source.Derive(s.Scenario(), "/found/s.yaml"); err != nil {
				t.Fatalf("%s: %v", s, err)
			}
		}
	}
	for _, kind := range kinds {
		if !offered.Has(kind.Name) {
			t.Errorf("%q was never offered", kind.Name)
		}
	}
}
