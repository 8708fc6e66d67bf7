package hunt

import (
	"slices"
	"testing"
)

func TestAStoryThatDeletesDropsAnAlwaysThatGets(t *testing.T) {
	const invariants = `invariants:
- {name: stays, always: "get('ConfigMap', 'dark').metadata.name == 'dark'"}
- {name: few, always: "list('ConfigMap').size() < 3"}
`
	b := begun(t, theme+invariants).waiting[0].base
	kept := func(d draft) (names []string) {
		s := story{base: b, write: func(story) draft { return d }}
		for _, i := range s.Scenario().Invariants {
			names = append(names, i.Name)
		}
		return names
	}
	if got := kept(draft{}); !slices.Equal(got, []string{"stays", "few"}) {
		t.Errorf("with no deletion, it keeps %v", got)
	}
	if got := kept(draft{steps: b.remove(b.subject)}); !slices.Equal(got, []string{"few"}) {
		t.Errorf("with a deletion, it keeps %v", got)
	}
}
