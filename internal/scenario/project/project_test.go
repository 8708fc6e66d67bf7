package project

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/util/cert"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

func read(t *testing.T, controllers []Controller, documents ...string) (Project, error) {
	t.Helper()
	var objects, copies []*unstructured.Unstructured
	for _, document := range documents {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), &object.Object); err != nil {
			t.Fatalf("%s: %v", document, err)
		}
		objects, copies = append(objects, object), append(copies, object.DeepCopy())
	}
	project, err := Read(objects, controllers)
	if diff := cmp.Diff(copies, objects); diff != "" {
		t.Errorf("Read changed its input:\n%s", diff)
	}
	return project, err
}

var one = []Controller{{Name: "manager"}}

func object(apiVersion, kind, name, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: sys, name: %s}, %s}", apiVersion, kind, name, rest)
}

func deployment(name, labels, podSpec string) string {
	return object("apps/v1", "Deployment", name, fmt.Sprintf("spec: {template: {metadata: {labels: {%s}}, spec: {%s}}}", labels, podSpec))
}

func binding(account, role string) string {
	return object("rbac.authorization.k8s.io/v1", "RoleBinding", account,
		fmt.Sprintf("roleRef: {kind: Role, name: %s}, subjects: [{kind: ServiceAccount, name: %s}]", role, account))
}

func webhooks(services ...string) string {
	return object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "hooks", "webhooks: ["+strings.Join(lists.Map(services, func(service string) string {
		return "{name: check, clientConfig: {service: {namespace: sys, name: " + service + "}}}"
	}), ", ")+"]")
}

func service(name, app, target string) string {
	return object("v1", "Service", name, fmt.Sprintf("spec: {selector: {app: %s}, ports: [{port: 443, targetPort: %s}]}", app, target))
}

// outcome puts a result in words, to be searched.
func outcome(p Project, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	installed := lists.Map(p.Objects, func(o *unstructured.Unstructured) string { return o.GetKind() + "/" + o.GetName() })
	return fmt.Sprintf("managers %d\ninstalls %v\nroutes %v\n%s", len(p.Managers), installed, p.Routes, strings.Join(p.Notices, "\n"))
}

