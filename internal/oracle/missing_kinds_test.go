package oracle

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

func TestMissingKindsOfferAStandIn(t *testing.T) {
	failed := func(kind string, versions ...string) string {
		return (&meta.NoKindMatchError{GroupKind: schema.GroupKind{Group: "example.com", Kind: kind}, SearchedVersions: versions}).Error()
	}
	for name, test := range map[string]struct {
		log     string
		request history.Request
		want    string
	}{
		"a version":    {log: failed("Route", "v2"), want: "`standIns: [example.com/v2/Route]`"},
		"several":      {log: failed("Route", "v2", "v3"), want: "`standIns: [example.com/v2/Route]`"},
		"none":         {log: failed("Route"), want: "`standIns: [example.com/v1/Route]`"},
		"in JSON":      {log: strings.ReplaceAll(failed("Route", "v2"), `"`, `\"`), want: "`standIns: [example.com/v2/Route]`"},
		"served later": {log: failed("App", "v1")},
		"a list":       {request: history.Request{Group: "example.com", Resource: "routes"}, want: "routes.example.com"},
		"no such app":  {request: history.Request{Group: "example.com", Resource: "apps"}},
		"a create": {
			request: history.Request{Group: "example.com", Resource: "routes", Object: map[string]any{"apiVersion": "example.com/v2", "kind": "Route"}},
			want:    "`standIns: [example.com/v2/Route]`",
		},
	} {
		test.request.Actor, test.request.Answer = history.Controller, &history.Answer{Code: 404}
		h := &history.History{Kinds: kinds.Catalog{{Group: "example.com", Name: "App", Resource: "apps"}}, Entries: []history.Entry{{Request: &test.request}}}
		got := strings.Join(MissingKinds(h, []history.LogLine{{Text: test.log}}), "\n")
		if !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAMissingKindIsReadFromALog(t *testing.T) {
	const noGroup = "unable to retrieve the complete list of server APIs: a.example/v1: no matches for a.example/v1, Resource="
	for line, want := range map[string]string{
		`no matches for kind \"Door\" in version \"a.example/v1\"`: "Door",
		`{"kind": "Door.a.example", "error": "` + noGroup + `"}`:   "Door",
		"failed to get an informer for *v1.Door: " + noGroup:       "Door",
		noGroup: "",
	} {
		if got := kindNotFound(line); got.Kind != want || want != "" && got.GroupVersion().String() != "a.example/v1" {
			t.Errorf("%s: got %v, want the kind %q", line, got, want)
		}
	}
}
