package webhook

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

func object(text string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("---\n{"+text+"}"), &o.Object); err != nil {
		panic(err)
	}
	return o
}

var registration = object(`kind: ValidatingWebhookConfiguration, metadata: {name: v}, webhooks: [{name: scale.example.com,
	clientConfig: {service: {namespace: system, name: hooks, path: /check}},
	rules: [{apiGroups: [apps], resources: [deployments/scale], operations: [UPDATE]}]}]`)

func start(t *testing.T) *Gateway {
	g, err := Start(net.IPv4(127, 0, 0, 1), []project.Route{{Namespace: "system", Service: "hooks", ServicePort: 443, Controller: "main", Port: 9443}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

func TestCallsReachWhoeverIsThere(t *testing.T) {
	g := start(t)
	config := hooksOf(g.Redirect(&project.Project{Objects: []*unstructured.Unstructured{registration}})[0])[0]["clientConfig"].(map[string]any)
	ca, _ := base64.StdEncoding.DecodeString(config["caBundle"].(string))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	expect := func(body, want string) {
		t.Helper()
		reply, err := client.Post(config["url"].(string), "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer reply.Body.Close()
		if text, _ := io.ReadAll(reply.Body); !strings.Contains(string(text), want) {
			t.Errorf("got %s, want %s", text, want)
		}
	}

	controller := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.URL.Path) }))
	defer controller.Close()
	log := history.NewLog("test", nil)
	engine := fault.New(log, fault.Hooks{})
	g.Lead(Run{Engine: engine, Dial: func(context.Context, project.Route) (net.Conn, error) {
		return net.Dial("tcp", controller.Listener.Addr().String())
	}})
	expect("{}", "hooks.system.svc/check")

	// Only a match of webhooks sees the call.
	const review = `{"request": {"operation": "UPDATE", "name": "web", "resource": {"group": "apps", "resource": "deployments"}}}`
	engine.Inject(&scenario.Fault{Name: "api", Match: scenario.Match{Resource: "deployments"}, Do: scenario.Reject})
	engine.Inject(&scenario.Fault{Name: "hook", Match: scenario.Match{Webhook: "*.example.com", Op: "update", Resource: "deployments"}, Do: scenario.Reject})
	expect(review, "the fault hook struck")
	expect(review, "hooks.system.svc/check")
	entries := log.Entries()
	if r := entries[len(entries)-1].Request; r.String() != "webhook scale.example.com update web" || !r.Chatter() || r.IsWrite() || r.Answer.Code != http.StatusOK {
		t.Errorf("the history has %+v", r)
	}

	stop := g.Lead(Run{Engine: engine, Dial: func(context.Context, project.Route) (net.Conn, error) { return nil, errors.New("it is down") }})
	if expect("{}", "main does not answer on port 9443: it is down"); g.Missed() != 1 {
		t.Errorf("it missed %d calls", g.Missed())
	}

	stop()
	expect(`{"kind": "AdmissionReview", "request": {"uid": "u"}}`, `"response":{"uid":"u","allowed":true}`)
	expect(`{"kind": "ConversionReview", "request": {"desiredAPIVersion": "a/v2", "objects": [{"apiVersion": "a/v1", "n": 9007199254740993}]}}`,
		`"convertedObjects":[{"apiVersion":"a/v2","n":9007199254740993}],"result":{"metadata":{},"status":"Success"}`)
}

func TestAControllerThatManagesItsWebhooksGetsAnIdleTwin(t *testing.T) {
	role := object(`kind: ClusterRole, rules: [{apiGroups: [admissionregistration.k8s.io], resources: ["*"], verbs: [update]}]`)
	got := start(t).Redirect(&project.Project{Objects: []*unstructured.Unstructured{registration, role}})
	if len(got) != 3 || got[0].GetName() != "v.unsettle" || got[1].GetName() != "v" || hooksOf(got[1])[0]["rules"] != nil || hooksOf(registration)[0]["rules"] == nil {
		t.Errorf("got %v", got)
	}
}

func TestMayCall(t *testing.T) {
	objects := []*unstructured.Unstructured{
		registration, object(`kind: CustomResourceDefinition, metadata: {name: paints.example.com}, spec: {conversion: {webhook: {}}}`),
	}
	for _, test := range []struct {
		resource      string
		deletes, want bool
	}{
		{"deployments.apps", false, true}, {"deployments.apps", true, false}, {"statefulsets.apps", false, false}, {"paints.example.com", true, true},
	} {
		if got := MayCall(objects, schema.ParseGroupResource(test.resource), test.deletes); got != test.want {
			t.Errorf("%+v: got %v", test, got)
		}
	}
}
