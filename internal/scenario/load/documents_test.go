package load

import (
	"fmt"
	"testing"
)

func TestNoDocumentIsDropped(t *testing.T) {
	const (
		sound      = scenarioHead + oneStep + "---\n"
		invariants = "invariants: [{name: a, always: 'true'}]\n"
		config     = configHead + oneController
		noKind     = "this document has no `kind`"
	)
	for name, tc := range map[string]struct {
		files tree
		want  string
	}{
		"no header":                {tree{"s.yaml": sound + oneStep}, "s.yaml:5: " + noKind},
		"stray separator":          {tree{"s.yaml": sound + "deadline: 5s\n"}, "s.yaml:5: " + noKind},
		"a list of steps":          {tree{"s.yaml": sound + "- settle: {}\n"}, "s.yaml:5: " + noKind},
		"misspelt keys":            {tree{"s.yaml": sound + "apiversion: unsettle.dev/v1\nKind: Scenario\n" + oneStep}, "s.yaml:5: " + noKind},
		"misspelt kind and group":  {tree{"s.yaml": sound + "apiVersion: unsetle.dev/v1\nkind: Senario\n" + oneStep}, `s.yaml:6: unknown kind "Senario"`},
		"invariants of no version": {tree{"s.yaml": sound + "kind: Invariants\n" + invariants}, "s.yaml:5: want `apiVersion"},
		"invariants not included":  {tree{"s.yaml": sound + invariantsHead + invariants}, "s.yaml:5: no scenario includes these invariants"},
		"config not used":          {tree{"s.yaml": sound + config}, "s.yaml:5: no scenario uses this config"},
		"in a config":              {tree{"s.yaml": sound, "unsettle.yaml": config + "---\nquiet: 1s\n"}, "unsettle.yaml:5: " + noKind},
		"in invariants":            {tree{"s.yaml": scenarioHead + oneStep + "include: [i.yaml]\n", "i.yaml": invariantsHead + "---\n" + invariants}, "i.yaml:4: " + noKind},
		"in a manifest":            {tree{"s.yaml": sound, "crd.yaml": configMap("a") + "---\n" + invariantsHead + invariants}, "crd.yaml:3: a document of kind Invariants has no effect"},
		"in an applied file":       {tree{"s.yaml": scenarioHead + "steps: [{apply: a.yaml}]\n", "a.yaml": configMap("a") + "---\n" + config}, "a.yaml:3: a document of kind Config has no effect"},
		"a whole file in a folder": {tree{"s.yaml": sound, "t.yaml": oneStep}, "t.yaml:1: " + noKind},

		"objects beside":     {tree{"s.yaml": scenarioHead + "steps: [{apply: s.yaml}]\n---\n" + configMap("a")}, ""},
		"all in one":         {tree{"s.yaml": scenarioHead + oneStep + "config: s.yaml\ninclude: [s.yaml]\n---\n" + config + "---\n" + invariantsHead + invariants}, ""},
		"anchors":            {tree{"s.yaml": "shared: &step {settle: {}}\n---\n" + scenarioHead + "steps: [*step]\n"}, ""},
		"a folder of both":   {tree{"s.yaml": sound, "unsettle.yaml": config + "manifests: [.]\n", "i.yaml": invariantsHead + invariants}, ""},
		"other tools' files": {tree{"s.yaml": sound, "ci.yaml": "steps: [{run: make}]\n", "values.yaml": "site: unsettle.dev\n"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			tc.files.enter(t)
			if _, err := Load([]string{"."}, Options{}); tc.want == "" {
				must(t, err)
			} else {
				wantMistakes(t, err, tc.want)
			}
		})
	}
}

func TestInvariantsBesideAConfigAreNoted(t *testing.T) {
	files := tree{"s.yaml": scenarioHead + oneStep, "unsettle.yaml": configHead + oneController + "---\n" + invariantsHead}
	equal(t, "the notices", fmt.Sprint(files.load(t, Options{}, "s.yaml")[0].Sample.Notices),
		"[unsettle.yaml:5: no scenario includes these invariants; add `include: [unsettle.yaml]`]")
}

func TestUTF16NeedsItsMark(t *testing.T) {
	wantMistakes(t, refusal(t, tree{"s.yaml": "k\x00i\x00n\x00d\x00"}), "s.yaml:1: this is not text in UTF-8, or in UTF-16 with a byte order mark")
}
