package broker_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

func TestHeaders(t *testing.T) {
	for name, tc := range map[string]struct {
		version, password string
		code, breaches    int
	}{
		"good":           {"2.17", "secret", 200, 0},
		"older minor":    {"2.13", "secret", 200, 0},
		"no version":     {"", "secret", 400, 1},
		"other major":    {"3.0", "secret", 412, 0},
		"wrong password": {"2.17", "guess", 401, 0},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBroker(t, broker.Config{Username: "admin", Password: "secret"})
			r := httptest.NewRequest(http.MethodGet, "/v2/catalog", nil)
			r.SetBasicAuth("admin", tc.password)
			r.Header.Set("X-Broker-API-Version", tc.version)
			r.Header.Set("X-Broker-API-Request-Identity", "r1")
			w := httptest.NewRecorder()
			b.ServeHTTP(w, r)
			if breaches := b.State().Breaches; w.Code != tc.code || len(breaches) != tc.breaches {
				t.Errorf("got %d and breaches %v, want %d and %d", w.Code, breaches, tc.code, tc.breaches)
			}
			if got := w.Header().Get("X-Broker-API-Request-Identity"); got != "r1" {
				t.Errorf("the request identity came back as %q", got)
			}
		})
	}
}

func TestCatalogLimitsWhatIsAllowed(t *testing.T) {
	b := newBroker(t, broker.Config{Services: []broker.Service{
		{Name: "database", ID: "db", Plans: []broker.Plan{{Name: "S", ID: "small"}, {Name: "large"}}},
	}})
	got := []int{send(b, provision).Code, send(b, update).Code, send(b, bind).Code}
	if want := []int{201, 422, 400}; !slices.Equal(got, want) {
		t.Errorf("provision, update and bind got %v, want %v", got, want)
	}
}

func TestDescribeAndCalls(t *testing.T) {
	b := newBroker(t, broker.Config{})
	var described []string
	for i, line := range []string{
		"GET /v2/catalog", provision, update, deprovision, "GET " + instance, poll, bind, unbind, "GET " + binding, pollBinding,
	} {
		words := strings.Fields(line)
		op, name := b.Describe(httptest.NewRequest(words[0], words[1], nil))
		described = append(described, op)
		code := send(b, line).Code
		if call := b.Calls()[i]; call.Op != op || call.Name != name || call.Code != code {
			t.Errorf("%s is logged as %+v, want %s %s %d", line, call, op, name, code)
		}
	}
	if !slices.Equal(described, b.Ops()) {
		t.Errorf("described %v, but Ops is %v", described, b.Ops())
	}
	for target, want := range map[string]string{
		instance: "i", binding: "b", "/v2/service_instances/a%2Fb": "a/b", "/healthz": "",
	} {
		if _, name := b.Describe(httptest.NewRequest(http.MethodGet, target, nil)); name != want {
			t.Errorf("%s is named %q, want %q", target, name, want)
		}
	}
}

func TestStateIsASnapshot(t *testing.T) {
	b := newBroker(t, broker.Config{})
	if data, _ := json.Marshal(b.State()); string(data) != `{"instances":{},"bindings":{},"breaches":[]}` {
		t.Errorf("the empty state is %s", data)
	}
	send(b, "PUT "+instance+sized)
	send(b, "DELETE "+instance)
	before := b.State()

	b.State().Instances["i"].Parameters["size"] = 2
	send(b, "PUT "+instance+sized)
	send(b, "DELETE "+instance)
	if got := b.State(); !reflect.DeepEqual(got, before) || got.Instances["i"].Parameters["size"] != 1.0 {
		t.Errorf("the state went from %+v to %+v", before, got)
	}
}

func TestChange(t *testing.T) {
	b := newBroker(t, broker.Config{Operations: updating})
	for i, step := range []struct {
		change      broker.Change
		call, holds string
	}{
		{broker.Change{Seed: &broker.Seed{ID: "i"}}, update, "small updating"},
		{broker.Change{Finish: broker.Fail}, poll + "update", "small ready"},
		{broker.Change{Operations: deprovisioning}, update, "small updating"},
		{broker.Change{Finish: broker.Succeed}, deprovision, "large deleting"},
		{broker.Change{Finish: broker.Succeed}, poll + "deprovision", ""},
	} {
		if err := b.Change(step.change); err != nil {
			t.Fatalf("step %d: %v", i, err)
		}
		send(b, step.call)
		if got := holds(b.State()); got != step.holds {
			t.Fatalf("step %d: the broker holds %q, want %q", i, got, step.holds)
		}
	}
}

func TestBadChangeChangesNothing(t *testing.T) {
	for want, change := range map[string]broker.Change{
		"give operations, finish or seed":     {},
		"finish: no operation is in progress": {Finish: broker.Fail, Operations: provisionFails},
		`finish: "sync"`:                      {Finish: broker.Sync},
		`operations.bind: "slow"`:             {Operations: ops{Bind: "slow"}, Seed: &broker.Seed{ID: "j"}},
		"seed.id: required":                   {Seed: &broker.Seed{}},
		`seed.state: "creating"`:              {Seed: &broker.Seed{ID: "j", State: broker.Creating}},
		`seed: service "db" has no plan "xl"`: {Seed: &broker.Seed{ID: "j", PlanID: "xl"}},
	} {
		b := newBroker(t, broker.Config{})
		if err := b.Change(change); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		send(b, provision)
		if got := holds(b.State()); got != "small ready" {
			t.Errorf("%s: the broker holds %q after a provision", want, got)
		}
	}
}

func TestNewReportsEveryBadKey(t *testing.T) {
	_, err := broker.New(broker.Config{
		Username:   "admin",
		Operations: ops{Provision: "later"},
		Services: []broker.Service{
			{Name: "a", Plans: []broker.Plan{{Name: "p"}, {}}},
			{Name: "b", Plans: []broker.Plan{{Name: "p"}}},
			{Name: "a"},
		},
	})
	for _, want := range []string{
		"username and password", `operations.provision: "later"`, "services[0].plans[1].name: required",
		`services[1].plans[0].id: "p" is used twice`, `services[2].name: "a" is used twice`, "services[2].plans:",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
