package load

import (
	"os"
	"testing"
)

func TestFakeMistakes(t *testing.T) {
	descriptors, err := os.ReadFile("../../../e2e/testdata/fakes/ledger.protoset")
	if err != nil {
		t.Fatal(err)
	}
	const shell, program = "pods: a, exec: [{name: ls}]", "program: {command: [sh]}"
	const stateful = "pods: a, state: {role: none}, "
	method := func(text string) string { return "grpc: {descriptors: api.protoset, methods: [" + text + "]}" }
	for _, tc := range []struct{ fake, step, want string }{
		{"exec: [{name: ls}]", "", "a fake with `exec` or `logs` needs `pods`"},
		{"pods: a, exec: [{command: ls}]", "", "a rule or route needs `name`"},
		{shell + ", logs: [{name: ls}]", "", `another rule or route is already named "ls"`},
		{"pods: a, exec: [{name: init}, {name: b, after: inti}]", "", `unknown rule "inti"; did you mean "init"?`},
		{"pods: a, exec: [{name: a, exit: 256}]", "", "want an exit code from 0 to 255"},
		{"pods: a, logs: [{name: a, command: ls}]", "", "`command` goes only with a rule under `exec`"},
		{"pods: 'a[', exec: [{name: a}]", "", `"a[" is not a valid glob`},
		{shell + ", hosts: [a]", "", "`hosts` goes only with broker, http, grpc or program"},
		{"http: {}, ports: [80]", "", "`ports` goes only with a fake that takes calls for `hosts` or `pods`"},
		{"http: {}, hosts: [a], ports: [70000]", "", "want a port from 1 to 65535, not 70000"},
		{"http: {}, " + program, "", "a fake has both `http` and `program`"},
		{"program: {port: 1}", "", "a program needs `command`"},
		{"program: {command: [./absent]}", "", "cannot run absent: no such file"},
		{"grpc: {}", "", "a gRPC fake needs `descriptors`"},
		{"grpc: {descriptors: absent}", "", "cannot read absent: no such file"},
		{"grpc: {descriptors: s.yaml}", "", "s.yaml: it is not a descriptor set; make one with `protoc --include_imports"},
		{method("{name: Lits}"), "", `the descriptors have no method "Lits"; did you mean "List"?`},
		{method("{name: Add, reply: {valeu: a}}"), "", "the reply is no demo.Entry"},
		{method("{name: Add, error: NOT_FUOND}"), "", `unknown status "NOT_FUOND"; did you mean "NOT_FOUND"?`},
		{method("{name: Add}, {name: Ledger/Add}"), "", "Add has a reply already"},
		{method("{name: Add}"), "inject: {name: f, match: {fake: db, op: List}, do: reject}", `unknown op "List"`},
		{"http: [], state: {a: b}", "", "`state` goes only with a fake that has `pods`"},
		{"http: [{name: a, path: /, when: 'true'}]", "", "`when` goes only with a fake that has `pods`"},
		{"pods: a, exec: [{name: a, set: {state.role: b}}]", "", "there is nothing to set: give the fake a `state` or a `group`"},
		{"pods: a, exec: [{name: a, stdout: '${{ state.role }}'}]", "", "state exists only in the rules of a fake with `state`"},
		{stateful + "exec: [{name: a, set: {state.rol: b}}]", "", `unknown name "state.rol"; did you mean "state.role"?`},
		{stateful + "exec: [{name: a, when: state.rol == 'b'}]", "", `state has no field "rol"; did you mean "role"?`},
		{stateful + "http: [{name: a, path: /, reply: {body: {a: '${{ self.metdata }}'}}}]", "", `self has no field "metdata"`},
		{stateful + "logs: [{name: a, stdout: '${{ state.role'}]", "", "bad CEL: a ${{ has no }}"},
		{stateful + "agent: [{when: 'true'}]", "", "a rule of an agent needs `set` or `patch`"},
		{stateful + "agent: [{patch: {kind: ConfigMap}}]", "", "a patch that has `kind` needs `metadata.name`"},
		{stateful + "agent: [{set: {state.role: '${{ request.name }}'}}]", "", "request exists only in"},
		{stateful + "http: []", "fake: {name: db, pod: a}", "a change of state has `set`"},
		{stateful + "http: []", "fake: {name: db, set: {group.role: a}}", `unknown name "group.role"`},
		{stateful + "http: []", "assert: \"fakes.db.pods.all(p, p.state.rol == 'a')\"", `p.state has no field "rol"`},
		{"program: {command: [sh], perPod: true}", "", "`perPod` goes only with a fake that has `pods`"},
		{"pods: a, program: {command: [sh, $(PORT)], perPod: true}", "", "with `perPod` there is no $(PORT)"},
		{"program: [./absent]", "", "cannot run absent: no such file"},
		{shell, "fake: {name: db, rule: la, output: {}}", `unknown rule "la"`},
		{shell, "fake: {name: db, rule: ls}", "a change of a rule has `rule` and `output`"},
		{shell, "inject: {name: f, match: {fake: db, op: ls}, do: respond, body: {stdot: a}}", "the `body` for a rule is text, or has stdout, stderr and exit"},
		{program, "inject: {name: f, match: {fake: db}, do: respond}", "a fault on a program can only delay or cut its connection"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			steps, line := oneStep, "s.yaml:3: "
			if tc.step != "" {
				steps, line = "steps: [{"+tc.step+"}]\n", "s.yaml:4: "
			}
			files := tree{"s.yaml": scenarioHead + "fakes: [{name: db, " + tc.fake + "}]\n" + steps, "api.protoset": string(descriptors)}
			wantMistakes(t, refusal(t, files), line+tc.want)
		})
	}
}
