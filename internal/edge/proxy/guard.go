package proxy

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
)

// A Refusal is why a Guard ended a run. It says nothing of the controller.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Guard keeps a run from changing others' objects on a shared cluster, and its controllers from seeing them.
type Guard struct {
	// ctx is the run's, and stop ends it.
	ctx    context.Context
	stop   func(error)
	log    *history.Log
	client metadata.Interface
	permit *Permit
	// manifests are the config's, whoever installed them.
	manifests []*unstructured.Unstructured
	// began is by the server's clock.
	began metav1.Time

	// creating is read-locked by each request that may create an object.
	creating sync.RWMutex

	mu         sync.Mutex
	made       sets.Set[types.UID]
	namespaces sets.Set[string]
	// listed has the resources that a controller has listed or watched. Leases count
	// from the start, or it would wait in silence for a leader that is another's.
	listed    sets.Set[schema.GroupResource]
	obstacles []string
}

// Guard puts a guard on every request from now on. The run's namespace must exist. installed has
// those of the manifests that the cluster lacked. stop gets a [Refusal], or what kept the guard from deciding.
func (p *Proxy) Guard(ctx context.Context, permit *Permit, manifests, installed []*unstructured.Unstructured, stop func(error)) (*Guard, error) {
	client, err := metadata.NewForConfig(&rest.Config{Host: p.upstream.url.String(), Transport: p.upstream.transport, QPS: -1, WarningHandler: rest.NoWarnings{}})
	if err != nil {
		return nil, err
	}
	own, err := client.Resource(namespaceResource.WithVersion("v1")).Get(ctx, p.log.Namespace(), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	g := &Guard{
		ctx: ctx, stop: stop, log: p.log, client: client, permit: permit, manifests: manifests, began: own.CreationTimestamp,
		made: sets.New[types.UID](), namespaces: sets.New[string](), listed: sets.New(coordinationv1.Resource("leases")),
	}
	g.claim(own, true)
	for _, object := range installed {
		g.claim(object, object.GroupVersionKind() == corev1.SchemeGroupVersion.WithKind("Namespace"))
	}
	p.guard.Store(g)
	return g, nil
}

// Obstacles says where others' objects stood in a controller's way, though it did not try to change them.
func (g *Guard) Obstacles() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.obstacles)
}

// A passage is one request at the guard.
type passage struct {
	*Guard
	actor history.Actor
	req   *http.Request
	info  *request.RequestInfo
	to    target
	send  func(*http.Request) (*http.Response, error)
}

// pass sends a request on if it may go. Dry runs get no exception, as the server ignores that option in some places.
func (g *Guard) pass(actor history.Actor, req *http.Request, send func(*http.Request) (*http.Response, error)) (*http.Response, error) {
	info, err := urlParser.NewRequestInfo(req)
	if err != nil || !info.IsResourceRequest {
		return send(req)
	}
	p := passage{g, actor, req, info, targetOf(info), send}
	// An exec may begin with a GET.
	reads := info.Verb == "watch" || (req.Method == http.MethodGet || req.Method == http.MethodHead) && !upgrades(req)
	switch {
	case reads && actor == history.Controller:
		return p.read()
	case reads, g.inOpenNamespace(p.to):
		return send(req)
	case info.Verb == "deletecollection":
		return p.deleteCollection()
	case info.Verb == "create" && info.Name == "":
		return p.create()
	}
	return p.change()
}

func targetOf(info *request.RequestInfo) target {
	t := target{schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}, info.Namespace, info.Name}
	if t.isNamespace() {
		t.namespace = ""
	}
	return t
}

// othersObject returns the request's object if it exists, and is neither the run's nor allowed.
func (p passage) othersObject() (*metav1.PartialObjectMetadata, error) {
	if p.to.name == "" {
		return nil, nil
	}
	object, err := p.lookUp(p.to)
	if err != nil || object == nil {
		return nil, err
	}
	if may, err := p.mayChange(p.to, object); may || err != nil {
		return nil, err
	}
	return object, nil
}

