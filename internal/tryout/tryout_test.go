package tryout

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/advice"
	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

func reaching(kind, name string, blocks ...int) outcome {
	o := outcome{run: &finished.Run{Reached: cover.Of(blocks...)}}
	o.Unstructured = &unstructured.Unstructured{}
	o.SetKind(kind)
	o.SetName(name)
	return o
}

func TestTheSamplesThatReachTheMostAreTaken(t *testing.T) {
	taken := reachingMost([]outcome{
		reaching("Web", "plain", 1), reaching("Web", "tls", 1, 7), reaching("Web", "large", 1, 2, 3, 4), reaching("Web", "large", 1, 8, 9),
		reaching("Web", "part", 1, 2, 3), reaching("Web", "cache", 1, 5), reaching("Web", "fourth", 6), reaching("Zone", "only"),
	})
	if got, want := fmt.Sprint(lists.Map(taken, outcome.GetName)), "[large tls cache only]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAKindThatWasNotTriedIsKept(t *testing.T) {
	dir := t.TempDir()
	sample := func(kind, name string) outcome {
		o := reaching(kind, name)
		o.Path = filepath.Join(dir, name+".yaml")
		return o
	}
	var c Choice
	c.Subjects = []scaffold.Subject{sample("Web", "plain").Subject, sample("Zone", "untried").Subject}
	c.weigh(dir, []outcome{sample("Web", "large")}, true)
	if got, want := fmt.Sprint(c.Preferred), "[large.yaml untried.yaml]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAKindWithNoHealthySampleIsLeftToDo(t *testing.T) {
	stuck := func(kind, why string, written ...string) outcome {
		o := reaching(kind, "a")
		o.obstacle, o.written = why, sets.New(written...)
		return o
	}
	healthy := reaching("Team", "a")
	outcomes := []outcome{stuck("Web", "refused"), healthy, stuck("Team", "odd"), stuck("Web", "no primary", "pods")}
	if got, want := fmt.Sprint(leftToDo([]outcome{healthy}, outcomes)), "[no primary]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnObstacleGetsTheLinesThatMendIt(t *testing.T) {
	const unanswered = "no fake answered GET /" + advice.ConfigFollows + "    - name: db"
	for obstacle, want := range map[string]string{
		"no fake answered GET /": unanswered,
		"it is not ready":        "it is not ready; " + unanswered,
	} {
		if got := withMend(obstacle, []string{"it was slow", unanswered}); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachSettingThatNamesTheNamespaceIsTriedAlone(t *testing.T) {
	env := map[string]string{"POD_NAMESPACE": "system", "WATCH_NAMESPACE": "system", "LEVEL": "info"}
	var got []string
	for setting, c := range pointedAt(runNamespace, scaffold.Controller{Args: []string{"serve"}}, env, []string{"--lock=system", "--watch", "system", "--quiet"}, "system") {
		got = append(got, fmt.Sprint(setting, c.Args, c.Env))
	}
	want := "[--lock[serve --lock=${NAMESPACE}] map[] --watch[serve --watch=${NAMESPACE}] map[] " +
		"WATCH_NAMESPACE[serve] map[WATCH_NAMESPACE:${NAMESPACE}] POD_NAMESPACE[serve] map[POD_NAMESPACE:${NAMESPACE}]]"
	if fmt.Sprint(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestTheNamespaceThatASampleNamesStaysServed(t *testing.T) {
	sample := scaffold.Subject{Object: scaffold.Object{Unstructured: &unstructured.Unstructured{}}}
	sample.SetNamespace("jobs")
	var c Choice
	c.Candidates = []scaffold.Subject{sample}
	for own, want := range map[string]string{"jobs": "jobs,${NAMESPACE} ${NAMESPACE}", "system": "${NAMESPACE}"} {
		if got := strings.Join(c.namespacesToServe(own), " "); got != want {
			t.Errorf("%s: got %q, want %q", own, got, want)
		}
	}
}
