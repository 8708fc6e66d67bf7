package history

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A Request is a call to the API server, a fake or a webhook. A live Log has it twice,
// on arrival and when answered; a History has it once, at its arrival.
type Request struct {
	ID    int   `json:"id"`
	Actor Actor `json:"actor"`
	// Controller names the process, for API requests.
	Controller string `json:"controller,omitempty"`
	// Replica counts from 1, where a controller has several.
	Replica int `json:"replica,omitempty"`

	Verb        string `json:"verb,omitempty"`
	Group       string `json:"group,omitempty"`
	Resource    string `json:"resource,omitempty"`
	Subresource string `json:"subresource,omitempty"`
	Namespace   string `json:"namespace,omitempty"`
	DryRun      bool   `json:"dryRun,omitempty"`
	// AnyVersion is set on a list that accepts a stale answer, by resourceVersion=0.
	AnyVersion bool `json:"anyVersion,omitempty"`
	// OfLock is set on a get of a ConfigMap or an Endpoints that is known to serve as a lock. See IsElection.
	OfLock bool `json:"ofLock,omitempty"`

	Fake   string            `json:"fake,omitempty"`
	Op     string            `json:"op,omitempty"`
	Method string            `json:"method,omitempty"`
	Path   string            `json:"path,omitempty"`
	Query  map[string]string `json:"query,omitempty"`

	// Protocol, Host and Port say how a fake was called, unless that was by plain HTTP at its own address.
	Protocol Protocol `json:"protocol,omitempty"`
	Host     string   `json:"host,omitempty"`
	Port     int      `json:"port,omitempty"`
	// Pod is the namespace/name of a pod behind Host.
	Pod string `json:"pod,omitempty"`
	// Container and Command are those of an exec or a log. Namespace and Name are then the pod's.
	Container string   `json:"container,omitempty"`
	Command   []string `json:"command,omitempty"`
	// Unanswered is set if the call was refused for want of a fake, or of a rule in Fake.
	Unanswered bool  `json:"unanswered,omitempty"`
	Spoke      Spoke `json:"spoke,omitempty"`

	// Webhook names the webhook, or the CRD of the conversion, that the API server called. Op is the operation.
	Webhook string `json:"webhook,omitempty"`
	// FailsOpen is set if its failure policy is Ignore.
	FailsOpen bool `json:"failsOpen,omitempty"`

	Name string `json:"name,omitempty"`
	// GenerateName is set if the server is to make the name up. Name then comes with the answer.
	GenerateName string `json:"generateName,omitempty"`
	// Creates is set on a patch or an update that makes its object, or would have.
	Creates bool `json:"creates,omitempty"`
	// Deletes has the objects in a collection that it deletes, or would have.
	Deletes []string `json:"deletes,omitempty"`
	// Object is the decoded body.
	Object any `json:"object,omitempty"`
	// Fault names the fault that struck the request.
	Fault string `json:"fault,omitempty"`

	Answer *Answer `json:"answer,omitempty"`
}

