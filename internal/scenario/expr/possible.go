package expr

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A Range is what a text field, such as request.verb, can hold: one of Values, or anything else that Allows.
type Range struct {
	Values []string
	Allows func(string) bool
}

// Impossible says why the expression is true of no request whose fields are in the given ranges, or returns "".
// It understands comparisons with literals and the logic between them, and takes all else to be possible.
func (p *Program) Impossible(ranges map[string]Range) string {
	root := p.written.Expr()
	if why := (prover{p, ranges}).never(root, true); why != "" {
		return why
	}
	// Terms that are each possible may want different values of one field.
	for _, field := range slices.Sorted(maps.Keys(ranges)) {
		narrowed := maps.Clone(ranges)
		if ranges[field].Allows == nil && !slices.ContainsFunc(ranges[field].Values, func(value string) bool {
			narrowed[field] = Range{Values: []string{value}}
			return prover{p, narrowed}.never(root, true) == ""
		}) {
			return "no one value of " + field + " fits all of it"
		}
	}
	return ""
}

type prover struct {
	program *Program
	ranges  map[string]Range
}

// never says why e cannot have the wanted value, or returns "".
func (p prover) never(e ast.Expr, wanted bool) string {
	call := e.AsCall()
	switch args := call.Args(); call.FunctionName() {
	case operators.LogicalNot:
		return p.never(args[0], !wanted)
	case operators.LogicalAnd, operators.LogicalOr:
		left, right := p.never(args[0], wanted), p.never(args[1], wanted)
		if needsBoth := wanted == (call.FunctionName() == operators.LogicalAnd); needsBoth || left != "" && right != "" {
			return cmp.Or(left, right)
		}
		return ""
	case operators.Equals, operators.NotEquals:
		equal := wanted == (call.FunctionName() == operators.Equals)
		return cmp.Or(p.among(args[0], args[1:], equal), p.among(args[1], args[:1], equal), p.lacksBody(e, wanted))
	case operators.In:
		return cmp.Or(p.among(args[0], args[1].AsList().Elements(), wanted), p.lacksBody(e, wanted))
	}
	return cmp.Or(p.partOf(call, wanted), p.lacksBody(e, wanted))
}

// among says why a field cannot be, or cannot but be, one of the literals.
func (p prover) among(e ast.Expr, literals []ast.Expr, wanted bool) string {
	r, ok := p.ranges[fieldPath(e)]
	var texts []string
	for _, literal := range literals {
		text, isText := literal.AsLiteral().(types.String)
		ok, texts = ok && isText, append(texts, string(text))
	}
	if !ok || len(texts) == 0 || slices.ContainsFunc(r.Values, func(value string) bool { return slices.Contains(texts, value) == wanted }) ||
		r.Allows != nil && (!wanted || slices.ContainsFunc(texts, r.Allows)) {
		return ""
	}
	if len(r.Values) == 1 && r.Allows == nil {
		return fmt.Sprintf("here %s is always %q", p.program.text(e), r.Values[0])
	}
	named := lists.Drop(r.Values, func(value string) bool { return value == "" })
	if !wanted {
		return fmt.Sprintf("here %s is always one of those", p.program.text(e))
	}
	return fmt.Sprintf("here %s is never %q%s", p.program.text(e), texts[0], suggest.Hint(texts[0], named))
}

var textTests = map[string]func(string, string) bool{"startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix, "contains": strings.Contains}

// partOf says why a call such as startsWith cannot be true.
func (p prover) partOf(call ast.CallExpr, wanted bool) string {
	test := textTests[call.FunctionName()]
	if test == nil || !wanted || !call.IsMemberFunction() {
		return ""
	}
	part, isText := call.Args()[0].AsLiteral().(types.String)
	r, ok := p.ranges[fieldPath(call.Target())]
	if !ok || !isText || r.Allows != nil || slices.ContainsFunc(r.Values, func(value string) bool { return test(value, string(part)) }) {
		return ""
	}
	return fmt.Sprintf("here %s is one of %q", p.program.text(call.Target()), r.Values)
}

// lacksBody says why a term that needs a field of request.object cannot be true.
func (p prover) lacksBody(e ast.Expr, wanted bool) string {
	verbs := p.ranges["request.verb"].Values
	if wanted && len(verbs) > 0 && !slices.ContainsFunc(verbs, func(verb string) bool { return verb != "get" && verb != "list" }) && needsBody(e) {
		return "a " + strings.Join(verbs, " or ") + " has no body, so request.object is null"
	}
	return ""
}

func needsBody(e ast.Expr) bool {
	switch call := e.AsCall(); {
	case e.Kind() == ast.SelectKind:
		operand := e.AsSelect().Operand()
		return fieldPath(operand) == "request.object" || needsBody(operand)
	case e.Kind() == ast.ComprehensionKind:
		return needsBody(e.AsComprehension().IterRange())
	case slices.Contains([]string{operators.Conditional, operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot}, call.FunctionName()):
		return false
	default: // has() gives an answer without a body
		needs := func(arg ast.Expr) bool { return !arg.AsSelect().IsTestOnly() && needsBody(arg) }
		return call.IsMemberFunction() && needs(call.Target()) || slices.ContainsFunc(call.Args(), needs)
	}
}

// fieldPath is a.b for a.b or a["b"]. For anything else it names no field.
func fieldPath(e ast.Expr) string {
	if call := e.AsCall(); call.FunctionName() == operators.Index {
		name, _ := call.Args()[1].AsLiteral().(types.String)
		return call.Args()[0].AsIdent() + "." + string(name)
	} else if e.AsSelect().IsTestOnly() {
		return ""
	}
	return e.AsSelect().Operand().AsIdent() + "." + e.AsSelect().FieldName()
}
