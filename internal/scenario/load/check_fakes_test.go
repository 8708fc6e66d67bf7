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
