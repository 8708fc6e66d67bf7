package cluster

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Only the harness knows the words of egress.ErrBlocked, so a call that ends in them went to it and not
// to the network. Each sort of traffic is first tried on 0.0.0.0, which is no loopback address but leads
// to this machine: without the selector, the test ends there, and has sent nothing away.
func TestTheAPIServerReachesOnlyLoopback(t *testing.T) {
	ctx, create := t.Context(), metav1.CreateOptions{}
	long := filepath.Join(t.TempDir(), strings.Repeat("deep", 30)) // too long for a socket
	if err := os.Mkdir(long, 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat("/proc/self/fd"); err == nil {
		t.Setenv("TMPDIR", long)
	}
	c := must(Start(ctx, must(assets.Ensure(ctx, "", os.Stderr)), nil, 1))
	defer func() {
		if c.Stop(); len(must(os.ReadDir(long))) > 0 {
			t.Errorf("files are left in %s", long)
		}
	}()
	if len(c.Processes()) != 3 {
		t.Errorf("want a handle on each of three parts, got %v", c.Processes())
	}
	const address = "192.0.2.1"
	client := must(kubernetes.NewForConfig(c.Config))
	core, meta := client.CoreV1(), metav1.ObjectMeta{Name: "a"}
	must(core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: meta, Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{
		{Type: corev1.NodeHostName, Address: "node.invalid"}, {Type: corev1.NodeInternalIP, Address: address},
	}}}, create))
	must(core.ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create))
	labelled := metav1.ObjectMeta{Name: "a", Labels: map[string]string{"app": "a"}}
	pod := must(core.Pods("default").Create(ctx, &corev1.Pod{ObjectMeta: labelled, Spec: corev1.PodSpec{
		NodeName: "a", ServiceAccountName: "a", AutomountServiceAccountToken: new(false), Containers: []corev1.Container{{Name: "a", Image: "a"}},
	}}, create))
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: address, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	must(core.Pods("default").UpdateStatus(ctx, pod, metav1.UpdateOptions{}))
	must(core.Services("default").Create(ctx, &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Selector: labelled.Labels, Ports: []corev1.ServicePort{{Port: 443}}}}, create))

	config := rest.CopyConfig(c.Config)
	config.NextProtos = []string{"http/1.1"}
	get := func(path string, upgrade bool) string {
		request := must(http.NewRequestWithContext(ctx, http.MethodGet, config.Host+"/api/v1/"+path, nil))
		if upgrade {
			request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"SPDY/3.1"}}
		}
		response, err := must(rest.HTTPClientFor(config)).Do(request)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		return string(must(io.ReadAll(response.Body)))
	}
	local := httptest.NewTLSServer(nil)
	defer local.Close()
	port, here := local.Listener.Addr().(*net.TCPAddr).Port, metav1.ObjectMeta{Name: "here"}
	must(core.Nodes().Create(ctx, &corev1.Node{ObjectMeta: here, Status: corev1.NodeStatus{
		Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "0.0.0.0"}},
		DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
	}}, create))
	pod.ObjectMeta, pod.Spec.NodeName = here, here.Name
	must(core.Pods("default").Create(ctx, pod, create))
	if got := get("namespaces/default/pods/here/log", false); !egress.Blocked(got) {
		t.Fatalf("the API server went round the harness: %s", got)
	}

	// The built-in controllers have to give the Service its endpoint.
	const service, pods = "namespaces/default/services/a:443/proxy/", "namespaces/default/pods/a/"
	await(t, func() bool { return !strings.Contains(get(service, false), "endpoints") })
	for path, upgrade := range map[string]bool{
		pods + "exec?command=ls&stdout=true": true, pods + "attach?stdout=true": true, pods + "portforward?ports=80": true,
		pods + "log": false, pods + "proxy/": false, service: false, "nodes/a/proxy/metrics": false,
	} {
		if got := get(path, upgrade); !egress.Blocked(got) {
			t.Errorf("%s: got %s", path, got)
		}
	}

	blocked := egress.ErrBlocked.Error()
	for _, test := range []struct {
		name, want string
		to         registrationv1.WebhookClientConfig
	}{
		{"loopback", "x509", registrationv1.WebhookClientConfig{URL: &local.URL}}, // it got as far as the certificate
		{"here", blocked, registrationv1.WebhookClientConfig{URL: new(fmt.Sprint("https://0.0.0.0:", port))}},
		{"address", blocked, registrationv1.WebhookClientConfig{URL: new("https://" + address)}},
		{"name", blocked, registrationv1.WebhookClientConfig{URL: new("https://hook.invalid")}},
		{"service", blocked, registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: "default", Name: "a"}}},
	} {
		name := test.name
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"hook": name}}
		must(client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
			ObjectMeta: meta, Webhooks: []registrationv1.ValidatingWebhook{{
				Name: "a.b.invalid", ClientConfig: test.to, ObjectSelector: &metav1.LabelSelector{MatchLabels: meta.Labels},
				SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
				Rules: []registrationv1.RuleWithOperations{{
					Operations: []registrationv1.OperationType{registrationv1.Create},
					Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
				}},
			}},
		}, create))
		var err error
		await(t, func() bool {
			_, err = core.ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: meta}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return err != nil
		})
		if !strings.Contains(err.Error(), test.want) {
			t.Fatalf("the webhook %s: got %v, want %q", name, err, test.want)
		}
	}
}

func await(t *testing.T, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), startLimit)
	defer cancel()
	if err := Poll(ctx, func(context.Context) (bool, error) { return done(), nil }); err != nil {
		t.Fatal(err)
	}
}

func TestAPartThatEndsIsNamedWithItsLog(t *testing.T) {
	binaries := must(assets.Ensure(t.Context(), "", os.Stderr))
	if _, err := Start(t.Context(), binaries, nil, 1, "--no-such-flag"); err == nil ||
		!strings.Contains(err.Error(), "kube-apiserver ended") || !strings.Contains(err.Error(), "no-such-flag") {
		t.Errorf("got %v", err)
	}
}
