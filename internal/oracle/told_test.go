package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestSilenceIsBlamedOnTheObjectThatLacksItsChild(t *testing.T) {
	const template = "apiVersion: example.com/v1, kind: Template, metadata: {name: t, uid: uid-1}"
	const first, second = "apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: uid-2}", "apiVersion: example.com/v1, kind: App, metadata: {name: b, uid: uid-3}"
	ofTheFirst := sent("create services a", history.Answer{Code: 422, Message: "a bad name"})
	ofTheFirst.Request.Object = fields("metadata: {ownerReferences: [{uid: uid-2}]}")
	wantVerdicts(t, history.Quiet, []verdict{{
		name: "another object came later", scenario: "checks: [tells-the-user]",
		timeline: timeline{action, by(history.User, stored(first)), by(history.User, stored(second)), ofTheFirst},
		want:     "tells-the-user: App/a has no status or event which says that the server refuses to create services a (a bad name)",
	}, {
		name: "the controller wrote only to its template", scenario: "checks: [tells-the-user]",
		timeline: timeline{
			action, by(history.User, stored(template)),
			by(history.User, stored("apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: uid-2}, spec: {template: t}")),
			stored(template + ", status: {users: 1}"), sent("create services a", history.Answer{Code: 422, Message: "a bad name"}),
		},
		want: "tells-the-user: App/a has no status or event which says that the server refuses to create services a (a bad name)",
	}})
}

func TestRefusalsThatOneFixWouldCoverHaveOneCause(t *testing.T) {
	s := load(t, "checks: [tells-the-user]")
	for _, c := range []struct{ name, field, value, want string }{
		{"a.v2", "spec.hostname", "a.v2-1", "the name of a child"},
		{"a.v2", "metadata.name", "a.v2-1", "the name of a child"},
		{"a.v2", "spec.hostname", "b.c", "create pods"},
		{"a", "spec.hostname", "a_1", "create pods"},
	} {
		message := `Invalid value: "` + c.value + `"`
		refusal := history.Answer{Code: 422, Message: message, Invalid: []history.FieldError{{Field: c.field, Message: message}}}
		subject := by(history.User, stored("apiVersion: example.com/v1, kind: App, metadata: {uid: uid-1, name: "+c.name+"}"))
		judgement, err := Judge(timeline{action, subject, sent("create pods p", refusal)}.history(s, history.Quiet), s)
		if err != nil || len(judgement.Violations) != 1 || judgement.Violations[0].Cause != c.want {
			t.Errorf("%+v: got %+v, %v", c, judgement.Violations, err)
		}
	}
}
