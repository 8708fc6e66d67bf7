package load

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

const jsonScenario = "\t{\n\t\"apiVersion\": \"unsettle.dev\\/v1\",\n\t\"kind\":\"Scenario\",\n\t\"name\": \"n\",\n" +
	`"steps": [{"delete": {"kind": "Pod", "name": "\u00e9\ud83d\ude00"}}, {"delete": {"kind": "Pod", "name": "b"}}]}` + "\n"

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = scenarioHead + "name: n\ndeadline: 30s\nsteps:\n  - delete: {kind: Pod, name: é😀}\n  - delete: {kind: Pod, name: b}\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for file, text := range map[string]string{
		"BOM.yaml":              "\uFEFF" + clean,
		"joined with BOMs.yaml": "\uFEFF" + configMap("a") + "---\n\uFEFF" + clean,
		"CRLF.yaml":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16LE.yaml":         utf16(unicode.LittleEndian),
		"UTF-16BE.yaml":         utf16(unicode.BigEndian),
		"empty parts.yml":       "# a comment\n---\n---\n" + clean + "---\n",
		"mes tests/sécs.YAML":   strings.Replace(clean, "30s", "30", 1),
		"lower case.yaml":       strings.Replace(clean, "Scenario", "scenario", 1),
		"plural.yaml":           strings.Replace(clean, "Scenario", "Scenarios", 1),
		"among objects.yaml":    configMap("a") + "---\n" + clean,
		"List.yaml":             "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(clean, "\n", "\n  "),
		"anchors.yaml":          scenarioHead + "name: n\nsteps:\n  - delete: &a {kind: Pod, name: é😀}\n  - delete: {<<: *a, name: b}\n",
		"escapes.json":          jsonScenario,
		"stream.json":           `{"kind": "Pod"}` + jsonScenario,
	} {
		t.Run(file, func(t *testing.T) {
			s := tree{file: text}.load(t, Options{}, ".")[0].Sample
			equal(t, "scenario", fmt.Sprint(s.Name, " ", time.Duration(s.Deadline), " ", describe(s)), "n 30s delete Pod/é😀; delete Pod/b")
		})
	}
}

func TestJSONKeepsItsLines(t *testing.T) {
	text := "\n{\"kind\": \"Pod\"}\n\n" + strings.Replace(jsonScenario, `"name": "n"`, `"nme": "n"`, 1)
	wantMistakes(t, refusal(t, tree{"s.yaml": text}), `s.yaml:7: unknown key "nme"`)
}

func TestOldBooleans(t *testing.T) {
	s := loadBody(t, `name: no
steps:
  - inject: {name: y, match: {verb: get}, do: reject, permanent: yes}
  - apply: `+notebook("spec: {a: yes, b: Off, c: 'yes', d: !!str on, y: yEs, mode: 0644}"))
	equal(t, "names", s.Name+" "+s.Steps[0].Inject.Name, "no y")
	equal(t, "permanent", s.Steps[0].Inject.Permanent, true)
	equal(t, "spec", history.Show((*s.Steps[1].Apply)[0].Object["spec"]), `{"a":true,"b":false,"c":"yes","d":"on","mode":420,"y":"yEs"}`)
	equal(t, "quoted", Quote("on"), `"on"`)
}

func TestKindsInAnyCase(t *testing.T) {
	s := tree{
		"crd.yaml": strings.Replace(notebookCRD, "CustomResourceDefinition", "customresourcedefinitions", 1),
		"s.yaml": scenarioHead + "steps:\n  - apply: {kind: list, items: [{apiVersion: v1, kind: PODS, metadata: {name: a}}]}\n" +
			"  - apply: {apiVersion: kubeflow.org/v1, kind: notebooks, metadata: {name: b}}\n  - await: {resource: Notebook/status}\n",
	}.load(t, Options{}, "s.yaml")[0].Sample
	equal(t, "scenario", describe(s), "apply Pod/a; apply Notebook/b; await notebooks/status")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLitterInFolders(t *testing.T) {
	tree{
		"a/s.yaml":   scenarioHead + "steps: [{apply: m}]",
		"a/m/c.yaml": configMap("c"), "a/m/._c.yaml": "\x00\x05\x16\x07", "a/dump.json": "",
	}.enter(t)
	must(t, os.Symlink("someone@host.123", "a/.#s.yaml"))
	must(t, os.Symlink("..", "a/m/up"))
	must(t, os.Truncate("a/dump.json", maxFileBytes+1))
	sources, err := Load([]string{"a"}, Options{})
	must(t, err)
	equal(t, "scenario", fmt.Sprint(len(sources), " ", describe(sources[0].Sample)), "1 apply ConfigMap/c")
}

func TestFilesThatWouldHang(t *testing.T) {
	tree{
		"s.yaml": scenarioHead + "include: [a.yaml]\nsteps:\n  - apply: pipe.yaml\n  - apply: loop.yaml\n  - apply: huge.yaml\n",
		"a.yaml": invariantsHead + "include: [here/a.yaml]", "huge.yaml": "",
	}.enter(t)
	must(t, syscall.Mkfifo("pipe.yaml", 0o600))
	must(t, os.Symlink("loop.yaml", "loop.yaml"))
	must(t, os.Symlink(".", "here"))
	must(t, os.Truncate("huge.yaml", maxFileBytes+1))
	_, err := Load([]string{"."}, Options{})
	wantMistakes(t, err,
		"a.yaml:3: here/a.yaml includes itself",
		"loop.yaml: too many levels of symbolic links",
		"pipe.yaml: not a regular file",
		"s.yaml:5: cannot read pipe.yaml: not a regular file",
		"s.yaml:6: cannot read loop.yaml: too many levels of symbolic links",
		"s.yaml:7: cannot read huge.yaml: larger than 64 MiB")
}

func TestPipeFromTheShell(t *testing.T) {
	out, in, err := os.Pipe()
	must(t, err)
	defer out.Close()
	_, err = in.WriteString(configMap("piped"))
	must(t, err)
	must(t, in.Close())
	equal(t, "scenario", describe(loadBody(t, fmt.Sprintf("steps: [{apply: /dev/fd/%d}]", out.Fd()))), "apply ConfigMap/piped")
}