func TestSorting(t *testing.T) {
	const label = "control-plane: controller-manager"
	plain := "containers: [{name: main}]"
	manager := deployment("web-controller-manager", label+", app: web", "containers: [{name: kube-rbac-proxy}, {name: manager, ports: [{name: hook, containerPort: 9444}]}]")
	role := func(verb string) string {
		return object("rbac.authorization.k8s.io/v1", "Role", "r", "rules: [{verbs: ["+verb+"]}]")
	}
	crd := `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: webs}, spec: {group: cert-manager.io, names: {kind: Issuer},
		conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: sys, name: hook}}}}}}`
	two := []Controller{{Name: "web"}, {Name: "gate"}}
	for name, test := range map[string]struct {
		controllers []Controller
		documents   []string
		want        []string
	}{
		"nothing": {one, nil, []string{"managers 0\ninstalls []"}},
		"a manager beside a fixture": {one, []string{deployment("db", "", plain), manager},
			[]string{"installs [Namespace/sys Deployment/db]", "Deployment web-controller-manager, container manager, with full rights"}},
		"a lone fixture":            {[]Controller{{Name: "db"}}, []string{deployment("db", "", plain)}, []string{"managers 0", "Deployment/db", "Nothing marks Deployment db"}},
		"a fixture that only reads": {one, []string{deployment("db", "", "serviceAccountName: a, "+plain), binding("a", "r"), role("watch")}, []string{"managers 0"}},
		"one that may write": {one, []string{deployment("x", "", "serviceAccountName: a, "+plain), binding("a", "r"), role("patch")},
			[]string{"installs [Namespace/sys RoleBinding/a Role/r ServiceAccount/a]", "as service account a"}},
		"listed twice":      {one, []string{manager, manager}, []string{"managers 1\ninstalls [Namespace/sys]"}},
		"opting out":        {[]Controller{{Name: "m", Deployment: NoDeployment}}, []string{manager}, []string{"managers 0", "Deployment/web-controller-manager"}},
		"a given name":      {[]Controller{{Name: "m", Deployment: "db"}}, []string{manager, deployment("db", "", plain)}, []string{"in place of Deployment db"}},
		"a wrong name":      {[]Controller{{Name: "m", Deployment: "other"}}, []string{manager}, []string{`error: controller m: the manifests have no Deployment "other"; the choices are web-controller-manager`}},
		"a wrong container": {[]Controller{{Name: "m", Container: "manger"}}, []string{manager}, []string{`no container "manger"; did you mean "manager"?`}},
		"a container alone": {[]Controller{{Name: "m", Container: "x"}}, nil, []string{"error: controller m names container x"}},
		"two alike":         {one, []string{deployment("a", label, plain), deployment("b", label, plain)}, []string{"error: cannot tell", "one of a, b, or to none"}},
		"two containers":    {one, []string{deployment("x", label, "containers: [{name: a}, {name: b}]")}, []string{"set its `container` to one of a, b"}},
		"only the proxy":    {one, []string{deployment("x", label, "containers: [{name: kube-rbac-proxy}]")}, []string{"error: cannot tell which container"}},
		"the default container": {one, []string{object("apps/v1", "Deployment", "operator",
			"spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/default-container: b}}, spec: {containers: [{name: a}, {name: b}]}}}")}, []string{"container b"}},
		"a helper without one": {two, []string{manager}, []string{"managers 1", "Controller web runs"}},
		"no name fits":         {[]Controller{{Name: "a"}, {Name: "b"}}, []string{manager}, []string{"error: cannot tell which Deployment controller a"}},
		"a broken Deployment":  {one, []string{deployment("x", "", "containers: 1")}, []string{"error: Deployment x in the manifests is not valid"}},

		"add-ons": {one, []string{
			object("cert-manager.io/v1", "Certificate", "a", ""), object("cert-manager.io/v1", "Certificate", "b", ""), object("monitoring.coreos.com/v1", "ServiceMonitor", "c", ""),
			object("cert-manager.io/v1", "Issuer", "defined", ""), crd,
			object("apiregistration.k8s.io/v1", "APIService", "v1.metrics", "spec: {service: {name: metrics}}"),
			object("v1", "Pod", "test, annotations: {helm.sh/hook: test}", ""), object("v1", "Pod", "setup, annotations: {helm.sh/hook: 'pre-upgrade,pre-install'}", ""),
		}, []string{"installs [Namespace/sys Issuer/defined CustomResourceDefinition/webs Pod/setup]", "2 Certificate, 1 ServiceMonitor", "APIService v1.metrics"}},

		"a named port":   {one, []string{manager, service("hook", "web", "hook"), webhooks("hook", "hook"), crd}, []string{"routes [{sys hook 443 manager 9444}]"}},
		"a numeric port": {one, []string{manager, service("hook", "web", "8443"), crd}, []string{"routes [{sys hook 443 manager 8443}]"}},
		"no target port": {one, []string{manager, service("hook", "web", "null"), crd}, []string{"routes [{sys hook 443 manager 443}]"}},
		"a wrong target": {one, []string{manager, service("hook", "web", "https"), crd}, []string{"error: the conversion webhook of webs: no port", "https"}},
		"a wrong port":   {one, []string{manager, service("hook", "web", "1"), webhooks("hook, port: 80")}, []string{"error: webhook check: port 80"}},
		"no Service":     {one, []string{webhooks("hook, port: 80")}, []string{"routes [{sys hook 80 manager 9443}]"}},
		"no Deployment":  {[]Controller{{Name: "a"}, {Name: "b", WebhookPort: 1234}}, []string{service("hook", "web", "9443"), webhooks("hook")}, []string{"routes [{sys hook 443 b 1234}]"}},
		"nobody to pick": {two, []string{webhooks("hook")}, []string{"error: ", "`webhookPort` to just one of web, gate"}},
		"a second server": {two, []string{manager, deployment("web-gate", "app: gate", plain), service("a", "web", "1"), service("b", "gate", "2"), webhooks("a", "b")},
			[]string{"managers 2", "routes [{sys a 443 web 1} {sys b 443 gate 2}]"}},
		"a server that is not run": {one, []string{manager, deployment("gate", "app: gate", plain), service("hook", "gate", "2"), webhooks("hook")},
			[]string{"installs [Namespace/sys Deployment/gate Service/hook]\nroutes []", "add a controller with `deployment: gate`"}},
	} {
		got := outcome(read(t, test.controllers, test.documents...))
		for _, want := range test.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s: want %q in:\n%s", name, want, got)
			}
		}
	}
}

