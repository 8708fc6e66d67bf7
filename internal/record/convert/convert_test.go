package convert

import (
	"net/http"
	"testing"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const ready = `{status: {phase: Running, ip: 10.0.0.1, attempts: 3, conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True", reason: Up}]}}`

func TestWrites(t *testing.T) {
	cases{
		"nothing": {func(s *script) { s.call("get", "App/a") }, ""},
		"a copy of a stored object, as a Go type writes it": {func(s *script) {
			s.write("create", "Pod/p", `{metadata: {uid: u, resourceVersion: "4", creationTimestamp: null,
  annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}, status: {phase: Running},
  spec: {containers: [{image: i, resources: {}}], volumes: [{emptyDir: {}}]}}`, "{}")
		}, `== pod-p
			apply Pod/p {spec: {containers: [{image: i}], volumes: [{emptyDir: {}}]}}`},
		"a server-side apply that creates": {func(s *script) {
			s.write("patch", "App/a", "{spec: {size: 1}}", "{spec: {size: 1, defaulted: true}}").Creates = true
		}, `== app-a
			apply App/a {spec: {size: 1}}`},
		"an update has only what it changed": {func(s *script) {
			s.create("App/a", "{metadata: {labels: {tier: one}}, spec: {size: 1, image: i, debug: true}}")
			s.send("update", "App/a", "{spec: {size: 9}}", http.StatusConflict)
			s.write("update", "App/a", `{metadata: {resourceVersion: "1"}, spec: {size: 2, image: i}}`,
				"{metadata: {labels: null, generation: 2, annotations: {webhook: now}}, spec: {size: 2, debug: null}}")
			s.send("patch", "App/a", "{spec: {size: 2}}", http.StatusOK)
		}, `== app-a
			apply App/a {metadata: {labels: {tier: one}}, spec: {debug: true, image: i, size: 1}}
			patch App/a {metadata: {labels: {tier: null}}, spec: {debug: null, size: 2}}`},
		"a JSON patch, a scale and a status": {func(s *script) {
			s.create("App/a", "{spec: {size: 1}}")
			s.write("patch", "App/a", "[{op: add, path: /spec/on, value: {}}]", `{spec: {"on": {}}}`)
			s.write("update scale", "App/a", "{kind: Scale, spec: {replicas: 3}}", "{spec: {size: 3}}")
			s.write("update status", "App/a", "{spec: {size: 7}, status: {phase: Done}}", "{status: {phase: Done}}")
		}, `== app-a
			apply App/a {spec: {size: 1}}
			patch App/a {spec: {on: {}}}
			patch App/a {spec: {size: 3}}
			patch App/a status {status: {phase: Done}}`},
		"a Secret's stringData": {func(s *script) {
			s.create("Secret/s", "{stringData: {url: db."+runNamespace+".svc}}")
			s.write("patch", "Secret/s", "{metadata: {labels: {a: b}}, stringData: {k: v}}", "{metadata: {labels: {a: b}}, data: {k: dg==}}")
		}, `== secret-s
			apply Secret/s {stringData: {url: db.unsettle-x7k2pq4m.svc}}
			patch Secret/s {data: {k: dg==}, metadata: {labels: {a: b}}}`},
		"refusals, but not those that a retry overcame": {func(s *script) {
			s.send("create", "App/bad", "{spec: {size: -1}}", http.StatusUnprocessableEntity)
			s.send("create", "App/bad", "{spec: {size: -1}}", http.StatusUnprocessableEntity)
			s.send("create", "App/a", "{spec: {size: 1}}", http.StatusForbidden)
			s.create("App/a", "{spec: {size: 1}}")
			s.send("update", "App/a", "{spec: {size: -2}, status: {phase: Old}}", http.StatusBadRequest)
			s.send("patch", "App/a", "[{op: replace, path: /spec/size, value: -3}]", http.StatusUnprocessableEntity)
		}, `== app-bad
			apply App/bad {spec: {size: -1}} refused 422
			apply App/a {spec: {size: 1}}
			patch App/a {spec: {size: -2}} refused 400
			patch App/a {spec: {size: -3}} refused 422`},
		"generated names": {func(s *script) {
			s.create("App/a-x7k2p", "{metadata: {generateName: a-}}").GenerateName = "a-"
			s.patch("App/a-x7k2p", "{spec: {size: 2}}")
			s.controller("Job/work-zz4bc", "{metadata: {generateName: work-}}")
			s.controller("Pod/work-zz4bc-0", "{metadata: {generateName: work-zz4bc-}}")
			s.delete("Pod/work-zz4bc-0")
		}, `== app-a
			apply App/a-x7k2p
			patch App/a-x7k2p {spec: {size: 2}}
			settle
			assert Pod/
			delete Pod/work-*-0`},
		"what differs from run to run, and what only looks so": {func(s *script) {
			s.create("App/a", "{spec: {host: db."+runNamespace+", url: 'http://127.0.0.1:4000/v1', other: 'http://127.0.0.1:40001', script: 'echo ${NAMESPACE}'}}")
		}, `== app-a
			var DOLLAR=$
			apply App/a {spec: {host: db.${NAMESPACE}, other: http://127.0.0.1:40001, script: echo ${DOLLAR}{NAMESPACE}, url: ${FAKE_api}/v1}}`},
		"other things are called default too": {func(s *script) {
			s.in("default").create("App/a", "{spec: {account: default, image: default/web, host: db.default.svc, ref: {namespace: default}}}")
		}, `== app-a
			apply App/a {spec: {account: default, host: db.${NAMESPACE}.svc, image: default/web, ref: {namespace: ${NAMESPACE}}}}`},
		"what cannot be replayed": {func(s *script) {
			s.create("App/a", "{}")
			s.create("ConfigMap/c", "{metadata: {ownerReferences: [{name: a, uid: uid-1}]}, data: {of: uid-1, k: v}}")
			s.call("get portforward", "Pod/p")
			s.call("list", "Pod/").As = "bob"
			s.send("create", "App/dry", "{}", http.StatusCreated).DryRun = true
			s.send("create", "App/lost", "{}", http.StatusInternalServerError)
			s.call("create exec", "Pod/p")
			s.send("create exec", "Pod/p", "null", http.StatusInternalServerError)
		}, `== app-a
			# Not replayed: create App/dry, which was a dry run; create App/lost, which failed with 500; exec of Pod/p.
			apply App/a
			# Not replayed: the owner of ConfigMap/c, which is known by its UID; a UID in ConfigMap/c.
			apply ConfigMap/c {data: {k: v}}
			# Not replayed: port-forward of Pod/p; acting as bob, since steps are taken as an administrator.
			settle`},
	}.run(t)
}

func TestWaits(t *testing.T) {
	cases{
		"the read before a write is none": {func(s *script) {
			s.create("App/a", "{}")
			s.controller("App/a", ready)
			s.call("get", "App/a")
			s.patch("App/a", "{spec: {size: 2}}")
		}, `== app-a
			apply App/a
			patch App/a {spec: {size: 2}}`},
		"polling": {func(s *script) {
			s.create("App/a", "{}")
			s.call("get", "App/a")
			s.controller("App/a", ready)
			s.call("get", "App/a")
			s.patch("App/a", "{spec: {size: 2}}")
		}, `== app-a
			apply App/a
			settle
			assert App/a {status: {conditions: [{status: True, type: Ready}], phase: Running}}
			patch App/a {spec: {size: 2}}`},
		"a sleep": {func(s *script) {
			s.create("App/a", "{}")
			s.controller("App/a", ready)
			s.sleep(time.Second)
			s.create("App/b", "{}")
		}, `== app-a
			apply App/a
			settle
			apply App/b`},
		"a state that did not last": {func(s *script) {
			s.create("App/a", "{}")
			s.controller("App/a", "{status: {phase: Pending}}")
			s.call("watch", "App/a")
			s.sleep(time.Second)
			s.controller("App/a", "{status: {phase: Running}}")
		}, `== app-a
			apply App/a
			settle`},
		"only what is new, as the rest may lag": {func(s *script) {
			s.create("App/a", "{}")
			s.controller("App/a", ready)
			s.patch("App/a", "{spec: {stop: true}}")
			s.controller("App/a", "{status: {phase: Stopped}}")
			s.call("get", "App/a")
		}, `== app-a
			apply App/a
			patch App/a {spec: {stop: true}}
			settle
			assert App/a {status: {phase: Stopped}}`},
		"a child that follows its parent, is put back and goes": {func(s *script) {
			s.create("App/a", "{}")
			s.controller("ConfigMap/c", "{data: {level: info, same: x}}")
			s.call("get", "ConfigMap/c")
			s.patch("App/a", "{spec: {level: debug}}")
			s.controller("ConfigMap/c", "{metadata: {annotations: {hash: abc}}, data: {level: debug}}")
			s.call("get", "ConfigMap/c")
			s.call("get", "ConfigMap/c")
			s.patch("ConfigMap/c", "{data: {level: drift}}")
			s.controller("ConfigMap/c", "{data: {level: debug}}")
			s.call("list", "ConfigMap/")
			s.delete("App/a")
			s.goes("ConfigMap/c")
			s.call("get", "App/a")
			s.call("list", "ConfigMap/")
		}, `== app-a
			apply App/a
			settle
			assert ConfigMap/c
			patch App/a {spec: {level: debug}}
			settle
			assert ConfigMap/c {data: {level: debug}}
			patch ConfigMap/c {data: {level: drift}}
			settle
			assert ConfigMap/c {data: {level: debug}}
			delete App/a
			settle
			assert get('App', 'a') == null
			assert list('ConfigMap').size() == 0`},
		"a long one, for a container": {func(s *script) {
			s.create("App/a", "{}")
			s.sleep(22 * time.Second)
			s.controller("Job/j", "{status: {succeeded: 1}}")
			s.call("watch", "Job/j")
		}, `== app-a
			deadline 50s
			apply App/a
			# Not replayed: the wait for the container of Job/j, which the fake node does not run.
			settle
			assert Job/j {status: {succeeded: 1}}`},
	}.run(t)
}

func TestCleanUp(t *testing.T) {
	cases{
		"is left out, with its waits": {func(s *script) {
			s.begin("chainsaw-glad-cod")
			s.create("App/a", "{}")
			s.create("ConfigMap/c", "{}")
			s.controller("Pod/p", "{}")
			s.delete("ConfigMap/c")
			s.delete("App/a")
			s.call("get", "ConfigMap/c")
			s.delete("Pod/p")
			s.call("list", "Namespace/")
			s.delete("Namespace/chainsaw-glad-cod")
		}, `== app-a
			# Left out as clean-up: deleting ConfigMap/c, App/a, Pod/p, Namespace/chainsaw-glad-cod.
			apply App/a
			apply ConfigMap/c`},
		"is not what comes before a write, or what never went": {func(s *script) {
			s.create("App/a", "{}")
			s.delete("App/a")
			s.create("App/a", "{}")
			s.send("delete", "App/a", "{propagationPolicy: Foreground}", http.StatusOK).Answer.Changed = true
		}, `== app-a
			apply App/a
			delete App/a
			apply App/a
			delete App/a Foreground`},
	}.run(t)
}

func TestTests(t *testing.T) {
	cases{
		"in parallel, with what they share and what they do not": {func(s *script) {
			s.create("Class/common", "{}")
			s.begin("scale-up")
			s.in("e2e-8241").create("Namespace/e2e-8241", "{metadata: {labels: {mesh: 'on'}}}")
			s.create("Class/fast", "{}")
			s.create("Class/watcher", "{spec: {namespaces: [e2e-8241]}}")
			s.in("scale-up").create("App/a", "{spec: {class: fast}}")
			s.in("e2e-8241").create("App/a", "{}")
			s.in("scale-up").controller("App/a", "{status: {phase: Up}}")
			s.call("get", "App/a")
			s.in("e2e-8241").create("App/b", "{}")
		}, `== scale-up
			apply Class/common
			apply Class/fast
			apply App/a {spec: {class: fast}}
			settle
			assert App/a {status: {phase: Up}}
			== app-b
			apply Class/common
			patch Namespace/${NAMESPACE} {metadata: {labels: {mesh: on}}}
			apply Class/watcher {spec: {namespaces: [${NAMESPACE}]}}
			apply App/a
			apply App/b`},
		"one after another, under one name": {func(s *script) {
			for _, class := range []string{"Class/one", "Class/two"} {
				s.begin("kuttl-test-fond-elk")
				s.create(class, "{}")
				s.create("App/a", "{}")
				s.delete("Namespace/kuttl-test-fond-elk")
				s.goes("App/a")
				s.delete(class)
			}
		}, `== class-one
			# Left out as clean-up: deleting Namespace/kuttl-test-fond-elk.
			apply Class/one
			apply App/a
			== class-two
			# Left out as clean-up: deleting Namespace/kuttl-test-fond-elk.
			apply Class/two
			apply App/a`},
		"that look alike and never clean up": {func(s *script) {
			s.begin("test-1")
			s.create("App/a", "{}")
			s.begin("test-2")
			s.create("App/a", "{}")
			s.in("kube-system").create("ConfigMap/late", "{}")
		}, `== app-a
			apply App/a
			== app-a-2
			apply App/a
			apply ConfigMap/late kube-system`},
		"with a second namespace": {func(s *script) {
			s.begin("vault")
			s.create("Secret/key", "{}")
			s.begin("test-1")
			s.create("App/a", "{spec: {key: {namespace: vault}}}")
		}, `== app-a
			apply Namespace/vault
			apply Secret/key vault
			apply App/a {spec: {key: {namespace: vault}}}`},
		"in the controller's own namespace": {func(s *script) {
			s.in("default").store(history.Setup, "ConfigMap/settings", "{}")
			s.create("App/a", "{}")
		}, `== app-a
			apply App/a default`},
		"in none": {func(s *script) {
			s.create("Class/c", "{}")
			s.controller("Class/c", "{status: {ready: true}}")
			s.call("watch", "Class/c")
		}, `== class-c
			apply Class/c
			settle
			assert Class/c {status: {ready: true}}`},
	}.run(t)
}
