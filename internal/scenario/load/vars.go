package load

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// ${NAME} is swapped for private-use brackets before parsing and replaced after
// it. So it may stand unquoted in {flow: style}, and a value cannot break the YAML.
const (
	varOpen  = "\uE000"
	varClose = "\uE001"
)

var (
	writtenVar = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_-]*)\}`)
	markedVar  = regexp.MustCompile(varOpen + `([^` + varClose + `]*)` + varClose)
)

func markVars(text []byte) []byte {
	return writtenVar.ReplaceAll(text, []byte(varOpen+"${1}"+varClose))
}

var unmarkVars = strings.NewReplacer(varOpen, "${", varClose, "}").Replace

func hasVar(n *yaml.Node) bool { return n != nil && strings.Contains(n.Value, varOpen) }

// kept returns a scalar's expanded text, unless variables are to be left standing.
func (d *decoder) kept(n *yaml.Node, expanded string) string {
	if d.standing && hasVar(n) {
		return unmarkVars(n.Value)
	}
	return expanded
}

// RunVars gives the variables that differ from run to run: NAMESPACE, KUBECONFIG,
// CERT_DIR, PORT_<name> and FAKE_<name>.
type RunVars func(name string) string

func isRunVar(name string) bool {
	return slices.Contains([]string{"NAMESPACE", "KUBECONFIG", "CERT_DIR"}, name) ||
		strings.HasPrefix(name, "PORT_") || strings.HasPrefix(name, "FAKE_")
}

// sampleRunVars stand in while files are checked, before any run.
func sampleRunVars(name string) string {
	switch {
	case strings.HasPrefix(name, "PORT_"), strings.HasPrefix(name, "FAKE_") && strings.HasSuffix(name, scenario.PortSuffix):
		return "1"
	case strings.HasPrefix(name, "FAKE_"):
		return "http://127.0.0.1:1"
	}
	return strings.ToLower(name)
}

// A declared variable's value is nil if it has no default.
type declared struct {
	pos   position
	value *yaml.Node
}

// declare takes in a document's vars, over any earlier ones.
func (d *decoder) declare(doc document) {
	vars := doc.get("vars")
	if vars == nil {
		return
	}
	for _, p := range pairsOf(vars) {
		v := declared{pos: position{File: doc.file, Line: p.Key.Line}}
		if !isNull(p.Value) {
			v.value = p.Value
		}
		if isRunVar(p.Key.Value) {
			d.addf(v.pos, "%s is set by each run, and cannot be in vars", p.Key.Value)
		}
		d.vars[p.Key.Value] = v
	}
}

// expand replaces the variables in a scalar's text.
func (d *decoder) expand(n *yaml.Node) string { return d.expandWithin(n, nil) }

func (d *decoder) expandWithin(n *yaml.Node, outer []string) string {
	if !strings.Contains(n.Value, varOpen) {
		return n.Value
	}
	return markedVar.ReplaceAllStringFunc(n.Value, func(marked string) string {
		name := strings.Trim(marked, varOpen+varClose)
		d.used[name] = d.pos(n)
		if value, ok := d.files.options.Set[name]; ok {
			return value
		}
		v, ok := d.vars[name]
		switch {
		case isRunVar(name):
			return d.run(name)
		case !ok:
			return "${" + name + "}"
		case v.value == nil:
			d.addf(v.pos, "%s has no default; give it with --set %s=...", name, name)
			d.unset = true
			return ""
		case slices.Contains(outer, name):
			d.addf(v.pos, "%s is defined by itself", name)
			d.nested++
			return ""
		}
		if chain := append(outer, name); d.afford(v.value, chain) {
			return d.expandWithin(v.value, chain)
		}
		return ""
	})
}

// afford counts the value of the last variable in a chain, and reports whether it is within the limits.
func (d *decoder) afford(value *yaml.Node, chain []string) bool {
	if d.overgrown {
		return false
	}
	if d.added += len(value.Value); len(chain) > 1 {
		d.nested++
	}
	switch at := d.vars[chain[0]].pos; {
	case len(chain) > maxDepth:
		d.addf(at, "%s leads through over %d other variables", chain[0], maxDepth)
	case d.nested > maxNestedVars:
		d.addf(at, "%s expands to over %d other variables", chain[0], maxNestedVars)
	case d.added > maxAddedBytes:
		d.addf(at, "with %s, variables add over %d MiB to the scenario", chain[0], maxAddedBytes>>20)
	default:
		return true
	}
	d.overgrown, d.unset = true, true
	return false
}

// startsWithSetVar reports whether a scalar begins with a value from the command line.
func (d *decoder) startsWithSetVar(n *yaml.Node) bool {
	for name := range d.files.options.Set {
		if strings.HasPrefix(n.Value, varOpen+name+varClose) {
			return true
		}
	}
	return false
}