func TestOnlyUnservedHooksAreLeftOut(t *testing.T) {
	p, err := read(t, one, webhooks("b", "a", "b"), service("a", "web", "1"), service("b", "gate", "2"),
		deployment("web", "app: web", "containers: [{name: manager}]"), deployment("gate", "app: gate", "containers: [{name: main}]"),
		object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "webs", "spec: {conversion: {strategy: Webhook, webhook: {clientConfig: {service: {namespace: sys, name: b}}}}}"))
	var left []string
	for _, object := range p.Objects {
		left = append(left, lists.Map(hooksIn(object), func(h hook) string { return h.route.Service })...)
	}
	if err != nil || fmt.Sprint(left) != "[a]" {
		t.Errorf("got hooks for %v and error %v, want only a", left, err)
	}
}

func TestAChartsObjectsGoIntoTheReleasesNamespace(t *testing.T) {
	p, err := read(t, one,
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {template: {spec: {serviceAccountName: a, containers: [{name: x}]}}}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, subjects: [{kind: ServiceAccount, name: a, namespace: release}]}")
	got := fmt.Sprint(p.Managers["manager"].User, lists.Map(p.Objects, func(o *unstructured.Unstructured) string { return o.GetNamespace() + "/" + o.GetName() }))
	if want := "system:serviceaccount:release:a[/release release/b release/a]"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestAnOverlayThatLeavesTheNamespaceToItsUserGoesIntoTheDefault(t *testing.T) {
	p, err := read(t, one,
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: b}, subjects: [{kind: ServiceAccount, name: a}]}",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: x}, spec: {template: {spec: {serviceAccountName: a, containers: [{name: x}]}}}}")
	binding := p.Objects[slices.IndexFunc(p.Objects, func(o *unstructured.Unstructured) bool { return o.GetName() == "b" })]
	if got, want := fmt.Sprint(binding.Object["subjects"]), "[map[kind:ServiceAccount name:a namespace:default]]"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestWhatAContainerIsGiven(t *testing.T) {
	serving, _, err := cert.GenerateSelfSignedCertKey("hook.sys.svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	others := []string{
		object("v1", "ConfigMap", "c", "data: {A: a, B: b}"), object("v1", "Secret", "s", "data: {K: aw==}, stringData: {L: l}"), webhooks("hook"),
		object("v1", "Secret", "made-up", "data: {tls.key: aw==, extra: aw==, tls.crt: "+base64.StdEncoding.EncodeToString(serving)+"}"),
	}
	files := func(pairs ...string) map[string][]byte {
		files := map[string][]byte{}
		for i := 0; i < len(pairs); i += 2 {
			files[pairs[i]] = []byte(pairs[i+1])
		}
		return files
	}
	for name, test := range map[string]struct {
		container, volume string
		want              Manager
		notice            string
	}{
		"arguments": {container: `command: [/manager, run], args: ["$(X)", "$$(X)", "$(Y)", "$"], env: [{name: X, value: x}]`,
			want: Manager{Args: []string{"run", "x", "$(X)", "$(Y)", "$"}, Env: map[string]string{"X": "x"}}},
		"an entry point": {container: "args: [serve, -v]", want: Manager{Args: []string{"serve", "-v"}}},
		"an init":        {container: "command: [/sbin/tini, --, /manager, -v]", want: Manager{Args: []string{"-v"}}},
		"a shell":        {container: "command: [/bin/sh, -c, exec /manager]", notice: "through a shell"},
		"env": {container: `envFrom: [{configMapRef: {name: c}}, {prefix: S_, secretRef: {name: s}}, {secretRef: {name: gone, optional: true}}], env: [
			{name: B, value: "$(A)$(C)"}, {name: C, valueFrom: {secretKeyRef: {name: s, key: K}}}, {name: D, valueFrom: {configMapKeyRef: {name: c, key: Z, optional: true}}}]`,
			want: Manager{Env: map[string]string{"A": "a", "B": "a$(C)", "C": "k", "S_K": "k", "S_L": "l"}}},
		"a missing key": {container: "env: [{name: T, valueFrom: {secretKeyRef: {name: gone, key: t}}}]", notice: "lack key t of Secret gone"},
		"the downward API": {container: `resources: {limits: {cpu: 1500m, memory: 128Mi}}, env: [
			{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: NS, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}},
			{name: L, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}, {name: C, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
			{name: M, valueFrom: {resourceFieldRef: {resource: requests.memory, divisor: 1Mi}}}]`,
			want: Manager{Env: map[string]string{"P": PodName, "NS": "sys", "L": "web", "C": "2", "M": "128"}}},
		"an emptyDir": {volume: "emptyDir: {}", want: Manager{Mounts: []Mount{{Path: "/v"}}}},
		"a hostPath":  {volume: "hostPath: {path: /etc}", notice: "without volume v"},
		"projected": {volume: "projected: {sources: [{configMap: {name: c, items: [{key: A, path: in/a}]}}, {secret: {name: s}}, {downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}]}",
			want: Manager{Mounts: []Mount{{Path: "/v", Files: files("in/a", "a", "K", "k", "L", "l", "labels", `app="web"`)}}}},
		"subPath": {container: "volumeMounts: [{name: v, mountPath: /z, subPath: in/a}, {name: v, mountPath: /y, subPath: in}]", volume: "configMap: {name: c, items: [{key: A, path: in/a}, {key: B, path: inner}]}",
			want: Manager{Mounts: []Mount{{Path: "/y", Files: files("a", "a")}, {Path: "/z", Files: files("", "a")}}}},
		"a path that leaves the volume": {volume: "configMap: {name: c, items: [{key: A, path: ../a}]}", want: Manager{Mounts: []Mount{{Path: "/v"}}}, notice: `"../a"`},
		"a Secret to be issued": {volume: "secret: {secretName: gone}", notice: "finds only a certificate",
			want: Manager{Mounts: []Mount{{Path: "/v", Certs: map[string]string{"tls.crt": "tls.crt", "tls.key": "tls.key", "ca.crt": "ca.crt"}}}}},
		"under other names":  {volume: "secret: {secretName: gone-cert, items: [{key: cert, path: server.pem}]}", want: Manager{Mounts: []Mount{{Path: "/v", Certs: map[string]string{"tls.crt": "server.pem"}}}}},
		"an optional Secret": {volume: "secret: {secretName: gone, optional: true}", want: Manager{Mounts: []Mount{{Path: "/v"}}}},
		"a chart's certificate": {volume: "secret: {secretName: made-up}",
			want: Manager{Mounts: []Mount{{Path: "/v", Files: files("extra", "k"), Certs: map[string]string{"tls.crt": "tls.crt", "tls.key": "tls.key"}}}}},
	} {
		if test.container == "" {
			test.container = "volumeMounts: [{name: v, mountPath: /v}]"
		}
		spec := fmt.Sprintf("containers: [{name: manager, %s}], volumes: [{name: v, %s}]", test.container, test.volume)
		p, err := read(t, one, append(others, deployment("x", "app: web", spec))...)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		test.want.Namespace, test.want.Labels = "sys", map[string]string{"app": "web"}
		if diff := cmp.Diff(test.want, p.Managers["manager"], cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Mount{}, "Secrets"), cmpopts.IgnoreUnexported(Manager{})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if got := strings.Join(p.Notices[1:], "\n"); !strings.Contains(got, test.notice) || test.notice == "" && got != "" {
			t.Errorf("%s: got notices %q, want %q", name, got, test.notice)
		}
	}
}
