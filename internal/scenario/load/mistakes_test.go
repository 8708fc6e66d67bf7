package load

import (
	"strings"
	"testing"
)

func refusal(t *testing.T, files tree) error {
	t.Helper()
	files.enter(t)
	_, err := Load([]string{"s.yaml"}, Options{Output: output})
	return err
}

func TestStepMistakes(t *testing.T) {
	inject := func(rest string) string { return "inject: {name: f, " + rest + "}" }
	for _, tc := range []struct{ step, want string }{
		{"aply: x.yaml", `unknown key "aply"; did you mean "apply"?`},
		{"", "a step needs one of apply, patch"},
		{"settle", `want keys and values, not "settle"`},
		{"{settle: {}, heal: f}", "a step has both `heal` and `settle`"},
		{"{settle: {}, refused: 403}", "`refused` goes only with a write, such as apply, patch or delete"},
		{"node: {do: drain, name: a, pod: b}", "`pod` goes only with no `name`"},
		{"node: {name: a}", "node needs `do`"},
		{"scale: {kind: Deployment, name: a}", "scale needs `replicas`"},
		{"rolloutRestart: {kind: Deployment}", "rolloutRestart needs `name`"},
		{"evict: {}", "evict needs `pod`"},
		{"apply:", "want a file or an object, but there is no value"},
		{"apply: []", "want a file or an object, but the list is empty"},
		{"apply: absent.yaml", "cannot read absent.yaml: no such file"},
		{"apply: {kind: Pod, metadata: {name: a}}", "the object has no apiVersion"},
		{"apply: {apiVersion: v1, kind: Pod, metadata: }", "the object has no metadata.name"},
		{"apply: {kind: List, items: [crd.yaml]}", `want a Kubernetes object, not "crd.yaml"`},
		{"apply: crd.yml", `cannot read crd.yml: no such file or directory; did you mean "crd.yaml"?`},
		{"apply: " + configMap("no"), "YAML reads the name as false, which is not text; put quotes around it"},
		{"patch: {kind: Notebook, name: a}", "patch needs `merge`"},
		{"patch: {kind: Notebook, name: a, merge: {status: {readyReplica: 1}}}", `Notebook.status has no field "readyReplica"; did you mean "readyReplicas"?`},
		{"patch: {kind: Pod, name: a, subresource: stauts, merge: {}}", `unknown subresource "stauts"; did you mean "status"?`},
		{"delete: {kind: Pod, name: ''}", "delete needs `name`"},
		{"delete: {kind: Pod, name: a, name: b}", `the key "name" appears twice`},
		{"delete: {kind: Pod, name: a, propagation: Forground}", `unknown value "Forground"; did you mean "Foreground"?`},
		{"assert:", "assert needs one of expr, resource"},
		{"assert: {resource: }", "want a file or an object, but there is no value"},
		{"assert: {resource: []}", "want a file or an object, but the list is empty"},
		{"assert: {resource: {kind: Pod, status: {phse: Running}}}", `Pod.status has no field "phse"; did you mean "phase"?`},
		{"assert: 1 +", "bad CEL: Syntax error"},
		{"assert: get('Pod')", "bad CEL: want get(kind, name)"},
		{"assert: !has(a.b)", "YAML reads !has(a.b) as a tag; put quotes"},
		{"assert: self.a", "self exists only in an invariant with `each`"},
		{"assert: {expr: 'true', within: soon}", `want a duration above zero, such as 500ms or 30s, not "soon"`},
		{"heal: ''", "the step needs `heal`"},
		{"heal: f", `no earlier step injects a fault named "f"`},
		{"await: {within: 1s}", "await needs the name of a fault, or a match"},
		{"await: {pod: a}", "only a fault's `match` can pick pods"},
		{"controller: stp", `unknown value "stp"; did you mean "stop"?`},
		{"controller: {do: stop, name: mian}", `unknown controller "mian"; did you mean "main"?`},
		{"fake: {name: broker}", `unknown fake "broker"`},
		{inject("do: reject"), "a fault needs `match`"},
		{inject("match: {}, do: reject"), "the match is empty"},
		{inject("match: {resource: }, do: reject"), "`resource` is empty, so it would fit anything"},
		{inject("match: {verb: get}, do: rejct"), `unknown value "rejct"; did you mean "reject"?`},
		{inject("match: {verb: get}, do: oom"), "oom cannot happen to a request; the choices are reject, "},
		{inject("match: {verb: get}, do: conflict"), "a get carries no resource version"},
		{inject("match: {verb: get}, do: reject, code: 200"), "want a code of 400 or more"},
		{inject("match: {verb: get}, do: reject, times: 0"), `want a number above zero, or "all", not "0"`},
		{inject("match: {verb: get}, do: reject, skip: -1"), "want a whole number, 0 or more"},
		{inject("match: {verb: get}, do: reject, then: reject"), "`then` goes only with a hold of a request"},
		{inject("match: {verb: get}, do: hold, permanent: true"), "a hold, or a fault with `for`, has a time limit"},
		{inject("match: {verb: watch}, do: hold"), "a fault on a watch needs `resource`"},
		{inject("match: {verb: watch, resource: pods/status}, do: hold"), "a watch covers whole objects; write pods"},
		{inject("match: {resource: pods/stats}, do: hold"), `unknown subresource "stats"; did you mean "status"?`},
		{inject("match: {pod: a, verb: get}, do: kill"), "`verb` does not belong in a match of a pod"},
		{inject("match: {pod: {app:web}}, do: kill"), "labels are as in Kubernetes"},
		{inject("match: {pod: {labels: }}, do: kill"), "want labels such as {app: web}, but there is no value"},
		{inject("match: {pod: 'a['}, do: kill"), `"a[" is not a valid glob`},
		{inject(`match: {where: "request['code'] == 409"}, do: reject`), "reject strikes before there is an answer"},
		{inject("match: {resource: pods, where: has(request.object.spc)}, do: reject"), `request.object has no field "spc"; did you mean "spec"?`},
	} {
		t.Run(tc.step, func(t *testing.T) {
			wantMistakes(t, refusal(t, tree{"s.yaml": scenarioHead + "steps:\n  - " + tc.step + "\n"}), "s.yaml:4: "+tc.want)
		})
	}
}

