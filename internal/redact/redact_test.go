package redact

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	loader "github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

type object = map[string]any

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func stored(kind string, fields object) history.Entry {
	fields["apiVersion"], fields["kind"] = "v1", kind
	if fields["metadata"] == nil {
		fields["metadata"] = object{"name": "test"}
	}
	return history.Entry{Revision: &history.Revision{Object: &unstructured.Unstructured{Object: fields}}}
}

func holding(values map[string]string) *Secrets {
	data := object{}
	for key, value := range values {
		data[key] = encode(value)
	}
	return In(nil, &history.History{Entries: []history.Entry{stored("Secret", object{"data": data})}})
}

func TestASecretLeavesEveryEntry(t *testing.T) {
	const value = "s3cr3t-value"
	applied := `{"apiVersion":"v1","kind":"Secret","stringData":{"k":"` + value + `"}}`
	request := func(r history.Request) history.Entry { return history.Entry{Request: &r} }
	for name, source := range map[string]history.Entry{
		"data":         stored("Secret", object{"data": object{"k": encode(value)}}),
		"last-applied": stored("Secret", object{"metadata": object{"annotations": object{lastApplied: applied}}}),
		"nested":       stored("Template", object{"objects": []any{object{"apiVersion": "v1", "kind": "Secret", "stringData": object{"k": value}}}}),
		"merge patch":  request(history.Request{Resource: "secrets", Object: object{"stringData": object{"k": value}}}),
		"JSON patch":   request(history.Request{Resource: "secrets", Object: []any{object{"op": "add", "path": "/data/k", "value": encode(value)}}}),
		"undecoded":    request(history.Request{Resource: "secrets", Object: value}),
		"token reply":  request(history.Request{Subresource: "token", Answer: &history.Answer{Reply: object{"status": object{"token": value}}}}),
		"token review": request(history.Request{Resource: "tokenreviews", Object: object{"spec": object{"token": value}}}),
		"binding":      request(history.Request{Fake: "broker", Answer: &history.Answer{Reply: object{"credentials": object{"uri": value}}}}),
		"query":        request(history.Request{Fake: "cloud", Query: map[string]string{"api_key": value}}),
		"fake's state": {Fake: &history.Fake{State: object{"users": []any{object{"password": value}}}}},
	} {
		h := &history.History{Entries: []history.Entry{
			{Step: &history.Step{Text: "patch " + value, Broken: value, Differs: encode(value), Unmet: value}},
			stored("ConfigMap", object{"data": object{"copy": "x" + value, value: "as a key"}}),
			request(history.Request{Path: "/" + value, Answer: &history.Answer{Message: value, Invalid: []history.FieldError{{Message: value}}}}),
			{Process: &history.Process{Detail: "panic: " + value}}, {Fault: &history.Fault{Target: value}},
			source, // it is known to be secret only after it was first seen
		}}
		before, _ := json.Marshal(h)
		hidden, _ := json.Marshal(In(nil, h).History(h))
		if text := string(hidden); strings.Contains(text, value) || strings.Contains(text, encode(value)) || !strings.Contains(text, "xREDACTED-1") {
			t.Errorf("%s: got %s", name, text)
		}
		if after, _ := json.Marshal(h); string(after) != string(before) {
			t.Errorf("%s: the true history changed to %s", name, after)
		}
	}
}

func TestText(t *testing.T) {
	const odd = `p"ss <wörd>&'\1`
	long := strings.Repeat("0123456789abcdefghij", 10)
	inJSON, _ := json.Marshal(odd)
	secrets := holding(map[string]string{
		"a": odd, "b": long, "c": "otter", "pin": "123", "user": "test", "on": "true",
		"url": "postgres://app:inner-pass@db/x", "z": "first line here\nsecond line here\n",
	})
	for text, want := range map[string]string{
		"is " + odd:                                        "is REDACTED-1",
		encode(odd):                                        "REDACTED-1",
		string(inJSON):                                     `"REDACTED-1"`,
		fmt.Sprintf("%q", odd):                             `"REDACTED-1"`,
		fmt.Sprintf("%d", []byte(odd)):                     "REDACTED-1",
		fmt.Sprintf("%x", odd):                             "REDACTED-1",
		"?p=" + url.QueryEscape(odd):                       "?p=REDACTED-1",
		history.Show(long):                                 `"REDACTED-2...`,
		history.Shorten(long, 9):                           "REDACTED-2...",
		`otter, a\notter, otterhound`:                      `REDACTED-3, a\nREDACTED-3, otterhound`,
		`{"pin":"123"} pin=123 at 123ms`:                   `{"pin":"REDACTED-5"} pin=REDACTED-5 at 123ms`,
		`data.user is "test" in Secret/test`:               `data.user is "REDACTED-8" in Secret/test`,
		"ready is true":                                    "ready is true",
		"wrong password inner-pass":                        "wrong password REDACTED-7",
		"only second line here":                            "only REDACTED-11",
		"token: " + rand.Text():                            "token: REDACTED",
		"eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln":        "REDACTED",
		"Authorization: Bearer 0a1b2c3d4e5f6a7b8c9d":       "Authorization: Bearer REDACTED",
		"map[Authorization:[Basic dTpw]]":                  "map[Authorization:[Basic REDACTED]]",
		"GET http://u:other@host/":                         "GET http://u:REDACTED@host/",
		`-----BEGIN EC PRIVATE KEY-----\nAAAA\nBBBB\n----`: `-----BEGIN EC PRIVATE KEY-----\nREDACTED----`,
	} {
		if got := secrets.Text(text); got != want {
			t.Errorf("%s\n gives %s\n  want %s", text, got, want)
		}
	}
}

