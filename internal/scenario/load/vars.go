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

// An expander replaces the variables in the files of one scenario, and collects the mistakes in them.
type expander struct {
	mistakes
	files *files
	// file is the one being decoded.
	file string
	vars map[string]declared
	run  RunVars
	// used has a place where each variable is used.
	used map[string]position
	// unset is true if a variable had no value, which makes later checks misleading.
	unset bool
	// nested counts the variables that were expanded within others, and added the bytes of all.
	nested, added int
	// overgrown is true once variables have passed a limit.
	overgrown bool
	// standing leaves variables in text as they are written.
	standing bool
}

func (x *expander) pos(n *yaml.Node) position { return position{File: x.file, Line: n.Line} }

// in runs decode with doc as the file being decoded.
func (x *expander) in(doc document, decode func()) {
	outer := x.file
	x.file = doc.file
	decode()
	x.file = outer
}

// kept returns a scalar's expanded text, unless variables are to be left standing.
func (x *expander) kept(n *yaml.Node, expanded string) string {
	if x.standing && hasVar(n) {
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
func (x *expander) declare(doc document) {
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
			x.addf(v.pos, "%s is set by each run, and cannot be in vars", p.Key.Value)
		}
		x.vars[p.Key.Value] = v
	}
}

// expand replaces the variables in a scalar's text.
func (x *expander) expand(n *yaml.Node) string { return x.expandWithin(n, nil) }

func (x *expander) expandWithin(n *yaml.Node, outer []string) string {
	if !strings.Contains(n.Value, varOpen) {
		return n.Value
	}
	return markedVar.ReplaceAllStringFunc(n.Value, func(marked string) string {
		name := strings.Trim(marked, varOpen+varClose)
		x.used[name] = x.pos(n)
		if value, ok := x.files.options.Set[name]; ok {
			return value
		}
		v, ok := x.vars[name]
		switch {
		case isRunVar(name):
			return x.run(name)
		case !ok:
			return "${" + name + "}"
		case v.value == nil:
			x.addf(v.pos, "%s has no default; give it with --set %s=...", name, name)
			x.unset = true
			return ""
		case slices.Contains(outer, name):
			x.addf(v.pos, "%s is defined by itself", name)
			x.nested++
			return ""
		}
		if chain := append(outer, name); x.afford(v.value, chain) {
			return x.expandWithin(v.value, chain)
		}
		return ""
	})
}

// afford counts the value of the last variable in a chain, and reports whether it is within the limits.
func (x *expander) afford(value *yaml.Node, chain []string) bool {
	if x.overgrown {
		return false
	}
	if x.added += len(value.Value); len(chain) > 1 {
		x.nested++
	}
	switch at := x.vars[chain[0]].pos; {
	case len(chain) > maxDepth:
		x.addf(at, "%s leads through over %d other variables", chain[0], maxDepth)
	case x.nested > maxNestedVars:
		x.addf(at, "%s expands to over %d other variables", chain[0], maxNestedVars)
	case x.added > maxAddedBytes:
		x.addf(at, "with %s, variables add over %d MiB to the scenario", chain[0], maxAddedBytes>>20)
	default:
		return true
	}
	x.overgrown, x.unset = true, true
	return false
}

// startsWithSetVar reports whether a scalar begins with a value from the command line.
func (x *expander) startsWithSetVar(n *yaml.Node) bool {
	for name := range x.files.options.Set {
		if strings.HasPrefix(n.Value, varOpen+name+varClose) {
			return true
		}
	}
	return false
}