func (p passage) change() (*http.Response, error) {
	switch others, err := p.othersObject(); {
	case err != nil:
		return nil, p.undecided(p.to, err)
	case others != nil:
		return p.refuse(p.to), nil
	case p.info.Subresource != "":
		return p.send(p.req)
	}
	return p.sendAndClaim() // an update or an apply may create it
}

func (p passage) create() (*http.Response, error) {
	if p.req.GetBody != nil {
		reader, _ := p.req.GetBody() // it is in memory
		body, _ := io.ReadAll(reader)
		p.to.name = metadataOf(decodeBody(body)).GetName()
	}
	if p.to.resource.GroupResource() == corev1.Resource("bindings") { // the old form of pods/binding
		p.to.resource.Resource, p.info.Subresource = "pods", "binding"
		return p.change()
	}
	others, err := p.othersObject()
	if err != nil {
		return nil, p.undecided(p.to, err)
	}
	if others != nil && p.actor == history.Controller {
		p.hinder("could not create")
	}
	return p.sendAndClaim()
}

func (p passage) sendAndClaim() (*http.Response, error) {
	p.creating.RLock()
	defer p.creating.RUnlock()
	response, err := p.send(decodable(p.req))
	if err != nil || response.StatusCode != http.StatusCreated {
		return response, err
	}
	reply := fault.ReadReply(response)
	if reply == nil {
		return nil, errDropped
	}
	// What a dry run returns has no version.
	if object := decodeMetadata(reply.Body); object.UID != "" && object.ResourceVersion != "" {
		p.claim(&object, p.to.isNamespace())
	}
	return respond(p.req, reply), nil
}

func (p passage) deleteCollection() (*http.Response, error) {
	query := p.req.URL.Query()
	list, err := p.client.Resource(p.to.resource).Namespace(p.to.namespace).
		List(p.ctx, metav1.ListOptions{LabelSelector: query.Get("labelSelector"), FieldSelector: query.Get("fieldSelector")})
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return p.send(p.req) // the server will say the same to the caller
	}
	if err != nil {
		return nil, p.undecided(p.to, err)
	}
	for _, object := range list.Items {
		may, err := p.mayChange(p.to.at(&object), &object)
		if err != nil {
			return nil, p.undecided(p.to.at(&object), err)
		}
		if !may {
			return p.refuse(p.to.at(&object)), nil
		}
	}
	return p.send(p.req)
}

// refuse ends the run before the caller hears of it, so that nothing is judged that follows from the refusal.
func (p passage) refuse(t target) *http.Response {
	who := "the scenario"
	if p.actor == history.Controller {
		who = "the controller"
	}
	action := strings.TrimSuffix(p.info.Verb, "collection")
	if p.info.Subresource != "" {
		action += " the " + p.info.Subresource + " of"
	}
	refusal := Refusal(fmt.Sprintf("unsettle stopped the run, as %s tried to %s %s", who, action, p.describe(t)))
	p.stop(refusal)
	return respond(p.req, failure(http.StatusForbidden, string(refusal)))
}

func (p passage) hinder(what string) {
	obstacle := fmt.Sprintf("the controller %s %s", what, p.describe(p.to))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.obstacles, obstacle) {
		p.obstacles = append(p.obstacles, obstacle)
	}
}

func (g *Guard) describe(t target) string {
	catalog := g.log.Kinds()
	return fmt.Sprintf("%s %s, which is the cluster's and not the run's; %s", t.kindName(catalog), t.path(), g.permit.advice(catalog, t))
}

// undecided ends the run, as a guess would either harm the cluster or mislead the controller.
func (g *Guard) undecided(t target, err error) error {
	err = fmt.Errorf("finding out whether %s %s is the run's: %w", t.kindName(g.log.Kinds()), t.path(), err)
	g.stop(err)
	return err
}
