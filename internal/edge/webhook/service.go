package webhook

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/egress"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// registrations are the resources that name webhooks, by kind.
var registrations = map[string]schema.GroupVersionResource{
	"MutatingWebhookConfiguration":   {Group: "admissionregistration.k8s.io", Version: "v1", Resource: "mutatingwebhookconfigurations"},
	"ValidatingWebhookConfiguration": {Group: "admissionregistration.k8s.io", Version: "v1", Resource: "validatingwebhookconfigurations"},
	kinds.CRD:                        {Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"},
}

// A behind is what the API server calls at one Service.
type behind struct {
	service     *corev1.Service
	hooks       []hook
	certificate *tls.Certificate
}

// mayTakeOver reports whether a controller can change an object's webhooks, and the API server can call them by their Service.
func mayTakeOver(p *project.Project, object *unstructured.Unstructured) bool {
	hooks, resource := hooksOf(object), registrations[object.GetKind()]
	return len(hooks) > 0 && object.GroupVersionKind().Version == resource.Version && !slices.ContainsFunc(hooks, func(fields map[string]any) bool {
		route := routeOf(p.Routes, fields)
		return route == nil || !p.HasService(route.Namespace, route.Service) || !p.MayWrite(route.Controller, resource.GroupResource())
	})
}

// HandBack gives their Services back to the webhooks that a controller may take over, with the gateway's
// CA until it does. Calls to those come through Dial. It is for a cluster that installed RedirectOwn's objects.
func (g *Gateway) HandBack(ctx context.Context, admin *rest.Config, p *project.Project) (err error) {
	if g.objects, err = dynamic.NewForConfig(admin); err != nil {
		return err
	}
	if g.core, err = corev1client.NewForConfig(admin); err != nil {
		return err
	}
	if g.names, err = metadata.NewForConfig(admin); err != nil {
		return err
	}
	for _, object := range p.Objects {
		if !mayTakeOver(p, object) {
			continue
		}
		var patch []map[string]any
		for i, fields := range hooksOf(object) {
			path := "/webhooks/" + strconv.Itoa(i)
			if object.GetKind() == kinds.CRD {
				path = "/spec/conversion/webhook"
			}
			service := untyped.Map(fields, "clientConfig", "service")
			patch = append(patch, map[string]any{"op": "replace", "path": path + "/clientConfig", "value": map[string]any{"service": service, "caBundle": g.pair.CertPEM}})
		}
		body, _ := json.Marshal(patch) // it is plain data
		if _, err := g.objects.Resource(registrations[object.GetKind()]).
			Patch(ctx, object.GetName(), types.JSONPatchType, body, metav1.PatchOptions{FieldManager: "unsettle"}); err != nil {
			return fmt.Errorf("registering the webhooks of %s: %w", object.GetName(), err)
		}
	}
	return nil
}

// Dial is the egress.Dial for the address of a Service that webhooks name. The gateway needs a certificate
// that their CA has signed. Where the controller keeps its key to itself, it gets the connection unseen.
func (g *Gateway) Dial(ctx context.Context, address string) (net.Conn, error) {
	ip, portText, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(portText) // the API server gives a number
	services, err := g.core.Services(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(services.Items, func(s corev1.Service) bool { return s.Spec.ClusterIP == ip })
	if i < 0 {
		return nil, egress.ErrBlocked
	}
	b, run := &behind{service: &services.Items[i]}, g.run.Load()
	route, served := run.route(b.service, port)
	if !served {
		return nil, egress.ErrBlocked
	}
	bundles, err := g.findHooks(ctx, b)
	if err != nil || len(b.hooks) == 0 {
		return nil, cmp.Or(err, egress.ErrBlocked)
	}
	if err := g.listen(); err != nil {
		return nil, err
	}
	if b.certificate = g.certificateFor(ctx, b.service, bundles, run); b.certificate != nil {
		g.services.Store(hostOf(b.service), b)
		return new(net.Dialer).DialContext(ctx, "tcp", g.address)
	}
	if run == nil {
		return nil, errors.New("no controller is running")
	}
	run.called.Store(route, true)
	conn, err := run.Dial(ctx, route)
	if err != nil {
		g.missed.Add(1)
	}
	return conn, err
}

func hostOf(service *corev1.Service) string { return service.Name + "." + service.Namespace + ".svc" }

// findHooks fills in b's hooks, and returns the CAs that they trust.
func (g *Gateway) findHooks(ctx context.Context, b *behind) (bundles [][]byte, err error) {
	for _, resource := range registrations {
		list, err := g.names.Resource(resource).List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			object, err := g.registration(ctx, resource, item.ObjectMeta)
			if apierrors.IsNotFound(err) {
				continue
			} else if err != nil {
				return nil, err
			}
			for _, fields := range hooksOf(object) {
				service := untyped.Map(fields, "clientConfig", "service")
				if service["name"] == b.service.Name && service["namespace"] == b.service.Namespace {
					encoded := untyped.Text(fields, "clientConfig", "caBundle")
					bundle, _ := base64.StdEncoding.DecodeString(encoded) // the API server has accepted it
					b.hooks, bundles = append(b.hooks, hookOf(object, fields)), append(bundles, bundle)
				}
			}
		}
	}
	return bundles, nil
}

// registration reads an object only if it has changed, as a CRD can have megabytes and the API server connects often.
func (g *Gateway) registration(ctx context.Context, resource schema.GroupVersionResource, listed metav1.ObjectMeta) (*unstructured.Unstructured, error) {
	key := resource.Resource + "/" + listed.Name
	if known, ok := g.registered.Load(key); ok && known.(*unstructured.Unstructured).GetResourceVersion() == listed.ResourceVersion {
		return known.(*unstructured.Unstructured), nil
	}
	object, err := g.objects.Resource(resource).Get(ctx, listed.Name, metav1.GetOptions{})
	if err == nil {
		unstructured.RemoveNestedField(object.Object, "spec", "versions")
		g.registered.Store(key, object)
	}
	return object, err
}

func (g *Gateway) behind(host string) *behind {
	found, _ := g.services.Load(host)
	b, _ := found.(*behind)
	return b
}

// hookFor knows a hook by its path and, as CRDs share theirs, by what it converts.
func (b *behind) hookFor(req *http.Request, body []byte) hook {
	var review struct {
		Request struct{ Objects []metav1.TypeMeta }
	}
	var converted schema.GroupKind
	if json.Unmarshal(body, &review) == nil && len(review.Request.Objects) > 0 {
		converted = review.Request.Objects[0].GroupVersionKind().GroupKind()
	}
	for _, h := range b.hooks {
		if h.path == cmp.Or(req.URL.Path, "/") && h.converts == converted {
			return h
		}
	}
	return hook{name: hostOf(b.service) + req.URL.Path, path: req.URL.Path}
}
