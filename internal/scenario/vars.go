package scenario

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ${NAME} is swapped for private-use brackets before parsing and replaced after
// it. So it may stand unquoted in {flow: style}, and a value cannot break the YAML.
const (
	varOpen  = "\uE000"
	varClose = "\uE001"
)

// maxNestedVars bounds vars that double one another, as maxNodes does aliases.
const maxNestedVars = 100_000

var (
	writtenVar = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_-]*)\}`)
	markedVar  = regexp.MustCompile(varOpen + `([^` + varClose + `]*)` + varClose)
)

func markVars(text []byte) []byte {
	return writtenVar.ReplaceAll(text, []byte(varOpen+"${1}"+varClose))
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
	case strings.HasPrefix(name, "PORT_"):
		return "1"
	case strings.HasPrefix(name, "FAKE_"):
		return "http://127.0.0.1:1"
	}
	return strings.ToLower(name)
}

// A declared variable's value is nil if it has no default.
type declared struct {
	pos   Position
	value *yaml.Node
}

// declare takes in a document's vars, over any earlier ones.
func (d *decoder) declare(doc document) {
	vars := doc.get("vars")
	if vars == nil {
		return
	}
	for _, p := range pairsOf(vars) {
		v := declared{pos: Position{File: doc.file, Line: p.key.Line}}
		if !isNull(p.value) {
			v.value = p.value
		}
		if isRunVar(p.key.Value) {
			d.addf(v.pos, "%s is set by each run, and cannot be in vars", p.key.Value)
		}
		d.vars[p.key.Value] = v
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
			return ""
		case len(outer) > 0:
			if d.nested++; d.nested == maxNestedVars {
				d.addf(d.vars[outer[0]].pos, "%s expands to over %d other variables", outer[0], maxNestedVars)
			}
			if d.nested >= maxNestedVars {
				return ""
			}
		}
		return d.expandWithin(v.value, append(outer, name))
	})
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