// An Answer is the outcome of a Request.
type Answer struct {
	At time.Duration `json:"at"`
	// Code is the status that the caller saw; 0 if it got no reply.
	Code int `json:"code"`
	// Injected is set if a fault made up or withheld the reply.
	Injected bool `json:"injected,omitempty"`
	// Changed is set if the request changed something, whatever the caller was told.
	Changed bool `json:"changed,omitempty"`
	// Version is the resource version of the object that a write returned.
	Version uint64 `json:"version,omitempty"`
	// Name is that of the same object.
	Name string `json:"-"`
	// Cause, Reason and Message explain a refusal.
	Cause   Cause  `json:"cause,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Blocked is set if the API server failed because the harness kept it from calling beyond loopback.
	Blocked bool `json:"blocked,omitempty"`
	// Invalid lists what the server found wrong with the object.
	Invalid []FieldError `json:"invalid,omitempty"`
	// Reply is the decoded body of a fake's reply or, for a deleted collection, the names that went.
	Reply any `json:"reply,omitempty"`
}

// A FieldError is one cause of a 422.
type FieldError struct {
	Field   string `json:"field"`
	Message string `json:"message"`
}

// Why is the shortest account of a refusal.
func (a *Answer) Why() string {
	if len(a.Invalid) > 0 {
		return a.Invalid[0].Field + ": " + a.Invalid[0].Message
	}
	if a.Reason == "Conflict" {
		return "the object has changed"
	}
	return a.Message
}

// IsWrite reports whether the request asks for a change, which a dry run does not. For an exec
// or the like, the call to the fake is the write, and not the API request that carries it.
func (r *Request) IsWrite() bool {
	switch r.Verb {
	case "create", "update", "patch", "delete":
		return !r.DryRun && !r.Streams()
	}
	return r.Fake != "" && r.Method != http.MethodGet && r.Method != http.MethodHead
}

// Refused reports whether the server itself turned a write down. Deleting what is
// already gone is a success.
func (r *Request) Refused() bool {
	a := r.Answer
	if a == nil || a.Injected || a.Code < 400 || !r.IsWrite() {
		return false
	}
	deletes := r.Verb == "delete" || r.Method == http.MethodDelete
	return !deletes || (a.Code != http.StatusNotFound && a.Code != http.StatusGone)
}

// CarriesVersion reports whether a rival write would make the server refuse r.
func (r *Request) CarriesVersion() bool {
	switch body := r.Object.(type) {
	case map[string]any:
		field := "metadata"
		if r.Verb == "delete" {
			field = "preconditions"
		}
		version := untyped.Text(body, field, "resourceVersion")
		return version != "" && r.Verb != "create"
	case []any: // a JSON patch
		return slices.ContainsFunc(body, func(op any) bool { return untyped.Text(op, "path") == "/metadata/resourceVersion" })
	}
	return false
}

// Chatter reports whether the request is routine traffic that says nothing of progress.
// A webhook's call is part of an API request, which stands for it.
func (r *Request) Chatter() bool {
	if !r.ToAPI() {
		return r.Fake == "" && r.Fault == ""
	}
	return r.IsElection() || r.IsForEvents()
}

// IsWork reports whether it is a write or a call by the controller, and no upkeep of its own, such as that of its webhook's certificate.
func (r *Request) IsWork() bool {
	registers := slices.Contains([]string{"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io"}, r.Group)
	isUpkeep := r.Chatter() || registers && r.Verb != "create"
	return r.Actor == Controller && (!r.ToAPI() || r.IsWrite() && !isUpkeep)
}

// IsForEvents reports whether it is, in either of their groups.
func (r *Request) IsForEvents() bool {
	return r.Resource == "events" && (r.Group == "" || r.Group == "events.k8s.io")
}

// Chatter reports whether the object changes by routine, saying nothing of progress.
func (r *Revision) Chatter() bool {
	return Is(r.Object, "Event") || r.IsElection()
}

// Action is the request without its object's name, as in "update pods/status".
func (r *Request) Action() string {
	switch {
	case !r.ToAPI():
		return r.outsideAction()
	case r.Resource == "":
		return r.Verb + " " + r.Path
	case r.Subresource != "":
		return r.Verb + " " + r.Resource + "/" + r.Subresource
	}
	return r.Verb + " " + r.Resource
}

func (r *Request) String() string {
	return strings.TrimSpace(r.Action() + " " + cmp.Or(r.Name, r.GenerateName))
}

// An Attempt is equal for requests that try the same thing on the same object.
type Attempt struct{ action, group, namespace, name string }

// Attempt says what the request tries.
func (r *Request) Attempt() Attempt {
	return Attempt{r.Action(), r.Group, r.Namespace, cmp.Or(r.GenerateName, r.Name)}
}

// GroupResource is what the request is for.
func (r *Request) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Resource}
}

// Value is the request as CEL sees it.
func (r *Request) Value() map[string]any {
	value := map[string]any{
		"actor": string(r.Actor), "controller": r.Controller, "replica": int64(r.Replica), "fault": r.Fault,
		"verb": r.Verb, "group": r.Group, "resource": r.Resource, "subresource": r.Subresource,
		"namespace": r.Namespace, "name": r.Name, "object": r.Object, "dryRun": r.DryRun,
		"fake": r.Fake, "op": r.Op, "method": r.Method, "path": r.Path, "query": r.Query,
		"host": r.Host, "port": int64(r.Port), "container": r.Container, "command": strings.Join(r.Command, " "), "webhook": r.Webhook,
	}
	if a := r.Answer; a != nil {
		value["code"], value["changed"], value["reply"] = int64(a.Code), a.Changed, a.Reply
	}
	return value
}

// WatchEntry says what happened to the watch that the request opened.
func (r *Request) WatchEntry(state WatchState) Entry {
	return Entry{Watch: &Watch{Controller: r.Controller, Replica: r.Replica, Group: r.Group, Resource: r.Resource, State: state}}
}