func TestEqualValuesStayEqual(t *testing.T) {
	h := &history.History{Entries: []history.Entry{stored("Secret", object{
		"data": object{"a": encode("1"), "b": encode("2"), "empty": ""}, "stringData": object{"c": "1"},
	})}}
	got, _ := json.Marshal(In(nil, h).History(h).Entries[0].Revision.Object.Object)
	if want := `{"apiVersion":"v1","data":{"a":"REDACTED-1","b":"REDACTED-2","empty":""},"kind":"Secret","metadata":{"name":"test"},"stringData":{"c":"REDACTED-1"}}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestAKeyOverSeveralLogLines(t *testing.T) {
	var lines []history.LogLine
	for _, text := range []string{"key: -----BEGIN PRIVATE KEY-----", strings.Repeat("k", 64), "kk==", "-----END PRIVATE KEY-----", strings.Repeat("x", 64)} {
		lines = append(lines, history.LogLine{Text: text})
	}
	want := slices.Clone(lines)
	want[1].Text, want[2].Text = Mark, Mark
	if got := In(nil, nil).Logs(lines); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

const steps = `steps:
- apply: {apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {own: own-value, pin: "123"}, data: {shared: c2hhcmVkLXZhbHVl}}
- patch: {kind: secrets, name: s, merge: {stringData: {own: "${A}"}}}
- assert: get('Secret', 's').data.own == 'b3duLXZhbHVl'
`

func load(t *testing.T, file, text string, set map[string]string) (*loader.Source, error) {
	t.Helper()
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	sources, err := loader.Load([]string{file}, loader.Options{Set: set})
	if err != nil {
		return nil, err
	}
	return sources[0], nil
}

func TestAScenarioStillRunsWithoutItsSecrets(t *testing.T) {
	dir := t.TempDir()
	config := "{apiVersion: unsettle.dev/v1, kind: Config, controllers: [{name: c, command: [sh]}], fakes: [{name: b, broker: {username: u, password: shared-value}}]}"
	if err := os.WriteFile(filepath.Join(dir, "unsettle.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, vars := range []string{"vars: {A: patched-value}\n", "vars:\n  A: patched-value\n"} {
		file := filepath.Join(dir, "s.yaml")
		source, err := load(t, file, "apiVersion: unsettle.dev/v1\nkind: Scenario\n"+vars+steps, nil)
		if err != nil {
			t.Fatal(err)
		}
		plain, err := source.Derive(source.Value(), file)
		if err != nil {
			t.Fatal(err)
		}
		text, needed := In(source.Sample, nil).Scenario(string(plain.Text()))
		for _, value := range []string{"own-value", encode("own-value"), encode("shared-value"), "patched-value", `"123"`} {
			if strings.Contains(text, value) {
				t.Errorf("%s is in:\n%s", value, text)
			}
		}
		// The broker wants the true password, so that one has no stand-in.
		if _, err := load(t, file, text, nil); !slices.Equal(needed, []string{"SECRET_1_BASE64"}) || err == nil || !strings.Contains(err.Error(), "--set SECRET_1_BASE64") {
			t.Fatalf("it needs %v, and without them gives %v", needed, err)
		}
		saved, err := load(t, file, text, map[string]string{needed[0]: encode("shared-value")})
		if err != nil {
			t.Fatalf("%v in:\n%s", err, text)
		}
		got := saved.Sample.Steps
		own, _, _ := unstructured.NestedString((*got[0].Apply)[0].Object, "stringData", "own")
		if !strings.HasPrefix(own, "stand-in") || !strings.Contains(got[2].String(), encode(own)) || got[2].Pos.Line != plain.Sample.Steps[2].Pos.Line {
			t.Errorf("the Secret has %q, and line %d is %s, in:\n%s", own, got[2].Pos.Line, &got[2], text)
		}
	}
}
