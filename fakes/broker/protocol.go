package broker

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const (
	opProvision   = "provision"
	opUpdate      = "update"
	opDeprovision = "deprovision"
	opBind        = "bind"
	opUnbind      = "unbind"

	instancePath = "/v2/service_instances/{instance}"
	bindingPath  = instancePath + "/service_bindings/{binding}"
)

type endpoint struct {
	op, method, path string
	serve            func(*Broker, *request) reply
}

var endpoints = []endpoint{
	{"catalog", http.MethodGet, "/v2/catalog", (*Broker).getCatalog},
	{opProvision, http.MethodPut, instancePath, (*Broker).provision},
	{opUpdate, http.MethodPatch, instancePath, (*Broker).update},
	{opDeprovision, http.MethodDelete, instancePath, (*Broker).deprovision},
	{"get-instance", http.MethodGet, instancePath, (*Broker).getInstance},
	{"poll", http.MethodGet, instancePath + "/last_operation", (*Broker).poll},
	{opBind, http.MethodPut, bindingPath, (*Broker).bind},
	{opUnbind, http.MethodDelete, bindingPath, (*Broker).unbind},
	{"get-binding", http.MethodGet, bindingPath, (*Broker).getBinding},
	{"poll-binding", http.MethodGet, bindingPath + "/last_operation", (*Broker).poll},
}

// address identifies an instance, or one of its bindings.
type address struct{ instance, binding string }

func (a address) name() string { return cmp.Or(a.binding, a.instance) }

// route returns the zero endpoint when none fits.
func route(r *http.Request) (endpoint, address) {
	for _, e := range endpoints {
		if at, ok := matchPath(e.path, r.URL.EscapedPath()); ok && e.method == r.Method {
			return e, at
		}
	}
	return endpoint{}, address{}
}

func matchPath(pattern, escapedPath string) (at address, ok bool) {
	want, got := strings.Split(pattern, "/"), strings.Split(escapedPath, "/")
	if len(want) != len(got) {
		return address{}, false
	}
	for i := range want {
		segment, err := url.PathUnescape(got[i])
		switch {
		case err != nil:
			return address{}, false
		case want[i] == "{instance}" && segment != "":
			at.instance = segment
		case want[i] == "{binding}" && segment != "":
			at.binding = segment
		case want[i] != segment:
			return address{}, false
		}
	}
	return at, true
}

type request struct {
	*http.Request
	op   string
	at   address
	body []byte
	// behavior is that of its op, once the broker has taken it up.
	behavior Behavior
}

func (c *request) query(key string) string { return c.URL.Query().Get(key) }

func (c *request) acceptsIncomplete() bool { return c.query("accepts_incomplete") == "true" }

func (c *request) needsAsync() bool { return c.behavior != Sync && !c.acceptsIncomplete() }

// payload holds what the broker reads from the body of a PUT or PATCH.
type payload struct {
	ServiceID      string `json:"service_id"`
	PlanID         string `json:"plan_id"`
	Parameters     object `json:"parameters"`
	Predecessor    string `json:"predecessor_binding_id"`
	PreviousValues struct {
		PlanID string `json:"plan_id"`
	} `json:"previous_values"`
	MaintenanceInfo struct {
		Version string `json:"version"`
	} `json:"maintenance_info"`
}

// decode reads the body, which must have the given fields as non-empty strings.
func (c *request) decode(required ...string) (payload, error) {
	var fields object
	if err := json.Unmarshal(c.body, &fields); err != nil {
		return payload{}, errors.New("the body is not a JSON object")
	}
	for _, key := range required {
		if value, _ := fields[key].(string); value == "" {
			return payload{}, fmt.Errorf("the body needs the string %s", key)
		}
	}
	var p payload
	if err := json.Unmarshal(c.body, &p); err != nil {
		return payload{}, fmt.Errorf("the body is malformed: %w", err)
	}
	return p, nil
}

type object = map[string]any

type reply struct {
	code int
	body object
}

func refusal(code int, description string) reply {
	return reply{code, object{"description": description}}
}

func asyncRequired() reply {
	return reply{http.StatusUnprocessableEntity, object{
		"error": "AsyncRequired", "description": "this operation needs accepts_incomplete=true",
	}}
}

func concurrencyError() reply {
	return reply{http.StatusUnprocessableEntity, object{
		"error": "ConcurrencyError", "description": "another operation is in progress",
	}}
}

// maintenanceInfoConflict answers any version, as no plan in the catalog has one.
func maintenanceInfoConflict() reply {
	return reply{http.StatusUnprocessableEntity, object{
		"error": "MaintenanceInfoConflict", "description": "the plan has no maintenance_info",
	}}
}
