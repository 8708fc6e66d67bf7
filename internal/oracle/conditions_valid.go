package oracle

import (
	"fmt"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// conditionsValid looks at what the controller sent. The server refuses such a
// write, so no stored object ever shows it.
func conditionsValid(j *judge) *Violation {
	for _, e := range j.h.Entries {
		r := e.Request
		if r == nil || r.Actor != history.Controller || r.Fake != "" || !r.IsWrite() {
			continue
		}
		problem := refusedConditions(r)
		if kind, ok := j.h.Kinds.Find(r.Resource + "." + r.Group); ok && r.Verb == "update" && r.Subresource == "status" {
			for _, rule := range kind.Conditions {
				if sent := sentConditions(r.Object, rule, rule.Parent); sent != "" {
					problem = sent
				}
			}
		}
		if problem != "" {
			return &Violation{Message: fmt.Sprintf("%s: %s", r, problem), At: e.At, Cause: r.Action()}
		}
	}
	return nil
}

// sentConditions checks a whole object, even one that a fault kept from the server.
func sentConditions(value any, rule kinds.ConditionRule, path []string) string {
	if items, ok := value.([]any); ok && len(path) > 0 {
		for _, item := range items {
			if problem := sentConditions(item, rule, path[1:]); problem != "" {
				return problem
			}
		}
	}
	fields, ok := value.(map[string]any)
	if !ok {
		return ""
	}
	if len(path) > 0 {
		return sentConditions(fields[path[0]], rule, path[1:])
	}

	name := strings.ReplaceAll(strings.Join(rule.Parent, "."), "."+kinds.EachItem, kinds.EachItem) + ".conditions"
	if conditions, written := fields["conditions"]; rule.Required && conditions == nil {
		if written {
			return name + " is null, but the schema requires a list"
		}
		return name + " is missing, but the schema requires a list"
	}
	conditions, _ := fields["conditions"].([]any)
	seen := map[string]bool{}
	for _, c := range conditions {
		condition, _ := c.(map[string]any)
		conditionType := history.Show(condition["type"])
		if rule.Keyed && seen[conditionType] {
			return fmt.Sprintf("%s has the type %s twice", name, conditionType)
		}
		seen[conditionType] = true
	}
	return ""
}

// refusedConditions covers patches, whose result only the server knows.
func refusedConditions(r *history.Request) string {
	if r.Answer == nil {
		return ""
	}
	for _, invalid := range r.Answer.Invalid {
		list, _, isItem := strings.Cut(invalid.Field, ".conditions[")
		absent := strings.HasSuffix(invalid.Field, ".conditions") &&
			(strings.HasPrefix(invalid.Message, "Required value") || strings.Contains(invalid.Message, `"null"`))
		if strings.HasPrefix(list, "status") && (absent || (isItem && strings.HasPrefix(invalid.Message, "Duplicate value"))) {
			return invalid.Field + ": " + invalid.Message
		}
	}
	return ""
}
