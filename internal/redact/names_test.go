package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// database is a run in which a pod stands beside a Secret with one value.
func database(key, value string, env ...any) *history.History {
	return &history.History{Namespace: "run-x7k2p", Entries: []history.Entry{
		stored("Secret", object{"metadata": object{"name": "orders-login"}, "data": object{key: encode(value), "ca.crt": ""}}),
		stored("Pod", object{
			"metadata": object{"name": "orders-db-0", "labels": object{"tier": "backoffice"}},
			"spec": object{"containers": []any{object{
				"name": "pgbouncer", "image": "ghcr.io/acme/timescale:16", "env": append([]any{}, env...),
				"ports": []any{object{"name": "pg-wire", "containerPort": int64(5432)}},
			}}},
			"status": object{"phase": "Running", "conditions": []any{object{"type": "Initialized"}}},
		}),
	}}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

func TestAWordOrANameLeavesOtherTextAlone(t *testing.T) {
	for _, c := range []struct{ key, value, text string }{
		{"password", "admin", "the admin port is open"},
		{"password", "secret", "the password secret is missing"},
		{"password", "update", "update pods/status"},
		{"password", "timescale", "pulling timescale"},
		{"password", "orders", "Pod/orders-db-0 is not ready"},
		{"password", "orders-db", "Pod/orders-db-0 is not ready"},
		{"password", "pgbouncer", "container pgbouncer crashed"},
		{"password", "containers", "spec.containers is empty"},
		{"password", "orders-9f3kq72mz", "waiting for orders..."},
		{"x", "Initialized", "Initialized is True"},
		{"x", "pg-wire", "port pg-wire"},
		{"x", "ca.crt", "ca.crt is missing"},
		{"x", "backoffice", "tier=backoffice"},
		{"x", "127.0.0.1", "dial 127.0.0.1:80"},
		{"x", "10Gi", "resized to 10Gi"},
		{"enabled", "true", "enabled: true"},
		{"cluster", "orders", `{"cluster":"orders"}`},
		{"namespace", "run-x7k2p", `{"namespace":"run-x7k2p"}`},
		{"port", "5432", "port: 5432"},
		{"username", "streaming_replica", "role streaming_replica created"},
		{"DB_HOST", "orders-db.run-x7k2p.svc", "lookup orders-db.run-x7k2p.svc failed"},
		{"config", "enabled: true\n- name: pgbouncer\nkey: ca.crt\nsalt: 8fj3k2l1\n", "enabled: true, - name: pgbouncer, ca.crt"},
		{"copy", `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"8fj3k2l1"}}`, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"other"}}`},
	} {
		h := database(c.key, c.value)
		secrets := In(nil, h)
		if got := secrets.Text(c.text); got != c.text {
			t.Errorf("%s=%s turns %q into %q", c.key, c.value, c.text, got)
		}
		hidden := secrets.History(h)
		if got := asJSON(hidden.Entries[1]); got != asJSON(h.Entries[1]) {
			t.Errorf("%s=%s turns the pod into %s", c.key, c.value, got)
		}
		if got := hidden.Entries[0].Revision.Object.Object["data"].(object)[c.key]; got != "REDACTED-1" {
			t.Errorf("%s=%s: the Secret shows %v", c.key, c.value, got)
		}
	}
}

func TestAWeakPasswordIsHiddenWhereItIsOne(t *testing.T) {
	h := database("password", "timescale", object{"name": "PGPASSWORD", "value": "timescale"}, object{"name": "PGUSER", "value": "timescale"})
	h.Entries = append(h.Entries, stored("ConfigMap", object{"data": object{"dbPassword": "timescale"}}),
		history.Entry{Request: &history.Request{Object: []any{object{"op": "add", "path": "/data/password", "value": "timescale"}}}})
	secrets := In(nil, h)
	hidden := asJSON(secrets.History(h))
	for _, want := range []string{`"PGPASSWORD","value":"REDACTED-1"`, `"PGUSER","value":"timescale"`, `"dbPassword":"REDACTED-1"`, `password","value":"REDACTED-1"`} {
		if !strings.Contains(hidden, want) {
			t.Errorf("want %s in %s", want, hidden)
		}
	}
	for _, text := range []string{
		"password=%", "PGPASSWORD=% psql", "--password %", "--db-pass=%", `{\"adminPassword\":\"%\"}`, "the password is %.",
		`env[PGPASSWORD].value is "%"`, `{"name":"PGPASSWORD","value":"%"}`, `data.password is "x", want "%"`, "s.password != '%'",
	} {
		if got, want := secrets.Text(strings.Replace(text, "%", "timescale", 1)), strings.Replace(text, "%", "REDACTED-1", 1); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	file, _ := secrets.Scenario("image: timescale\nenv:\n- name: PGPASSWORD\n  value: timescale\n")
	if want := "image: timescale\nenv:\n- name: PGPASSWORD\n  value: ${SECRET_1}\n"; !strings.HasPrefix(file, want) {
		t.Errorf("got %s", file)
	}
}

func TestACopyDoesNotMakeASecretAName(t *testing.T) {
	for key, value := range map[string]string{"password": "swordfish", "token": "correct-horse", "username": "u8f3kq2x", "x": "k3j9x0q2"} {
		h := database(key, value, object{"name": "ANY", "value": value})
		h.Entries = append(h.Entries, stored("ConfigMap", object{"metadata": object{"name": "for-k3j9x0q2", "labels": object{"copy": value}}}))
		secrets := In(nil, h)
		if got := asJSON(secrets.History(h)) + secrets.Text("trying "+value); strings.Contains(got, value) {
			t.Errorf("%s is in %s", value, got)
		}
	}
}

func TestOtherSpellings(t *testing.T) {
	const value = `k3?j>9 "x0~q2/zz`
	secrets := holding(map[string]string{"password": value + "\n"})
	for _, text := range []string{
		encode(value), encode("u:" + value), encode("us:" + value + "@"), encode("use:" + value),
		base64.RawURLEncoding.EncodeToString([]byte(value)), url.PathEscape(value), strconv.Quote(strconv.Quote(value)),
	} {
		if got := secrets.Text(text); !strings.Contains(got, Mark) || len(got) > len("REDACTED-1")+10 {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestANumberIsASecretToo(t *testing.T) {
	h := &history.History{Entries: []history.Entry{
		{Request: &history.Request{Resource: "secrets", Object: object{"stringData": object{"pin": float64(73914628)}}}},
		{Process: &history.Process{Detail: "73914628 is no string"}},
	}}
	if got := asJSON(In(nil, h).History(h)); strings.Contains(got, "73914628") {
		t.Errorf("got %s", got)
	}
}

func TestAFoundFileKeepsANameInBothSpellings(t *testing.T) {
	text := "stringData: {username: admin}\nassert: data.username == '" + encode("admin") + "'\n"
	if got, _ := holding(map[string]string{"username": "admin"}).Scenario(text); got != text {
		t.Errorf("got %s", got)
	}
}
