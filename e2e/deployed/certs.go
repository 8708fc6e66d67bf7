package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
)

const home = "deployed-system"

// issueOwn makes a CA at each start, keeps a certificate where it is told to, and has the API server trust no other.
func issueOwn(ctx context.Context, config *rest.Config, keep string, server *webhook.Options) error {
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	ca, err := certs.Loopback()
	if err != nil {
		return err
	}
	issued, err := ca.Issue("webhooks." + home + ".svc")
	if err != nil {
		return err
	}
	key, _ := keyutil.MarshalPrivateKeyToPEM(issued.PrivateKey) // it is of a known type
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issued.Certificate[0]})
	switch keep {
	case "secret":
		err = awaitMounted(ctx, c, cert, key)
	case "files":
		err = errors.Join(os.WriteFile(filepath.Join(*certDir, "tls.crt"), cert, 0o600), os.WriteFile(filepath.Join(*certDir, "tls.key"), key, 0o600))
	default:
		server.TLSOpts = append(server.TLSOpts, func(c *tls.Config) {
			c.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return issued, nil }
		})
	}
	return errors.Join(err, register(ctx, c, ca.CertPEM),
		injectCA(ctx, c, ca.CertPEM, "apiextensions.k8s.io/v1", "CustomResourceDefinition", "paints.example.com", "/spec/conversion/webhook"),
		injectCA(ctx, c, ca.CertPEM, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "default", "/webhooks/0"),
		injectCA(ctx, c, ca.CertPEM, "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validate", "/webhooks/0"))
}

func awaitMounted(ctx context.Context, c client.Client, cert, key []byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: home, Name: "serving-cert"}, Data: map[string][]byte{"tls.crt": cert, "tls.key": key}}
	if err := replace(ctx, c, secret); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		mounted, err := os.ReadFile(filepath.Join(*certDir, "tls.key"))
		return bytes.Equal(mounted, key), err
	})
}

// register adds a webhook that the manifests lack.
func register(ctx context.Context, c client.Client, ca []byte) error {
	return replace(ctx, c, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "late"}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "late.example.com", SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		ClientConfig: registrationv1.WebhookClientConfig{CABundle: ca, Service: &registrationv1.ServiceReference{Namespace: home, Name: "webhooks", Path: new("/late")}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"podtemplates"}},
		}},
	}}})
}

func replace(ctx context.Context, c client.Client, object client.Object) error {
	return errors.Join(client.IgnoreNotFound(c.Delete(ctx, object)), c.Create(ctx, object))
}

func injectCA(ctx context.Context, c client.Client, ca []byte, apiVersion, kind, name, path string) error {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}}
	patch, _ := json.Marshal([]map[string]any{{"op": "add", "path": path + "/clientConfig/caBundle", "value": ca}}) // it is plain data
	return c.Patch(ctx, object, client.RawPatch(types.JSONPatchType, patch))
}
