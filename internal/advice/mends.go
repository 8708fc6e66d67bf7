package advice

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

var (
	// notFound is apimachinery's message, which the kubelet, the scheduler and most controllers pass on.
	notFound = regexp.MustCompile(`(?i)\b(secret|configmap|serviceaccount|persistentvolumeclaim)s? \\?"([a-z0-9.-]+)\\?" not found`)
	// absent has, for each of those kinds, its name and the rest of a small object.
	absent = map[string][2]string{
		"secret":                {"Secret", ", stringData: {KEY: VALUE}"},
		"configmap":             {"ConfigMap", ", data: {KEY: VALUE}"},
		"serviceaccount":        {"ServiceAccount", ""},
		"persistentvolumeclaim": {"PersistentVolumeClaim", ", spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"},
	}
)

// mendAbsence offers a step that makes the object which a message about another says is missing.
func mendAbsence(message string, about *unstructured.Unstructured, state *history.State) string {
	m := notFound.FindStringSubmatch(message)
	if m == nil {
		return ""
	}
	object, metadata := absent[strings.ToLower(m[1])], fmt.Sprintf("name: %q", m[2])
	if kind, _ := state.Kinds.Find(object[0]); state.Find(kind, about.GetNamespace(), m[2]) != nil {
		return ""
	}
	if namespace := about.GetNamespace(); namespace != "" && namespace != state.Namespace {
		metadata += fmt.Sprintf(", namespace: %q", namespace)
	}
	return fmt.Sprintf("begin with the step `apply: {apiVersion: v1, kind: %s, metadata: {%s}%s}`", object[0], metadata, object[1])
}

var (
	complaint = regexp.MustCompile(`(?i)must be|not (been )?(set|found|defined|specified|provided|present)|\b(unset|undefined|missing|required|empty|KeyError)\b`)
	// exception is the last line of a Python traceback, which has no level.
	exception = regexp.MustCompile(`^[\w.]*(Error|Exception): `)
	// variable is a name with an underscore, or any in capitals beside the word for it.
	variable = regexp.MustCompile(`\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b|(?i:variable|env var|KeyError)[^\w]{1,4}([A-Z][A-Z0-9]+)\b|\b([A-Z][A-Z0-9]+)[^\w]{1,3}(?i:env)`)
)

// MissingVariables notes the environment variables that a controller lacks, by its errors or by its last words before an exit.
func MissingVariables(h *history.History, logs []history.LogLine, isSet func(name string) bool) (notes []string) {
	var lines []string
	for _, e := range h.Entries {
		if p := e.Process; p != nil && (p.State == history.Exited || p.State == history.Panicked) {
			lines = append(lines, strings.Split(p.Detail, "\n")...)
		}
	}
	for _, line := range logs {
		if errorLine.MatchString(line.Text) || exception.MatchString(line.Text) {
			lines = append(lines, line.Text)
		}
	}
	for _, line := range lines {
		if !complaint.MatchString(line) {
			continue
		}
		for _, m := range variable.FindAllStringSubmatch(line, -1) {
			name, value := m[1]+m[2]+m[3], "VALUE"
			if strings.Contains(name, "NAMESPACE") {
				value = `"${NAMESPACE}"`
			}
			note := fmt.Sprintf("the controller seems to lack the variable %s; give it `env: {%[1]s: %s}` in the config", name, value)
			// A pod's own variables come with private namespaces, and not from the config.
			if !isSet(name) && name != "ERROR" && !strings.HasPrefix(name, "KUBERNETES_SERVICE_") {
				notes = lists.Add(notes, note)
			}
		}
	}
	return notes
}
