// Package admission changes a run's objects through a real mutating webhook, as a
// service mesh or a policy engine does.
package admission

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/backend/certs"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// Options say what is changed at admission.
type Options struct {
	// Namespace is the run's. Merges and Injections apply only there.
	Namespace  string
	Merges     []Merge
	Injections []scenario.Injection
	// Prepare is then called for each new pod in the namespaces that Reach selects by name, which must include the run's.
	Prepare func(*corev1.Pod)
	Reach   metav1.LabelSelectorRequirement
}

// Within is the Reach of some namespaces.
func Within(namespaces ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces}
}

// Outside is the opposite of Within.
func Outside(namespaces ...string) metav1.LabelSelectorRequirement {
	return metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: namespaces}
}

type webhook struct {
	Options
	called atomic.Bool
}

// A Merge is a JSON merge patch for each object of a kind.
type Merge struct {
	Kind  kinds.Kind
	Patch map[string]any
}

// Merges lists those of some injections. catalog has what the cluster serves.
func Merges(injections []scenario.Injection, catalog kinds.Catalog) (merges []Merge, err error) {
	for _, i := range injections {
		if i.Merge == nil {
			continue
		}
		kind, _ := catalog.Find(i.Kind)
		if !kind.Namespaced {
			return nil, i.Pos.Mistakef("admission changes only objects in the run's namespace, and a %s cannot be there", i.Kind)
		}
		merges = append(merges, Merge{kind, i.Merge})
	}
	return merges, nil
}

// Start listens on ip, and returns once the API server calls there.
func Start(ctx context.Context, client kubernetes.Interface, ip net.IP, o Options) (stop func(), err error) {
	pair, err := certs.Loopback(ip)
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: ip})
	if err != nil {
		return nil, fmt.Errorf("listening for admission calls: %w", err)
	}
	hook := &webhook{Options: o}
	server := &http.Server{
		Handler: hook, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair.TLS}},
		ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0),
	}
	go func() { _ = server.ServeTLS(listener, "", "") }() // ends with stop
	registrations := client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	stop = func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_ = registrations.Delete(ctx, o.Namespace, metav1.DeleteOptions{}) // on a cluster that others use, it selects only namespaces that go
		_ = server.Close()
	}

	_, err = registrations.Create(ctx, registration("https://"+listener.Addr().String(), pair.CertPEM, o), metav1.CreateOptions{})
	if err == nil {
		// Nothing announces that a registration has taken effect, so try it.
		err = cluster.Poll(ctx, func(ctx context.Context) (bool, error) {
			_, err := client.CoreV1().Pods(o.Namespace).Create(ctx, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "probe"},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "unsettle-probe", Image: "probe"}}},
			}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			return hook.called.Load(), err
		})
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("changing pods at admission: %w", err)
	}
	return stop, nil
}

func registration(url string, ca []byte, o Options) *registrationv1.MutatingWebhookConfiguration {
	// Most of a pod cannot be updated.
	rules := []registrationv1.RuleWithOperations{{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
	}}
	for _, m := range o.Merges {
		if m.Kind.GroupKind() != podKind {
			rules = append(rules, registrationv1.RuleWithOperations{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{m.Kind.Group}, APIVersions: []string{m.Kind.Version}, Resources: []string{m.Kind.Resource}},
			})
		}
	}
	return &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: o.Namespace},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name:                    "admission.unsettle.dev",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &url, CABundle: ca},
			Rules:                   rules,
			NamespaceSelector:       &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{o.Reach}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var object unstructured.Unstructured
	if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil || object.UnmarshalJSON(review.Request.Object.Raw) != nil {
		http.Error(w, "want the review of an object", http.StatusBadRequest)
		return
	}
	h.called.Store(true)
	object.SetNamespace(review.Request.Namespace)
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	if operations := h.patch(&object); len(operations) > 0 {
		review.Response.PatchType = new(admissionv1.PatchTypeJSONPatch)
		review.Response.Patch, _ = json.Marshal(operations) // plain data
	}
	review.Request = nil
	_ = json.NewEncoder(w).Encode(review) // the API server reports a broken reply
}

var podKind = schema.GroupKind{Kind: "Pod"}

func (h *webhook) patch(object *unstructured.Unstructured) []jsonpatch.Operation {
	kind, merged := object.GroupVersionKind().GroupKind(), object.Object
	isTheRuns := object.GetNamespace() == h.Namespace
	for _, m := range h.Merges {
		if isTheRuns && m.Kind.GroupKind() == kind {
			merged = untyped.Merged(merged, m.Patch)
		}
	}
	operations := between(object.Object, merged)
	var pod corev1.Pod
	if kind != podKind || runtime.DefaultUnstructuredConverter.FromUnstructured(merged, &pod) != nil {
		return operations
	}
	// Two values of our Pod type are compared, so that fields which it lacks are left alone.
	before := pod.DeepCopy()
	if isTheRuns {
		inject(&pod, h.Injections)
	}
	h.Prepare(&pod)
	return append(operations, between(before, &pod)...)
}

func between[T any](from, to T) []jsonpatch.Operation {
	before, _ := json.Marshal(from) // plain data
	after, _ := json.Marshal(to)
	operations, _ := jsonpatch.CreatePatch(before, after) // both are valid JSON
	return operations
}

// inject appends the containers of the injections that fit the pod, unless it has them.
func inject(pod *corev1.Pod, injections []scenario.Injection) {
	add := func(have *[]corev1.Container, more []corev1.Container) {
		for _, container := range more {
			if !slices.ContainsFunc(*have, func(c corev1.Container) bool { return c.Name == container.Name }) {
				*have = append(*have, *container.DeepCopy())
			}
		}
	}
	for _, injection := range injections {
		if injection.Pod.Fits(pod) {
			add(&pod.Spec.InitContainers, injection.InitContainers)
			add(&pod.Spec.Containers, injection.Containers)
		}
	}
}
