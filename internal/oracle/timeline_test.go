package oracle

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	loader "github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const config = `apiVersion: unsettle.dev/v1
kind: Config
controllers: [{name: main, command: [sh]}]
manifests: [unsettle.yaml]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.example.com}
spec:
  group: example.com
  names: {kind: App, plural: apps}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          properties:
            spec: {type: object, properties: {ratio: {type: number}, zones: {type: array, x-kubernetes-list-type: set}}}
            status:
              x-kubernetes-preserve-unknown-fields: true
              required: [conditions]
              properties:
                conditions: {type: array, x-kubernetes-list-map-keys: [type]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: templates.example.com}
spec:
  group: example.com
  names: {kind: Template, plural: templates}
  versions: [{name: v1, served: true, schema: {openAPIV3Schema: {properties: {status: {type: object}}}}}]
`

func load(t *testing.T, body string) *scenario.Scenario {
	t.Helper()
	t.Chdir(t.TempDir())
	if !strings.Contains(body, "steps:") {
		body += "\nsteps: [{settle: {}}]"
	}
	for file, text := range map[string]string{"unsettle.yaml": config, "s.yaml": "apiVersion: unsettle.dev/v1\nkind: Scenario\n" + body} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	sources, err := loader.Load([]string{"s.yaml"}, loader.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return sources[0].Sample
}

// A timeline is the entries of a history, one second apart.
type timeline []history.Entry

func (l timeline) times(n int) timeline { return slices.Repeat(l, n) }

func (l timeline) then(more ...history.Entry) timeline { return slices.Concat(l, more) }

func (l timeline) history(s *scenario.Scenario, ending history.Ending) *history.History {
	h := &history.History{Namespace: "run", Kinds: s.Kinds, Ending: ending}
	for _, e := range l {
		h.End += time.Second
		if e.At = h.End; e.Request != nil {
			request, answer := *e.Request, *e.Request.Answer
			request.ID, answer.At = len(h.Entries)+1, answer.At+e.At
			request.Answer, e.Request = &answer, &request
		}
		h.Entries = append(h.Entries, e)
	}
	return h
}

// A verdict is what a scenario makes of a timeline: its violations, then its doubts, a line each.
type verdict struct {
	name     string
	scenario string
	timeline timeline
	want     string
}

func wantVerdicts(t *testing.T, ending history.Ending, verdicts []verdict) {
	t.Helper()
	for _, v := range verdicts {
		t.Run(v.name, func(t *testing.T) {
			s := load(t, v.scenario)
			judgement, err := Judge(v.timeline.history(s, ending), s)
			var lines []string
			for _, violation := range judgement.Violations {
				lines = append(lines, violation.Invariant+": "+violation.Message)
			}
			for _, doubt := range judgement.Doubts {
				lines = append(lines, "doubt: "+doubt.Message)
			}
			if err != nil {
				lines = []string{err.Error()}
			}
			if got := strings.Join(lines, "\n"); got != v.want {
				t.Errorf("\n got %s\nwant %s", got, v.want)
			}
		})
	}
}

func fields(text string) (value map[string]any) {
	if err := yaml.Unmarshal([]byte("---\n{"+text+"}"), &value); err != nil {
		panic(err)
	}
	return value
}

func stored(text string) history.Entry {
	return history.Entry{Revision: &history.Revision{Object: &unstructured.Unstructured{Object: fields(text)}, Author: history.Controller}}
}

// app is a revision of App/a by the controller.
func app(status string) history.Entry {
	return stored("apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: a}, status: {" + status + "}")
}

func pod(metadata string) history.Entry {
	return stored("apiVersion: v1, kind: Pod, metadata: {name: p, uid: p, " + metadata + "}")
}

func gone(e history.Entry) history.Entry {
	e.Revision.Deleted = true
	return e
}

func by(actor history.Actor, e history.Entry) history.Entry {
	if e.Revision != nil {
		e.Revision.Author = actor
	} else {
		e.Request.Actor = actor
	}
	return e
}

// sent is a request by the controller, written as in "update apps/status a".
func sent(text string, answer history.Answer) history.Entry {
	words := strings.Fields(text)
	r := &history.Request{Actor: history.Controller, Verb: words[0], Name: words[2], Answer: &answer}
	if r.Resource, r.Subresource, _ = strings.Cut(words[1], "/"); r.Resource == "apps" {
		r.Group = "example.com"
	}
	if r.Resource == "leases" {
		r.Group = "coordination.k8s.io"
	}
	return history.Entry{Request: r}
}

func struck(e history.Entry) history.Entry {
	e.Request.Fault = "f"
	return e
}

var (
	accepted = history.Answer{Code: 200}
	pause    = history.Entry{Step: &history.Step{}}
	action   = history.Entry{Step: &history.Step{Acts: true}}
)

func fault(state history.FaultState, permanent bool) history.Entry {
	return history.Entry{Fault: &history.Fault{Name: "f", State: state, Permanent: permanent}}
}

func in(namespace string, e history.Entry) history.Entry {
	e.Request.Namespace = namespace
	return e
}
