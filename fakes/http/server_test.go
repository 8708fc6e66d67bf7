package httpfake_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	httpfake "github.com/unsettle-k8s/unsettle/fakes/http"
)

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func newServer(t *testing.T, config string) *httpfake.Server {
	t.Helper()
	s, err := httpfake.New(decode[httpfake.Config](t, config))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// send takes a request as "METHOD URL BODY".
func send(s *httpfake.Server, line string) *httptest.ResponseRecorder {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest(method, target, strings.NewReader(body)))
	return w
}

// play takes lines of "REQUEST -> CODE BODY", or a Change as JSON. The body may be cut short.
func play(t *testing.T, s *httpfake.Server, lines ...string) {
	t.Helper()
	for _, line := range lines {
		request, want, isRequest := strings.Cut(line, " -> ")
		if !isRequest {
			if err := s.Change(decode[httpfake.Change](t, line)); err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			continue
		}
		w := send(s, request)
		if got := fmt.Sprint(w.Code, " ", w.Body); !strings.HasPrefix(got, want) {
			t.Fatalf("%s: got %s, want %s", request, got, want)
		}
	}
}

func wantState(t *testing.T, s *httpfake.Server, want string) {
	t.Helper()
	if got, _ := json.Marshal(s.State()); string(got) != want {
		t.Errorf("the state is %s, want %s", got, want)
	}
}

const routes = `{"routes": [
	{"name": "kernels", "method": "GET", "path": "/notebook/*/kernels", "reply": {"body": [{"busy": true}]}},
	{"name": "user", "path": "/orgs/{org}/users/{user}", "reply": {"code": 202, "body": "a: 1", "headers": {"content-type": "text/yaml"}}},
	{"name": "rest", "method": "DELETE", "path": "/v1.0/*"}]}`

func TestRoutes(t *testing.T) {
	s := newServer(t, routes)
	play(t, s,
		`GET /notebook/team/test/kernels?x=1 -> 200 [{"busy":true}]`,
		`GET http://test.team.svc/notebook/a/kernels -> 200 [{"busy":true}]`,
		`POST /orgs/a/users/b -> 202 a: 1`,
		`DELETE /v1.0/a/b -> 200`,
		`{"route": "kernels", "reply": {"code": 503, "body": "down"}}`,
		`GET /notebook/a/kernels -> 503 down`,
	)
	if got := send(s, "GET /orgs/a/users/b").Header().Values("Content-Type"); !slices.Equal(got, []string{"text/yaml"}) {
		t.Errorf("Content-Type is %v", got)
	}
}

func TestEscapedSlashIsPartOfASegment(t *testing.T) {
	s := newServer(t, routes)
	play(t, s, `GET /orgs/a%2Fb/users/c%2fd%20e -> 202`, `GET /orgs/a%2Fusers%2Fc -> 501`)
	if name := s.Calls()[0].Name; name != "c/d e" {
		t.Errorf("the call is named %q", name)
	}
}

func TestLargeNumbersAreKept(t *testing.T) {
	s := newServer(t, `{"collections": [{"name": "v", "path": "/v"}]}`)
	play(t, s, `POST /v {"a":9007199254740993} -> 201`, `PATCH /v/v-1 {"b":9007199254740995,"c":0.5} -> 200`)
	wantState(t, s, `{"collections":{"v":{"v-1":{"a":9007199254740993,"b":9007199254740995,"c":0.5,"id":"v-1"}}},"unmatched":[]}`)
}

func TestUnmatchedCallsAreRefusedAndListedOnce(t *testing.T) {
	s := newServer(t, routes)
	wantState(t, s, `{"collections":{},"unmatched":[]}`)
	play(t, s,
		`POST /notebook/a/kernels -> 501 {"error":"no route or collection of this fake matches POST /notebook/a/kernels"}`,
		`POST /notebook/a/kernels?again -> 501`,
		`GET /orgs/a/b/users/c -> 501`,
		`DELETE /v1x0/a -> 501`,
	)
	wantState(t, s, `{"collections":{},"unmatched":[{"method":"POST","path":"/notebook/a/kernels"},`+
		`{"method":"GET","path":"/orgs/a/b/users/c"},{"method":"DELETE","path":"/v1x0/a"}]}`)
}

func TestCollection(t *testing.T) {
	s := newServer(t, `{"collections": [{"name": "v", "path": "/v", "idField": "key", "items": [{"key": "v-2"}]}]}`)
	play(t, s,
		`POST /v {"key":"mine","tags":{"a":1,"b":2}} -> 201 {"key":"v-1","tags":{"a":1,"b":2}}`,
		`POST /v {} -> 201 {"key":"v-3"}`,
		`POST /v null -> 400`,
		`PATCH /v/v-1 {"tags":{"a":null,"c":3}} -> 200 {"key":"v-1","tags":{"b":2,"c":3}}`,
		`PUT /v/v-1 {"size":1} -> 200 {"key":"v-1","size":1}`,
		`PUT /v/v-1 [] -> 400`,
		`PUT /v/v-9 {} -> 404`,
		`DELETE /v/v-3 -> 204`,
		`DELETE /v/v-3 -> 404`,
		`GET /v/v-3 -> 404`,
		`GET /v -> 200 [{"key":"v-2"},{"key":"v-1","size":1}]`,
		`{"collection": "v", "remove": "v-2"}`,
		`{"collection": "v", "put": {"key": "v-1", "size": 2}}`,
		`{"collection": "v", "put": {}}`,
		`GET /v/v-1 -> 200 {"key":"v-1","size":2}`,
	)
	s.State().Collections["v"]["v-1"]["size"] = 3
	wantState(t, s, `{"collections":{"v":{"v-1":{"key":"v-1","size":2},"v-4":{"key":"v-4"}}},"unmatched":[]}`)
}

