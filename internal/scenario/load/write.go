package load

import (
	"reflect"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// write returns a scenario as a person would write it.
func write(s scenario.Scenario, e encoder) []byte {
	s.APIVersion, s.Kind = scenario.APIVersion, "Scenario"
	root := e.encode(reflect.ValueOf(s), nil)
	tidy(root, 0)
	for i, step := range s.Steps {
		itemOf(valueOf(root, "steps"), i).HeadComment = oneLine(step.Comment)
	}
	if config := valueOf(root, "config"); config != nil {
		config.LineComment = "without this line, the nearest unsettle.yaml"
	}
	var comment string
	for _, line := range s.Comment {
		comment += strings.TrimSpace("# "+oneLine(line)) + "\n"
	}
	return []byte(comment + render(root))
}

// oneLine also drops the characters that YAML allows in no comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}

// maxFlowWidth is the longest that a map or a list may be on one line.
const maxFlowWidth = 80

// tidy puts small maps and lists on one line, and returns about how wide n would be on one.
// Steps, invariants and their lists always have lines of their own.
func tidy(n *yaml.Node, depth int) (width int) {
	if n.Kind == yaml.ScalarNode {
		n.Value = toLetters.Replace(n.Value)
		return len(fromLetters.Replace(n.Value)) + maxFlowWidth*strings.Count(n.Value, "\n")
	}
	isItem := depth == 2 && n.Kind == yaml.MappingNode
	for _, child := range n.Content {
		width += tidy(child, depth+1) + len(", ")
	}
	if depth == 0 || isItem {
		return maxFlowWidth + 1
	} else if width <= maxFlowWidth {
		n.Style = yaml.FlowStyle
	}
	return width + len("{}")
}

// While YAML is written, plain letters stand in for the brackets of a variable.
// Real brackets would get the value quoted, which makes text of a number.
var (
	toLetters   = strings.NewReplacer(varOpen, "UNSETTLEVAROPEN", varClose, "UNSETTLEVARCLOSE")
	fromLetters = strings.NewReplacer("UNSETTLEVAROPEN", "${", "UNSETTLEVARCLOSE", "}")
)

func render(n *yaml.Node) string {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	_ = encoder.Encode(n) // the nodes are our own
	return fromLetters.Replace(text.String())
}

// Quote writes text as a YAML scalar that may stand anywhere.
func Quote(text string) string {
	list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{textNode(text)}}
	if list.Content[0].Value = text; strings.Contains(text, "\n") {
		list.Content[0].Style = yaml.DoubleQuotedStyle
	}
	return strings.TrimSuffix(strings.TrimPrefix(render(list), "["), "]\n")
}