func TestTopLevelMistakes(t *testing.T) {
	for _, tc := range []struct{ line, want string }{
		{"invariant: []", `unknown key "invariant"; did you mean "invariants"?`},
		{"invariants: [{name: a}]", "an invariant needs one of always, eventually, never, followedBy"},
		{"invariants: [{name: a, always: }]", "want a CEL expression, but there is no value"},
		{"invariants: [{name: settles, always: 'true'}]", `another invariant is already named "settles"`},
		{"invariants: [{always: 'true'}, {always: 'true'}]", "an invariant needs `name`"},
		{"invariants: [{name: a, followedBy: {verb: get}}]", "`followedBy` goes only with `after`"},
		{"invariants: [{name: a, never: {where: trigger.code == 1}}]", "trigger exists only in"},
		{"invariants: [{name: a, each: notebooks, always: self.status.ready}]", `self.status has no field "ready"`},
		{"disable: [no-crashes]", `unknown value "no-crashes"; did you mean "no-crash"?`},
		{"include: a.yaml", `want a list, not "a.yaml"`},
		{"include: [~]", "want a path, but there is no value"},
		{"config:", "want a path, but there is no value"},
		{"vars: {NAMESPACE: a}", "NAMESPACE is set by each run"},
		{"vars: {A: '${A}'}", "A is defined by itself"},
		{"description: ${FAKE_db}", `unknown fake "db"`},
		{"fakes: [{name: db}]", "a fake needs one of broker, http"},
		{"name: a: b", "not valid YAML: "},
	} {
		t.Run(tc.line, func(t *testing.T) {
			wantMistakes(t, refusal(t, tree{"s.yaml": scenarioHead + tc.line + "\n" + oneStep}), "s.yaml:3: "+tc.want)
		})
	}
}

