package expr

import (
	"strings"
	"testing"
)

// FuzzProgram checks that whatever compiles can be checked, evaluated and explained.
func FuzzProgram(f *testing.F) {
	for _, seed := range []string{
		"self.spec.replicas == 1 && !has(self.status.ready) || oldSelf.spec.replicas in [1, 2]",
		"owned(self, 'Pod').exists(p, condition(p, 'Ready').status == 'True')",
		"list('Pod').filter(p, p.?metadata.?labels['a'].hasValue())[0].spec.nodeName != ''",
		"request.code > 400 ? request.object.conditions.size() == 0 : get('Pod', 'a') != null",
		"fakes.db.calls.all(i, c, {'a': c.op}['a'].startsWith(trigger.name))",
		"self.metadata.name", "1 +",
	} {
		f.Add(seed)
	}
	vars := world(f)
	vars.Trigger = vars.Request
	deployment, _ := vars.State.Kinds.Find("Deployment")
	scope := Scope{"self": deployment.Schema, "request": RequestShape(nil), "fakes": nil}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Compile(source)
		if err != nil {
			return
		}
		p.Mistakes(scope, vars.State.Kinds)
		p.Kinds()
		holds, err := p.Holds(vars)
		if applies, _ := p.Applies(vars); err == nil && applies != holds {
			t.Errorf("Holds is %t, but Applies is %t", holds, applies)
		}
		if err != nil && strings.Contains(err.Error(), "internal error") {
			t.Errorf("evaluating it panics: %v", err)
		}
		if p.Explain(vars) == "" || p.Values(vars) == "" {
			t.Error("it has no explanation")
		}
	})
}
