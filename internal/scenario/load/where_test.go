package load

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestMatchesThatNothingFits(t *testing.T) {
	const never = "`where` can never be true: "
	for _, tc := range []struct{ keys, where, want string }{
		{"verb: create", "request.resource == 'ConfigMap'", never + `here request.resource is never "ConfigMap"; did you mean "configmaps"?`},
		{"", "'configmap' == request['resource']", never},
		{"", "request.resource in ['configmpas', 'pods/status', 'deployments.apps', 'cm']", never},
		{"", "request.verb == 'deletecollection'", never},
		{"", "request.verb == 'watch'", never},
		{"", "request.subresource == 'Status'", never},
		{"", "request.group == 'core' || request.verb == 'POST'", never},
		{"", "request.group == 'apps/v1' && request.name == 'a'", never},
		{"", "request.actor == 'main'", never},
		{"", "request.controller == 'mian'", never + `here request.controller is never "mian"; did you mean "main"?`},
		{"", "request.fake == 'web'", never + `here request.fake is always ""`},
		{"", "request.method == 'POST'", never},
		{"", "request.verb == 'get' && request.verb == 'list'", never + "no one value of request.verb fits all of it"},
		{"", "request.verb.startsWith('Del')", never},
		{"verb: delete", "request.verb != 'delete'", never + `here request.verb is always "delete"`},
		{"verb: write", "!(request.verb in ['create', 'update', 'patch', 'delete'])", never},
		{"resource: pods", "request.subresource == 'status'", never},
		{"resource: Service", "request.group == 'example.com'", never},
		{"name: web-*", "request.name == 'db'", never},
		{"verb: get", "request.object.spec.replicas > 1", never + "a get has no body"},
		{"verb: list", "has(request.object.spec)", never + "a list has no body"},
		{"", "request.verb == 'get' && request.object.items.exists(i, true)", never},
		{"verb: delete", "request.object.spec.replicas > 1", `request.object has no field "spec"`},
		{"fake: web", "request.op == 'pnig'", never},
		{"fake: web", "request.method == 'get'", never},
		{"fake: web", "request.path == 'ping'", never},
		{"fake: web", "request.verb == 'create'", never},
		{"fake: web, path: ping", "true", "a path starts with /"},
		{"resource: Gizmo", "true", "no manifest defines Gizmo"},

		{"", "request.resource == 'configmaps' && request.group == ''", ""},
		{"", "request.resource == 'gizmos' && request.group == 'example.com'", ""},
		{"", "request.resource == 'rules' && request.group == 'example.com'", ""},
		{"", "request.verb in ['delete', 'deletecollection']", ""},
		{"", "request.resource != 'pods' && request.verb != 'get'", ""},
		{"", "request.actor == 'user' && request.controller == ''", ""},
		{"", "request.verb == 'get' ? true : request.object.spec.a == 1", ""},
		{"verb: create", "request.verb == 'patch'", ""},
		{"verb: get", "request.object == null", ""},
		{"verb: get", "has(request.object.spec) == false", ""},
		{"verb: delete", "request.object.propagationPolicy == 'Orphan'", ""},
		{"verb: watch, resource: pods", "request.object.spec.nodeName == 'a'", ""},
		{"resource: pods/*", "request.subresource == 'status'", ""},
		{"fake: web, method: get", "request.op == 'ping' && request.method == 'GET' && request.path == '/ping'", ""},
	} {
		t.Run(tc.keys+" "+tc.where, func(t *testing.T) {
			match := strings.TrimSuffix("where: "+Quote(tc.where)+", "+tc.keys, ", ")
			err := refusal(t, tree{"s.yaml": scenarioHead + oneStep + "invariants: [{name: a, never: {" + match + "}}]\n" +
				"fakes: [{name: web, http: {routes: [{name: ping, path: /ping}]}}]\n"})
			if tc.want == "" {
				must(t, err)
			} else {
				wantMistakes(t, err, "s.yaml:4: "+tc.want)
			}
		})
	}
}

func TestATriggerThatNothingFits(t *testing.T) {
	body := oneStep + "invariants: [{name: a, after: {resource: pods}, never: {where: trigger.resource == 'Pod'}}]"
	wantMistakes(t, refusal(t, tree{"s.yaml": scenarioHead + body}), "s.yaml:4: `where` can never be true: here trigger.resource is always \"pods\"")
}

func crd(group, kind, names string) string {
	plural := strings.ToLower(kind) + "s"
	return fmt.Sprintf("--- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.%s}, spec: {group: %[2]s, "+
		"names: {kind: %s, plural: %[1]s, %[4]s}, versions: [{name: v1beta1, served: true}, {name: v1, served: true}, {name: v2}]}}\n", plural, group, kind, names)
}

var namesakes = crd("a.example", "Service", "") + crd("a.example", "Job", "") + crd("a.example", "Widget", "shortNames: [wg], singular: gadget") + crd("b.example", "Widget", "")

func TestAResourceIsOfOneGroup(t *testing.T) {
	for written, want := range map[string]string{
		"Service": "services: services.", "svc": "services: services.", "services.a.example": "services.a.example: services.a.example",
		"jobs": "jobs: jobs.batch", "deploy": "deployments: deployments.apps", "wg": "widgets: widgets.a.example", "gadget": "widgets: widgets.a.example",
		"events": "events: events. events.events.k8s.io",
	} {
		s := tree{"crd.yaml": namesakes, "s.yaml": scenarioHead + "steps: [{await: {resource: " + written + "}}]\n"}.load(t, Options{}, "s.yaml")[0].Sample
		got := s.Steps[0].Await.String() + ":"
		for _, kind := range s.Kinds {
			if s.Steps[0].Await.FitsKeys(&history.Request{Actor: history.Controller, Verb: "get", Group: kind.Group, Resource: kind.Resource}) {
				got += " " + kind.Resource + "." + kind.Group
			}
		}
		equal(t, written, got, want)
		equal(t, "whether "+written+" has a notice", len(s.Notices) > 0, written == "jobs")
	}
}

func TestSharedNamesAndVersionsThatAreNotServed(t *testing.T) {
	for step, want := range map[string]string{
		"delete: {kind: Widget, name: a}":                                                 "Widget is in several groups; write Widget.a.example or Widget.b.example",
		"await: {resource: widgets/status}":                                               "widgets is in several groups",
		"assert: list('widget') == []":                                                    "widget is in several groups",
		"assert: {resource: {kind: Widget}}":                                              "Widget is in several groups",
		"apply: {apiVersion: a.example/v2, kind: Widget, metadata: {name: a}}":            "Widget is not served in a.example/v2, only in v1, v1beta1",
		"apply: {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}":          "CronJob is not served in batch/v1beta1, only in v1",
		"assert: {resource: {apiVersion: v2, kind: Pod}}":                                 "Pod is not served in v2, only in v1",
		"apply: {apiVersion: a.example/v1beta1, kind: Widget, metadata: {name: a}}":       "",
		"assert: {resource: {apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler}}": "",
		"{apply: {apiVersion: v2, kind: Pod, metadata: {name: a}}, refused: 404}":         "",
	} {
		if err := refusal(t, tree{"crd.yaml": namesakes, "s.yaml": scenarioHead + "steps:\n- " + step}); want == "" {
			must(t, err)
		} else {
			wantMistakes(t, err, "s.yaml:4: "+want)
		}
	}
	must(t, refusal(t, tree{
		"unsettle.yaml": configHead + oneController + "kubernetes: '1.24'\n",
		"s.yaml":        scenarioHead + "steps:\n- apply: {apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}",
	}))
}
