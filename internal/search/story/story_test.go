package story

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/values"
)

func sample() Story {
	subject := values.NewObject("ConfigMap", "a", map[string]any{"data": map[string]any{"size": "1"}})
	catalog, _ := kinds.Known(nil)
	return Creating(scenario.Scenario{Steps: []scenario.Step{Apply(values.NewObject("Secret", "login", nil), subject)}}, subject, catalog, Settle)
}

func stepsOf(s Story) (texts []string) {
	for _, step := range s.Scenario().Steps {
		texts = append(texts, step.String())
	}
	return texts
}

func fault(name string, role Role) Move {
	inject := scenario.Step{Inject: &scenario.Fault{Name: "f", Do: scenario.Hold}}
	return Move{Name: name, Role: role, Early: true, Steps: []scenario.Step{inject}, Meanwhile: []scenario.Step{{Heal: "f"}}}
}

// randomStory has up to eight moves of every shape.
func randomStory(random *rand.Rand) Story {
	s := sample()
	for i := range random.IntN(9) {
		name := fmt.Sprint("move", i)
		m := Move{Name: name, Waits: []scenario.Step{Settle}}
		switch random.IntN(5) {
		case 0:
			m = Move{Name: name, Early: true, Edit: &values.Edit{Path: values.Path{"data", name}, Value: "x"}}
		case 1:
			m.Edit, m.AtOnce = &values.Edit{Path: values.Path{"data", name}, Value: "y"}, random.IntN(2) == 0
		case 2:
			m.Steps = []scenario.Step{Control(scenario.Restart)}
		case 3:
			m = fault(name, Fault)
		default:
			m = fault(name, Disturbance)
		}
		s = s.With(m)
	}
	return s
}

func TestLayout(t *testing.T) {
	edit := &values.Edit{Path: values.Path{"data", "size"}, Value: "2"}
	for name, c := range map[string]struct {
		story Story
		want  string
	}{
		"as it is written":        {sample(), "apply Secret/login; apply ConfigMap/a; settle"},
		"with b":                  {sample().With(Move{Name: "b", Edit: edit, Early: true}), "apply Secret/login; apply ConfigMap/a; settle"},
		"after b":                 {sample().With(Move{Name: "b", Edit: edit, AtOnce: true}), `apply Secret/login; apply ConfigMap/a; patch ConfigMap/a {"data":{"size":"2"}}`},
		`under the fault "b + c"`: {sample().With(fault("b", Fault)).With(fault("c", Fault)), "apply Secret/login; inject f; inject f-again; apply ConfigMap/a; heal f; heal f-again; settle"},
	} {
		if got := strings.Join(stepsOf(c.story), "; "); got != c.want || c.story.String() != name {
			t.Errorf("%s: got %q, with %s", name, c.story, got)
		}
	}
}

func TestAStoryIsAValue(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		s := randomStory(random)
		before := stepsOf(s)
		s.With(fault("more", Fault))
		s.Without("move0")
		s.Expecting(Place{len(s.Moves) - 1, 1}, nil, time.Second)
		Shrink(s, func(Story) bool { return random.IntN(2) == 0 })
		if after := stepsOf(s); !slices.Equal(before, after) {
			t.Fatalf("%q became %q", before, after)
		}
	}
}

func TestTheStepsOfAStoryLeadToItsInput(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	catalog, _ := kinds.Known(nil)
	for range 300 {
		s := randomStory(random)
		steps, places := s.Layout()
		objects := scenario.ObjectsAfter(steps, catalog)
		if got := objects[len(objects)-1].Object; !reflect.DeepEqual(got, s.Input().Object) || len(places) != len(steps) {
			t.Fatalf("%q ends with %v, want %v", stepsOf(s), got, s.Input().Object)
		}
		armed := sets.New[string]()
		for _, step := range steps {
			if step.Inject != nil && armed.Has(step.Inject.Name) || step.Heal != "" && !armed.Has(step.Heal) {
				t.Fatalf("%q mixes its faults up", stepsOf(s))
			} else if step.Inject != nil {
				armed.Insert(step.Inject.Name)
			}
		}
	}
}

func TestShrinkLeavesJustTheMovesThatMatter(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		s := randomStory(random)
		needed := slices.DeleteFunc(s.Names(Disturbance, Fault), func(string) bool { return random.IntN(3) > 0 })
		small := Shrink(s, func(candidate Story) bool { return sets.New(candidate.Names(Disturbance, Fault)...).HasAll(needed...) })
		if got := small.Names(Disturbance, Fault); !slices.Equal(got, needed) || !small.Has(func(m Move) bool { return m.Creates }) {
			t.Fatalf("%s shrank to %q, want %q", s, got, needed)
		}
	}
}

func TestShrinkBlamesTimeForWhatATimerDoes(t *testing.T) {
	twin := Move{Name: "a twin comes", Steps: []scenario.Step{{Advance: scenario.Duration(time.Hour)}, Apply(values.NewObject("ConfigMap", "b", nil))}}
	small := Shrink(sample().With(twin), func(s Story) bool { return slices.Contains(stepsOf(s), "advance 1h") })
	if small.String() != "after time passes" {
		t.Errorf("got %s", small)
	}
}

func TestShrinkBlamesABlockForWhatItsFieldDoesNotBring(t *testing.T) {
	block := values.Edit{Path: values.Path{"spec", "tls"}, Value: map[string]any{"secret": "a"}}
	field := values.Edit{Path: values.Path{"spec", "tls", "port"}, Value: int64(1), Frame: []values.Edit{block}}
	s := sample().With(Move{Name: field.String(), Edit: &field, Early: true})
	for want, needed := range map[string]values.Path{"with " + block.String(): block.Path, "with " + field.String(): field.Path} {
		if small := Shrink(s, func(s Story) bool { return needed.In(s.Input().Object) != nil }); small.String() != want {
			t.Errorf("got %s, want %s", small, want)
		}
	}
}

func TestAStoryKeepsTheInvariantsThatStillApply(t *testing.T) {
	s := sample()
	s.Base.Invariants = []scenario.Invariant{
		{Name: "stays", Always: Expr("get('Secret', 'login') != null")}, {Name: "few", Always: Expr("list('Secret').size() < 3")}, {Name: "ends", Eventually: Expr("true")},
	}
	deletion := []scenario.Step{{Delete: &scenario.Delete{Ref: s.Ref}}}
	for want, m := range map[string]Move{"stays few ends": {Role: Fault}, "stays few": {}, "few ends": {Steps: deletion, Judging: Judging{EndsHealthy: true}}} {
		var got []string
		m.Name = "more"
		for _, i := range s.With(m).Scenario().Invariants {
			got = append(got, i.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}