func TestReadsLagBehindEachWrite(t *testing.T) {
	play(t, newServer(t, `{"collections": [{"name": "v", "path": "/v", "lag": 2, "items": [{"id": "old"}]}]}`),
		`POST /v {"n":1} -> 201`,
		`GET /v/v-1 -> 404`,
		`PATCH /v/v-1 {"n":2} -> 200`,
		`GET /v -> 200 [{"id":"old"}]`,
		`GET /v/v-1 -> 200 {"id":"v-1","n":1}`,
		`GET /v/v-1 -> 200 {"id":"v-1","n":2}`,
		`{"collection": "v", "remove": "old"}`,
		`DELETE /v/old -> 404`,
		`GET /v/old -> 200`,
		`GET /v/old -> 200`,
		`GET /v/old -> 404`,
	)
}

func TestDescribeAndCalls(t *testing.T) {
	s := newServer(t, `{"routes": [{"name": "quota", "path": "/v/{id}/quota/{kind}"}], "collections": [{"name": "v", "path": "/v"}]}`)
	var ops []string
	for i, tc := range []struct{ method, path, op, name string }{
		{"GET", "/v/a/quota/disk", "quota", "disk"},
		{"POST", "/v", "v.create", ""},
		{"GET", "/v/", "v.list", ""},
		{"GET", "/v/a", "v.get", "a"},
		{"PATCH", "/v/a", "v.update", "a"},
		{"DELETE", "/v/a", "v.delete", "a"},
		{"DELETE", "/v", "", ""},
		{"GET", "/v/a/b", "", ""},
	} {
		op, name := s.Describe(httptest.NewRequest(tc.method, tc.path, nil))
		code := send(s, tc.method+" "+tc.path).Code
		if call := s.Calls()[i]; op != tc.op || name != tc.name || call.Op != op || call.Name != name || call.Code != code {
			t.Errorf("%v: described as %q %q, logged as %+v", tc, op, name, call)
		}
		if op != "" {
			ops = append(ops, op)
		}
	}
	if !slices.Equal(ops, s.Ops()) {
		t.Errorf("described %v, but Ops is %v", ops, s.Ops())
	}
}

func TestNewReportsEveryBadEntry(t *testing.T) {
	_, err := httpfake.New(decode[httpfake.Config](t, `{
		"routes": [{"name": "a", "path": "/"}, {"name": "a", "path": "/"}, {"path": "/"}, {"name": "b", "path": "b"},
			{"name": "c", "path": "/{c"}, {"name": "d", "path": "/", "method": "get"}, {"name": "e", "path": "/", "reply": {"code": 42}}],
		"collections": [{"name": "v", "path": "/v"}, {"name": "v", "path": "/w"}, {"name": "w", "path": "/v/"}, {"name": "x", "path": "/*"},
			{"name": "y", "path": "/y", "lag": -1}, {"name": "z", "path": "/z", "items": [{"id": 1}]},
			{"name": "q", "path": "/q", "items": [{"id": "a"}, {"id": "a"}]}]}`))
	for _, want := range []string{
		`routes[1].name: "a" is used twice`, "routes[2].name: required", "routes[3].path:", "routes[4].path:", "routes[5].method:",
		"routes[6].reply.code: 42", "collections[1].name:", "collections[2].path:", "collections[3].path:", "collections[4].lag:",
		"collections[5].items[0]: id must be a string", `collections[6].items[1]: the id "a" is used twice`,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestBadChange(t *testing.T) {
	s := newServer(t, `{"routes": [{"name": "r", "path": "/r"}], "collections": [{"name": "v", "path": "/v"}]}`)
	for change, want := range map[string]string{
		`{}`:             "give route with reply",
		`{"route": "r"}`: "give route with reply",
		`{"collection": "v", "put": {}, "remove": "a"}`: "one of put and remove",
		`{"route": "x", "reply": {}}`:                   `no route "x"`,
		`{"route": "r", "reply": {"code": 7}}`:          "reply.code",
		`{"collection": "x", "put": {}}`:                `no collection "x"`,
		`{"collection": "v", "remove": "a"}`:            `remove: v has no item "a"`,
		`{"collection": "v", "put": {"id": ""}}`:        "put: id must be",
	} {
		if err := s.Change(decode[httpfake.Change](t, change)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", change, err, want)
		}
	}
	play(t, s, "GET /r -> 200", "GET /v -> 200 []")
}
