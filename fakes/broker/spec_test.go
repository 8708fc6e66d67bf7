package broker_test

import (
	"maps"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

// Requests are written as "METHOD URL BODY".
const (
	instance = "/v2/service_instances/i"
	binding  = instance + "/service_bindings/b"
	async    = "?accepts_incomplete=true"
	ids      = "&service_id=db&plan_id=small"
	guids    = `"organization_guid":"o","space_guid":"s"`
	small    = ` {"service_id":"db","plan_id":"small",` + guids + `}`
	large    = ` {"service_id":"db","plan_id":"large",` + guids + `}`
	sized    = ` {"service_id":"db","plan_id":"small","parameters":{"size":1},` + guids + `}`
	patched  = ` {"service_id":"db","plan_id":"small","maintenance_info":{"version":"1.0.0"},` + guids + `}`

	provision   = "PUT " + instance + async + small
	update      = "PATCH " + instance + async + large
	deprovision = "DELETE " + instance + async + ids
	bind        = "PUT " + binding + async + small
	unbind      = "DELETE " + binding + async + ids
	poll        = "GET " + instance + "/last_operation?operation="
	pollBinding = "GET " + binding + "/last_operation?operation="
)

func newBroker(t *testing.T, config broker.Config) *broker.Broker {
	t.Helper()
	b, err := broker.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func send(b *broker.Broker, line string) *httptest.ResponseRecorder {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	r := httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("X-Broker-API-Version", "2.17")
	w := httptest.NewRecorder()
	b.ServeHTTP(w, r)
	return w
}

// holds describes what exists, such as "small ready, bound creating".
func holds(state broker.State) string {
	var parts []string
	for _, i := range state.Instances {
		parts = append(parts, i.PlanID+" "+string(i.State))
	}
	for _, b := range state.Bindings {
		parts = append(parts, "bound "+string(b.State))
	}
	return strings.Join(parts, ", ")
}

// A row of the specification: after the requests in given, call gets code and a body that contains body.
type row struct {
	ops    ops
	given  []string
	call   string
	code   int
	body   string
	holds  string
	breach string
}

type ops = broker.Operations

func after(requests ...string) []string { return requests }

func checkRows(t *testing.T, rows map[string]row) {
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		row := rows[name]
		t.Run(name, func(t *testing.T) {
			b := newBroker(t, broker.Config{Operations: row.ops})
			for _, line := range row.given {
				if w := send(b, line); w.Code >= 300 {
					t.Fatalf("%s: %d %s", line, w.Code, w.Body)
				}
			}
			before := b.State()
			w := send(b, row.call)
			state := b.State()

			if body := w.Body.String(); w.Code != row.code || !strings.HasPrefix(body, "{") || !strings.Contains(body, row.body) {
				t.Errorf("got %d %s, want %d and an object with %s", w.Code, body, row.code, row.body)
			}
			if got := holds(state); got != row.holds {
				t.Errorf("the broker holds %q, want %q", got, row.holds)
			}
			if w.Code >= 400 && (!reflect.DeepEqual(before.Instances, state.Instances) || !reflect.DeepEqual(before.Bindings, state.Bindings)) {
				t.Errorf("a refusal changed %+v to %+v", before, state)
			}
			var problems []string
			for _, breach := range state.Breaches {
				problems = append(problems, breach.Problem)
			}
			if got := strings.Join(problems, "; "); (got == "") != (row.breach == "") || !strings.Contains(got, row.breach) {
				t.Errorf("breaches are %q, want %q", got, row.breach)
			}
		})
	}
}

var (
	provisioning   = ops{Provision: broker.InProgress}
	provisionFails = ops{Provision: broker.Fail}
	updating       = ops{Update: broker.InProgress}
	deprovisioning = ops{Deprovision: broker.InProgress}
	bindingSlowly  = ops{Bind: broker.InProgress}
)

func TestProvision(t *testing.T) {
	put := "PUT " + instance + " "
	checkRows(t, map[string]row{
		"created":          {call: provision, code: 201, holds: "small ready"},
		"identical":        {given: after(provision), call: provision, code: 200, holds: "small ready"},
		"other plan":       {given: after(provision), call: "PUT " + instance + large, code: 409, holds: "small ready"},
		"other parameters": {given: after(provision), call: "PUT " + instance + sized, code: 409, holds: "small ready"},
		"id reused":        {given: after(provision, deprovision), call: "PUT " + instance + large, code: 201, holds: "large ready"},
		"accepted":         {ops: provisioning, call: provision, code: 202, body: `"operation":"provision"`, holds: "small creating"},
		"re-sent":          {ops: provisioning, given: after(provision), call: provision, code: 202, body: `"operation":"provision"`, holds: "small creating"},
		"async required":   {ops: provisioning, call: "PUT " + instance + small, code: 422, body: "AsyncRequired"},
		"fails":            {ops: provisionFails, call: provision, code: 202, holds: "small failed"},
		"over an orphan":   {ops: provisionFails, given: after(provision), call: "PUT " + instance + async + large, code: 409, holds: "small failed"},
		"while deleting":   {ops: deprovisioning, given: after(provision, deprovision), call: provision, code: 422, body: "ConcurrencyError", holds: "small deleting"},
		"maintenance_info": {call: "PUT " + instance + patched, code: 422, body: "MaintenanceInfoConflict"},
		"not JSON":         {call: put + "{", code: 400, breach: "not a JSON object"},
		"no service_id":    {call: put + `{"plan_id":"small",` + guids + `}`, code: 400, breach: "service_id"},
		"no plan_id":       {call: put + `{"service_id":"db",` + guids + `}`, code: 400, breach: "plan_id"},
		"no guids":         {call: put + `{"service_id":"db","plan_id":"small"}`, code: 400, breach: "organization_guid"},
		"unknown plan":     {call: put + `{"service_id":"db","plan_id":"huge",` + guids + `}`, code: 400, breach: `no plan "huge"`},
		"bad parameters":   {call: put + `{"service_id":"db","plan_id":"small","parameters":1,` + guids + `}`, code: 400, breach: "parameters"},
	})
}

func TestUpdate(t *testing.T) {
	made := after(provision)
	checkRows(t, map[string]row{
		"plan":               {given: made, call: update, code: 200, holds: "large ready"},
		"absent fields stay": {given: after("PUT "+instance+sized, "PATCH "+instance+` {"service_id":"db"}`), call: "GET " + instance, code: 200, body: `"size":1`, holds: "small ready"},
		"parameters":         {given: after(provision, "PATCH "+instance+sized), call: "GET " + instance, code: 200, body: `"size":1`, holds: "small ready"},
		"accepted":           {ops: updating, given: made, call: update, code: 202, holds: "small updating"},
		"re-sent":            {ops: updating, given: after(provision, update), call: update, code: 202, body: `"operation":"update"`, holds: "small updating"},
		"another update":     {ops: updating, given: after(provision, update), call: "PATCH " + instance + async + sized, code: 422, body: "ConcurrencyError", holds: "small updating"},
		"while creating":     {ops: provisioning, given: made, call: update, code: 422, body: "ConcurrencyError", holds: "small creating"},
		"of an orphan":       {ops: provisionFails, given: made, call: update, code: 422, holds: "small failed"},
		"async required":     {ops: updating, given: made, call: "PATCH " + instance + large, code: 422, body: "AsyncRequired", holds: "small ready"},
		"fails":              {ops: ops{Update: broker.Fail}, given: made, call: update, code: 202, holds: "small ready"},
		"maintenance_info":   {given: made, call: "PATCH " + instance + patched, code: 422, body: "MaintenanceInfoConflict", holds: "small ready"},
		"no instance":        {call: update, code: 400, breach: "does not exist"},
		"no service_id":      {given: made, call: "PATCH " + instance + " {}", code: 400, holds: "small ready", breach: "service_id"},
	})
}

func TestChangeOfAFixedPlanIsABreach(t *testing.T) {
	b := newBroker(t, broker.Config{Services: []broker.Service{{Name: "db", Plans: []broker.Plan{{Name: "small"}, {Name: "large"}}}}})
	send(b, provision)
	if code, state := send(b, update).Code, b.State(); code != 422 || holds(state) != "small ready" || len(state.Breaches) != 1 {
		t.Errorf("got %d and %+v", code, state)
	}
}

func TestDeprovision(t *testing.T) {
	made := after(provision)
	checkRows(t, map[string]row{
		"deleted":          {given: made, call: deprovision, code: 200, body: "{}"},
		"gone":             {call: deprovision, code: 410, body: "{}"},
		"an orphan":        {ops: provisionFails, given: made, call: deprovision, code: 200},
		"cancels creation": {ops: provisioning, given: after(provision, deprovision), call: poll + "provision", code: 200, body: `"state":"failed"`},
		"accepted":         {ops: deprovisioning, given: made, call: deprovision, code: 202, holds: "small deleting"},
		"re-sent":          {ops: deprovisioning, given: after(provision, deprovision), call: deprovision, code: 202, body: `"operation":"deprovision"`, holds: "small deleting"},
		"fails":            {ops: ops{Deprovision: broker.Fail}, given: made, call: deprovision, code: 202, holds: "small ready"},
		"async required":   {ops: deprovisioning, given: made, call: "DELETE " + instance + "?" + ids, code: 422, body: "AsyncRequired", holds: "small ready"},
		"while updating":   {ops: updating, given: after(provision, update), call: deprovision, code: 422, body: "ConcurrencyError", holds: "small updating"},
		"no plan_id":       {given: made, call: "DELETE " + instance + "?service_id=db", code: 400, holds: "small ready", breach: "needs plan_id"},
		"wrong plan_id":    {given: after(provision, update), call: deprovision, code: 200, breach: `plan_id is "small", want "large"`},
		"bindings left":    {given: after(provision, bind), call: deprovision, code: 200, breach: "still has bindings"},
	})
}

func TestGet(t *testing.T) {
	checkRows(t, map[string]row{
		"catalog":           {call: "GET /v2/catalog", code: 200, body: `{"description":"The large plan","id":"large","name":"large"}`},
		"instance":          {given: after(provision), call: "GET " + instance, code: 200, body: `"plan_id":"small"`, holds: "small ready"},
		"instance absent":   {call: "GET " + instance, code: 404},
		"instance creating": {ops: provisioning, given: after(provision), call: "GET " + instance, code: 404, holds: "small creating"},
		"instance updating": {ops: updating, given: after(provision, update), call: "GET " + instance, code: 422, body: "ConcurrencyError", holds: "small updating"},
		"binding":           {given: after(provision, bind), call: "GET " + binding, code: 200, body: "credentials", holds: "small ready, bound ready"},
		"binding absent":    {call: "GET " + binding, code: 404},
		"binding creating":  {ops: bindingSlowly, given: after(provision, bind), call: "GET " + binding, code: 404, holds: "small ready, bound creating"},
		"outside the API":   {call: "GET /v2/service_instances/", code: 404, breach: "not part of the broker API"},
	})
}

func TestBindings(t *testing.T) {
	made, bound := after(provision), after(provision, bind)
	checkRows(t, map[string]row{
		"created":              {given: made, call: bind, code: 201, body: "credentials", holds: "small ready, bound ready"},
		"identical":            {given: bound, call: bind, code: 200, body: "credentials", holds: "small ready, bound ready"},
		"other parameters":     {given: bound, call: "PUT " + binding + sized, code: 409, holds: "small ready, bound ready"},
		"accepted":             {ops: bindingSlowly, given: made, call: bind, code: 202, body: `{"operation":"bind"}`, holds: "small ready, bound creating"},
		"fails":                {ops: ops{Bind: broker.Fail}, given: made, call: bind, code: 202, holds: "small ready, bound failed"},
		"async required":       {ops: bindingSlowly, given: made, call: "PUT " + binding + small, code: 422, body: "AsyncRequired", holds: "small ready"},
		"instance busy":        {ops: provisioning, given: made, call: bind, code: 422, body: "ConcurrencyError", holds: "small creating"},
		"no instance":          {call: bind, code: 400, breach: "does not exist"},
		"wrong plan":           {given: made, call: "PUT " + binding + large, code: 400, holds: "small ready", breach: "plan_id"},
		"unbound":              {given: bound, call: unbind, code: 200, body: "{}", holds: "small ready"},
		"unbind gone":          {given: made, call: unbind, code: 410, holds: "small ready"},
		"unbind elsewhere":     {given: bound, call: "DELETE /v2/service_instances/j/service_bindings/b?" + ids, code: 410, holds: "small ready, bound ready"},
		"unbind accepted":      {ops: ops{Unbind: broker.InProgress}, given: bound, call: unbind, code: 202, holds: "small ready, bound deleting"},
		"unbind without ids":   {given: bound, call: "DELETE " + binding, code: 400, holds: "small ready, bound ready", breach: "service_id"},
		"unbind on a new plan": {given: after(provision, bind, update), call: "DELETE " + binding + "?service_id=db&plan_id=large", code: 200, holds: "large ready"},
	})
}

func TestPoll(t *testing.T) {
	made, updates := after(provision), ops{Update: broker.Succeed}
	again := "PATCH " + instance + async + ` {"service_id":"db","plan_id":"large","previous_values":{"plan_id":"small"}}`
	checkRows(t, map[string]row{
		"in progress":     {ops: provisioning, given: made, call: poll + "provision", code: 200, body: `"state":"in progress"`, holds: "small creating"},
		"succeeded":       {ops: ops{Provision: broker.Succeed}, given: made, call: poll + "provision", code: 200, body: `"state":"succeeded"`, holds: "small ready"},
		"failed":          {ops: provisionFails, given: made, call: poll + "provision", code: 200, body: `"state":"failed"`, holds: "small failed"},
		"synchronous":     {given: made, call: poll, code: 200, body: `"state":"succeeded"`, holds: "small ready"},
		"deleted":         {ops: ops{Deprovision: broker.Succeed}, given: after(provision, deprovision), call: poll + "deprovision", code: 410},
		"unknown id":      {call: poll + "provision", code: 404},
		"no key":          {ops: provisioning, given: made, call: poll, code: 200, holds: "small creating", breach: "needs the operation"},
		"wrong key":       {ops: provisioning, given: made, call: poll + "x", code: 400, holds: "small creating", breach: "never issued"},
		"old plan":        {ops: updates, given: after(provision, update), call: poll + "update" + ids, code: 200, holds: "large ready"},
		"repeated update": {ops: updates, given: after(provision, again, again), call: poll + "update" + ids, code: 200, holds: "large ready"},
		"new plan":        {ops: updating, given: after(provision, update), call: poll + "update&plan_id=large", code: 200, holds: "small updating", breach: `want "small"`},
		"binding":         {ops: bindingSlowly, given: after(provision, bind), call: pollBinding + "bind", code: 200, body: `"state":"in progress"`, holds: "small ready, bound creating"},
		"binding deleted": {ops: ops{Unbind: broker.Succeed}, given: after(provision, bind, unbind), call: pollBinding + "unbind", code: 410, holds: "small ready"},
	})
}

func TestPollAfterLaterRequests(t *testing.T) {
	provisions, binds := ops{Provision: broker.Succeed}, ops{Bind: broker.Succeed}
	checkRows(t, map[string]row{
		"instance deleted since": {ops: provisions, given: after(provision, deprovision), call: poll + "provision", code: 404},
		"binding deleted since":  {ops: binds, given: after(provision, bind, unbind), call: pollBinding + "bind", code: 404, holds: "small ready"},
		"synchronous since":      {ops: provisions, given: after(provision, update), call: poll, code: 200, body: `"succeeded"`, holds: "large ready"},
		"plan changed since":     {ops: binds, given: after(provision, bind, update), call: pollBinding + "bind&plan_id=large", code: 200, holds: "large ready, bound ready"},
		"update repeated":        {ops: ops{Update: broker.Succeed}, given: after(provision, update, update), call: poll + "update" + ids, code: 200, holds: "large ready"},
	})
}

func TestBindAgain(t *testing.T) {
	rotate := "PUT " + binding + `2 {"service_id":"db","plan_id":"small","predecessor_binding_id":"b"}`
	checkRows(t, map[string]row{
		"on a new plan": {given: after(provision, bind, update), call: "PUT " + binding + large, code: 200, body: "credentials", holds: "large ready, bound ready"},
		"by rotation":   {given: after(provision, bind), call: rotate, code: 400, holds: "small ready, bound ready", breach: "binding_rotatable"},
	})
}
