package oracle

import (
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

func TestADeletedChildComesBackOnce(t *testing.T) {
	const scenario = "checks: [restores-children]\nsteps: [{settle: {}}, {delete: {kind: Service, name: web-*}}]"
	service := func(suffix string) history.Entry {
		return stored("apiVersion: v1, kind: Service, metadata: {namespace: run, generateName: web-, name: web-" + suffix + ", uid: uid-" + suffix + "}")
	}
	deleted := timeline{pause, service("aaaaa"), action, by(history.User, gone(service("aaaaa")))}
	wantVerdicts(t, history.Quiet, []verdict{
		{"once", scenario, deleted.then(service("bbbbb")), ""},
		{"twice, and one is taken away", scenario, deleted.then(service("bbbbb"), service("ccccc"), gone(service("bbbbb"))), ""},
		{"twice", scenario, deleted.then(service("bbbbb"), service("ccccc")), "restores-children: there are 2 of Service/web-*, where there had been 1"},
	})
}
