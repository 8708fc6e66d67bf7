package redact

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

func TestAPrivateVariableIsHiddenWhateverItsName(t *testing.T) {
	for name, value := range map[string]string{"KEY": "fern-Otter-9023", "DB_HOST": "orders.internal", "X": "pgbouncer", "Q": "it's (odd)"} {
		secrets := In(&scenario.Scenario{Config: &scenario.Config{}, Private: map[string]string{name: value}}, database("k", ""))
		for _, text := range []string{value, encode(value), regexp.QuoteMeta(value), strings.ReplaceAll(value, "'", `'"'"'`)} {
			if got := secrets.Text("is " + text); got != "is REDACTED-1" {
				t.Errorf("%s=%s: %s gives %s", name, value, text, got)
			}
		}
		if got, needed := secrets.Scenario("state: " + value + "\n"); got != "state: ${"+name+"}\n" || needed != nil {
			t.Errorf("%s=%s: the file needs %v, and has %s", name, value, needed, got)
		}
	}
}

func TestCredentialsInAnyObject(t *testing.T) {
	const value = "plum-Tiger-4471"
	for _, spec := range []object{
		{"adminPassword": value}, {"dbPass": value}, {"accessKey": value}, {"jwtSecret": value}, {"token": object{"value": value}},
		{"env": []any{object{"name": "DB_PASS", "value": value}}}, {"args": []any{"--db-password=" + value}}, {"dsn": "Server=db;Password=" + value + ";"},
	} {
		h := &history.History{Entries: []history.Entry{stored("Thing", object{"spec": spec})}}
		secrets := In(nil, h)
		if got := asJSON(secrets.History(h)) + secrets.Text("trying "+value); strings.Contains(got, value) {
			t.Errorf("got %s", got)
		}
	}
}

func TestFieldsThatOnlySoundLikeCredentials(t *testing.T) {
	h := database("tls.key", "")
	h.Entries = append(h.Entries, stored("Thing", object{"spec": object{
		"bypass": "sidecar-proxy", "password": "orders-login", "privateKey": "tls.key", "tlsSecret": "not-made-yet", "token": "Required",
		"args": []any{"--password=$(PASSWORD)"}, "apiKey": object{"secretKeyRef": object{"name": "other", "key": "api-key"}},
	}}))
	if got := asJSON(In(nil, h).History(h)); got != asJSON(h) {
		t.Errorf("got %s", got)
	}
}

func TestAStandInPassesTheChecksThatAPasswordDid(t *testing.T) {
	dir := t.TempDir()
	config := "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: c, command: [sh]}]}"
	if err := os.WriteFile(filepath.Join(dir, "unsettle.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	const text = `apiVersion: unsettle.dev/v1
kind: Scenario
steps:
- apply: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {token: 9f86d081884c7d65, oldPassword: plum!Tiger!4471, newPassword: pear!Zebra!9902, pass: "49381725"}}
`
	file := filepath.Join(dir, "s.yaml")
	source, err := load(t, file, text, nil)
	if err != nil {
		t.Fatal(err)
	}
	hidden, needed := In(source.Sample, nil).Scenario(text)
	saved, err := load(t, file, hidden, nil)
	if err != nil || needed != nil || regexp.MustCompile("9f86|Tiger|Zebra|4938").MatchString(hidden) {
		t.Fatalf("it needs %v, and gives %v:\n%s", needed, err, hidden)
	}
	data := (*saved.Sample.Steps[0].Apply)[0].Object["data"].(object)
	for _, want := range [][2]string{
		{"token", `^[0-9a-f]{16}$`}, {"pass", `^\d{8}$`},
		{"oldPassword", `^\w.{13}\w$`}, {"oldPassword", `[a-z]`}, {"oldPassword", `[A-Z]`}, {"oldPassword", `\d`}, {"oldPassword", `!`},
	} {
		if got, _ := data[want[0]].(string); !regexp.MustCompile(want[1]).MatchString(got) {
			t.Errorf("%s is %q, want %s", want[0], got, want[1])
		}
	}
	if data["oldPassword"] == data["newPassword"] {
		t.Error("a change of password has become none")
	}
	// A search may start from a found file.
	again, _ := In(saved.Sample, nil).Scenario(hidden)
	if _, err := load(t, file, again, nil); err != nil {
		t.Errorf("%v in:\n%s", err, again)
	}
}

func TestWhatTheControllerWroteHasNoStandIn(t *testing.T) {
	h := &history.History{Entries: []history.Entry{stored("Thing", object{"status": object{"password": "k3j9x0q2"}})}}
	if text, needed := In(nil, h).Scenario("state: k3j9x0q2\n"); len(needed) != 1 || strings.Contains(text, "k3j9x0q2") {
		t.Errorf("it needs %v:\n%s", needed, text)
	}
}
