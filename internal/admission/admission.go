// Package admission adds containers to a run's pods through a real mutating
// webhook, as a service mesh does.
package admission

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/certs"
	"github.com/unsettle-k8s/unsettle/internal/cluster"
	"github.com/unsettle-k8s/unsettle/internal/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

type webhook struct {
	injections []scenario.Injection
	called     atomic.Bool
}

// Start returns once the API server calls the webhook for pods in namespace. The
// webhook's registration is swept away with the run's other objects.
func Start(ctx context.Context, client kubernetes.Interface, pair certs.Pair, namespace string, injections []scenario.Injection) (stop func(), err error) {
	listener, err := process.Listen()
	if err != nil {
		return nil, err
	}
	hook := &webhook{injections: injections}
	server := &http.Server{
		Handler: hook, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair.TLS}},
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // ends with stop
	stop = func() { _ = server.Close() }

	_, err = client.AdmissionregistrationV1().MutatingWebhookConfigurations().
		Create(ctx, registration("https://"+listener.Addr().String(), pair.CertPEM, namespace), metav1.CreateOptions{})
	if err == nil {
		// Nothing announces that a registration has taken effect, so try it.
		err = cluster.Poll(ctx, func(ctx context.Context) (bool, error) {
			_, err := client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "probe"},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "unsettle-probe", Image: "probe"}}},
			}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return hook.called.Load(), err
		})
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("adding containers at admission: %w", err)
	}
	return stop, nil
}

func registration(url string, ca []byte, namespace string) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:         "admission.unsettle.dev",
			ClientConfig: registrationv1.WebhookClientConfig{URL: &url, CABundle: ca},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			NamespaceSelector:       &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespace}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || json.Unmarshal(review.Request.Object.Raw, &pod) != nil {
		http.Error(w, "want the review of a pod", http.StatusBadRequest)
		return
	}
	h.called.Store(true)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if operations := h.patch(&pod); len(operations) > 0 {
		review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		review.Response.Patch, _ = json.Marshal(operations) // plain data
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// patch appends, so that fields which our Pod type lacks are left alone.
func (h *webhook) patch(pod *corev1.Pod) (operations []operation) {
	add := func(field string, have *[]corev1.Container, more []corev1.Container) {
		for _, container := range more {
			if slices.ContainsFunc(*have, func(c corev1.Container) bool { return c.Name == container.Name }) {
				continue
			}
			if len(*have) == 0 {
				operations = append(operations, operation{"add", "/spec/" + field, []corev1.Container{}})
			}
			operations = append(operations, operation{"add", "/spec/" + field + "/-", container})
			*have = append(*have, container)
		}
	}
	for _, injection := range h.injections {
		if injection.Pod.Fits(pod) {
			add("initContainers", &pod.Spec.InitContainers, injection.InitContainers)
			add("containers", &pod.Spec.Containers, injection.Containers)
		}
	}
	return operations
}
