package harness_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/unsettle-k8s/unsettle/harness"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster/clustertest"
)

const suiteManifests = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: paints.test.invalid}
spec:
  group: test.invalid
  scope: Namespaced
  names: {kind: Paint, plural: paints}
  versions: [{name: v1, storage: true, served: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mutating-webhook-configuration}
webhooks:
  - name: paint.test.invalid
    clientConfig: {service: {name: webhook-service, namespace: system, path: /dry}}
    rules: [{apiGroups: [test.invalid], apiVersions: [v1], operations: [CREATE], resources: [paints]}]
    sideEffects: None
    admissionReviewVersions: [v1]
`

func dryer(mgr manager.Manager) error {
	mgr.GetWebhookServer().Register("/dry", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Patched("", jsonpatch.NewOperation("add", "/metadata/labels", map[string]string{"dry": "yes"}))
	})})
	return labeller(mgr)
}

func mustPass(t *testing.T, options harness.Options, steps ...harness.Step) {
	t.Helper()
	suite, err := harness.Build(options, harness.Scenario{Name: "s", Steps: steps})
	if err != nil {
		t.Fatal(err)
	}
	defer suite.Close()
	if result := suite.Cases()[0].Run(t.Context()); result.Verdict != harness.Pass {
		t.Fatal(result)
	}
}

func TestAnEnvironmentGivesItsCRDsWebhooksAndFlags(t *testing.T) {
	for _, prepared := range []bool{false, true} {
		dir := t.TempDir()
		for name, text := range map[string]string{"manifests.yaml": suiteManifests, "kustomization.yaml": "resources: [absent.yaml]"} {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		env := &envtest.Environment{CRDDirectoryPaths: []string{dir}, WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{dir}}}
		env.ControlPlane.GetAPIServer().Configure().Set("service-cluster-ip-range", "10.77.0.0/24")
		if prepared { // as Start leaves the webhooks
			if err := errors.Join(env.WebhookInstallOptions.PrepWithoutInstalling(), env.WebhookInstallOptions.Cleanup()); err != nil {
				t.Fatal(err)
			}
		}
		before := fmt.Sprint(env.Config, env.CRDs, env.WebhookInstallOptions.MutatingWebhooks, env.ControlPlane.APIServer.Configure().AsStrings(nil))
		mustPass(t, harness.Options{Environment: env, InProcess: map[string]func(manager.Manager) error{"dryer": dryer}},
			harness.YAML("apply: {apiVersion: test.invalid/v1, kind: Paint, metadata: {name: a}}"),
			harness.YAML("apply: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{port: 80}]}}"),
			harness.Assert("get('Paint', 'a').metadata.labels.dry == 'yes' && get('Service', 'a').spec.clusterIP.startsWith('10.77.')"))
		if after := fmt.Sprint(env.Config, env.CRDs, env.WebhookInstallOptions.MutatingWebhooks, env.ControlPlane.APIServer.Configure().AsStrings(nil)); after != before {
			t.Errorf("the environment was %s, and is %s", before, after)
		}
	}
}

func TestUseExistingCluster(t *testing.T) {
	config, kubeconfig := clustertest.Start(t), filepath.Join(t.TempDir(), "kubeconfig")
	if err := cluster.WriteKubeconfig(kubeconfig, config, "default"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("USE_EXISTING_CLUSTER", "true")
	configMaps := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	if _, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "there"}}, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, env := range []*envtest.Environment{nil, {Config: config}, {UseExistingCluster: new(true)}} {
		options := inProcess
		options.Environment = env
		suite, err := harness.Build(options, harness.Scenario{Name: "unnamed", Steps: []harness.Step{harness.Settle()}})
		if err != nil {
			t.Fatal(err)
		}
		if result := suite.Cases()[0].Run(t.Context()); !strings.Contains(fmt.Sprint(result), "never takes the current context") {
			t.Errorf("with no context named: %v", result)
		}
	}
	for _, allowed := range [][]string{nil, {"configmap/default/there"}} {
		options := inProcess
		options.Context, options.AllowObjects = "unsettle", allowed
		mustPass(t, options, harness.Settle())
		if there, err := configMaps.Get(t.Context(), "there", metav1.GetOptions{}); err != nil || (there.Labels["seen"] == "true") != (allowed != nil) {
			t.Errorf("with %q allowed, the cluster has %v, %v", allowed, there, err)
		}
	}
}