func TestFileMistakes(t *testing.T) {
	const good = scenarioHead + oneStep
	config := func(body string) tree { return tree{"s.yaml": good, "unsettle.yaml": configHead + body} }
	for name, tc := range map[string]struct {
		files tree
		want  string
	}{
		"absent":        {tree{}, "s.yaml: no such file"},
		"empty":         {tree{"s.yaml": ""}, "s.yaml: want a document with `apiVersion: unsettle.dev/v1` and `kind: Scenario`"},
		"kind":          {tree{"s.yaml": strings.Replace(good, "Scenario", "Senario", 1)}, `s.yaml:2: unknown kind "Senario"; did you mean "Scenario"?`},
		"version":       {tree{"s.yaml": strings.Replace(good, "v1", "v2", 1)}, "s.yaml:1: want `apiVersion: unsettle.dev/v1`"},
		"no steps":      {tree{"s.yaml": scenarioHead}, "s.yaml:1: the scenario has no steps"},
		"same name":     {tree{"s.yaml": good + "---\n" + good}, `s.yaml:5: the scenario at line 1 is also named "s"`},
		"no controller": {config(""), "unsettle.yaml:1: the config has no controllers"},
		"no program":    {config("controllers: [{name: a, command: [./absent]}]"), "unsettle.yaml:3: cannot run absent: no such file"},
		"command line":  {config("controllers: [{name: a, command: sh -c x}]"), "unsettle.yaml:3: want a list such as [./bin/manager, --flag]"},
		"no build":      {config("controllers: [{name: a, build: }]"), "unsettle.yaml:3: want a path, but there is no value"},
		"release":       {config(oneController + "kubernetes: latest"), `unsettle.yaml:4: want a release such as 1.34.3, not "latest"`},
		"no default":    {config(oneController + "vars: {M: }\nmanifests: ['${M}']"), "unsettle.yaml:4: M has no default; give it with --set M=..."},
		"old CRD": {
			tree{"s.yaml": good, "crd.yaml": strings.Replace(notebookCRD, "io/v1", "io/v1beta1", 1)},
			"unsettle.yaml:4: CRD notebooks.kubeflow.org: it is in apiextensions.k8s.io/v1beta1",
		},
		"include cycle": {
			tree{"s.yaml": good + "include: [a.yaml]", "a.yaml": invariantsHead + "include: [b.yaml]", "b.yaml": invariantsHead + "include: [a.yaml]"},
			"b.yaml:3: a.yaml includes itself",
		},
	} {
		t.Run(name, func(t *testing.T) { wantMistakes(t, refusal(t, tc.files), tc.want) })
	}
}

func TestMistakesComeAllAtOnce(t *testing.T) {
	tree{
		"shared.yaml": invariantsHead + "invariants: [{name: a, allways: 'true'}]\n",
		"a.yaml":      scenarioHead + "include: [shared.yaml]\nsteps:\n  - setle: {}\n  - heal: nothing\n",
		"b.yaml": scenarioHead + `include: [shared.yaml]
steps:
  - inject:
      name: dropped
      match: {verb: wirte}
      do: reject
      time: all
  - await: droped
`,
	}.enter(t)
	_, err := Load([]string{"."}, Options{Output: output})
	wantMistakes(t, err,
		`a.yaml:5: unknown key "setle"; did you mean "settle"?`,
		`a.yaml:6: no earlier step injects a fault named "nothing"`,
		`b.yaml:7: unknown value "wirte"; did you mean "write"?`,
		`b.yaml:9: unknown key "time"; did you mean "times"?`,
		`b.yaml:10: no earlier step injects a fault named "droped"; did you mean "dropped"?`,
		`shared.yaml:3: unknown key "allways"; did you mean "always"?`)
}

func TestSyntaxMistakes(t *testing.T) {
	const steps = "steps:\n  - inject:\n      name: a\n      do: hold\n"
	for name, tc := range map[string]struct{ text, want string }{
		"indentation":       {steps + "     for: 1s\n  - heal: a\n", "s.yaml:5: not valid YAML: did not find expected key"},
		"tab":               {steps + "\tfor: 1s\n", "s.yaml:5: not valid YAML: the line is indented with a tab"},
		"star":              {steps + "      match: {pod: *web}\n", "s.yaml:5: not valid YAML: unknown anchor 'web' referenced; put quotes around"},
		"control character": {steps + "# \x1b[0m\n", "s.yaml:5: not valid YAML: control characters"},
		"open quote":        {"a: b\nname: 'c\n" + steps, "s.yaml:2: not valid YAML: found unexpected end of stream"},
		"no-break indent":   {steps + "\u00A0\u00A0for: 1s\n", "s.yaml:5: not valid YAML: the line has no-break spaces"},
		"no-break gap":      {"name:\u00A0a\n" + steps, "s.yaml:1: not valid YAML: the line has no-break spaces"},
		"Latin-1":           {steps + "# caf\xE9\n", "s.yaml:5: this is not text in UTF-8"},
		"Markdown":          {"```yaml\n" + steps + "```\n", "s.yaml:1: not valid YAML: remove the ``` lines"},
		"JSON":              {"{\n\"a\": 1,\n\"b\": 2\n\"c\": 3\n}\n", `s.yaml:4: not valid JSON: invalid character '"' after object key:value pair`},
	} {
		t.Run(name, func(t *testing.T) { wantMistakes(t, refusal(t, tree{"s.yaml": tc.text}), tc.want) })
	}
}
