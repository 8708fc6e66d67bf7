package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

var runaways = map[string]string{
	"nested loops": "lists.range(999).all(a, lists.range(999).all(b, lists.range(999).all(c, a + b + c >= 0)))",
	"idle loops":   "[lists.range(99999)].all(l, l.filter(a, l.filter(b, false) == [1]) == [])",
	"text":         "['0123456789']" + strings.Repeat(".map(s, s + s)", 40) + ".size() == 1",
	"list":         "[[1]]" + strings.Repeat(".map(l, l + l)", 40) + "[0].sum() > 0",
	"objects":      "list('Pod').all(a, list('Pod').all(b, owned(b, 'Pod').size() >= 0))",
	"absorbed":     "lists.range(9999).all(a, lists.range(9999).size() > 0) || true",
}

func crowd(t testing.TB, pods int) Vars {
	t.Helper()
	vars := world(t)
	for i := range pods {
		vars.State.Apply(history.Entry{Revision: &history.Revision{Object: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Pod", "metadata": map[string]any{"namespace": "ns", "name": fmt.Sprint("p", i), "uid": fmt.Sprint(i)},
		}}}})
	}
	return vars
}

func TestCostLimit(t *testing.T) {
	vars := crowd(t, 500)
	for name, source := range runaways {
		if _, err := mustCompile(t, source).True(vars); !errors.Is(err, errTooCostly) {
			t.Errorf("%s: got %v, want the cost limit", name, err)
		}
	}
	for _, source := range []string{
		"list('Pod').all(a, list('Pod').exists_one(b, a.metadata.uid == b.metadata.uid))",
		"lists.range(200000).map(n, n + 1).size() == 200000",
	} {
		if holds, err := mustCompile(t, source).Holds(vars); !holds || err != nil {
			t.Errorf("%s: got %t, %v, want true", source, holds, err)
		}
	}
	if _, err := Compile(strings.Repeat("true && ", maxSource) + "true"); err == nil || !strings.Contains(err.Error(), "longer than") {
		t.Errorf("a long expression: got %v, want it refused", err)
	}
}

func TestCostLimitIsReachedOncePerCompile(t *testing.T) {
	const source = "list('Pod').all(p, lists.range(100000).size() > 0)"
	p := mustCompile(t, source)
	for _, vars := range []Vars{crowd(t, 200), world(t)} {
		if _, err := p.Applies(vars); !errors.Is(err, errTooCostly) {
			t.Errorf("got %v, want the cost limit", err)
		}
	}
	if holds, err := mustCompile(t, source).Holds(world(t)); !holds || err != nil {
		t.Errorf("in another run: got %t, %v, want true", holds, err)
	}
}

// Programs run in another environment than the one that checks them.
func TestKubernetesLibrariesRun(t *testing.T) {
	for _, source := range []string{
		"quantity('1Gi').isGreaterThan(quantity('1Mi'))",
		"url('https://a.example/b').getHost() == 'a.example'",
		"'abc 12'.find('[0-9]+') == '12' && 'a1'.findAll('[0-9]') == ['1'] && 'abc'.matches('^a')",
		"cidr('10.0.0.0/8').containsIP(ip('10.1.1.1')) && string(ip('::1')) == '::1'",
		"semver('1.2.3').major() == 1",
		"!format.dns1123Label().validate('a').hasValue()",
		"sets.contains([1, 2], [1]) && [2, 1].sort() == [1, 2] && [1, 2].isSorted() && [1, 2].max() == 2",
		"'%s-%d'.format(['a', 1]).upperAscii().split('-') == ['A', '1']",
		"self.?absent.or(self.?spec).orValue({}).replicas == 2 && [1].first().value() == 1",
		"{'a': 1}.transformMap(k, v, v + 1) == {'a': 2} && [5].all(i, v, i < v)",
		"timestamp('2020-01-01T23:00:00-02:00').getHours() == 1 && duration('1m') > duration('1s')",
		"1 < 1.5 && type(self.spec.replicas) == int && int('1') in [1, 2] && type(self.?spec) == optional_type",
	} {
		if holds, err := mustCompile(t, source).Holds(world(t)); !holds || err != nil {
			t.Errorf("%s: got %t, %v, want true", source, holds, err)
		}
	}
}

func BenchmarkCostLimit(b *testing.B) {
	vars := crowd(b, 500)
	for name, source := range runaways {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := mustCompile(b, source).Holds(vars); !errors.Is(err, errTooCostly) {
					b.Fatal(err)
				}
			}
		})
	}
}
