package expr

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/parser"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

const maxValues = 4

var comparisons = map[string]string{
	operators.Equals:        "",
	operators.NotEquals:     "anything but ",
	operators.Less:          "less than ",
	operators.LessEquals:    "at most ",
	operators.Greater:       "more than ",
	operators.GreaterEquals: "at least ",
	operators.In:            "one of ",
}

// Explain says why the expression does not hold, by the values that break it,
// as in "status.readyReplicas is missing, want 1".
func (p *Program) Explain(vars Vars) string { return p.explain(p.written.Expr(), vars) }

func (p *Program) explain(e ast.Expr, vars Vars) string {
	call := e.AsCall()
	args := call.Args()
	if want, ok := comparisons[call.FunctionName()]; ok && args[0].Kind() != ast.LiteralKind {
		if want += p.value(args[1], vars); want == "anything but missing" {
			want = "it to exist"
		}
		explanation := fmt.Sprintf("%s is %s, want %s", p.name(args[0]), p.value(args[0], vars), want)
		if kind := args[1].Kind(); kind != ast.LiteralKind && kind != ast.ListKind {
			explanation += " (" + p.name(args[1]) + ")"
		}
		return explanation
	}
	switch call.FunctionName() {
	case operators.LogicalAnd:
		for _, arg := range args {
			if p.value(arg, vars) != "true" {
				return p.explain(arg, vars)
			}
		}
	case operators.LogicalOr:
		return p.explain(args[0], vars) + "; or " + p.explain(args[1], vars)
	case operators.Conditional:
		switch p.value(args[0], vars) {
		case "true":
			return p.explain(args[1], vars)
		case "false":
			return p.explain(args[2], vars)
		}
	}
	switch values := p.values(e, vars); {
	case values == "":
		return p.text(e) + " does not hold"
	case e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly():
		return values + ", want true"
	default:
		return values + ", want " + p.text(e)
	}
}

// Values shows what an expression that holds has read, as in "request.code is 500".
func (p *Program) Values(vars Vars) string { return cmp.Or(p.values(p.written.Expr(), vars), p.Source) }

func (p *Program) values(e ast.Expr, vars Vars) string {
	var values []string
	for _, input := range p.inputs(e) {
		value := p.value(input, vars)
		if s := input.AsSelect(); s.IsTestOnly() {
			if input = ast.NewExprFactory().NewSelect(0, s.Operand(), s.FieldName()); value == "true" {
				value = p.value(input, vars)
			} else if value != "" {
				value = "missing"
			}
		}
		if text := p.name(input) + " is " + value; value != "" && len(values) < maxValues {
			values = lists.Add(values, text)
		}
	}
	return strings.Join(values, " and ")
}

// inputs finds the fields that e reads.
func (p *Program) inputs(e ast.Expr) (inputs []ast.Expr) {
	switch e.Kind() {
	case ast.SelectKind:
		return []ast.Expr{e}
	case ast.ComprehensionKind:
		return slices.Concat(p.inputs(e.AsComprehension().IterRange()), p.inputs(e.AsComprehension().LoopStep()))
	case ast.CallKind:
		call := e.AsCall()
		if _, ours := signatures[call.FunctionName()]; ours || isLookup(call) {
			return []ast.Expr{e}
		}
		if call.IsMemberFunction() {
			inputs = p.inputs(call.Target())
		}
		for _, arg := range call.Args() {
			inputs = append(inputs, p.inputs(arg)...)
		}
	}
	return inputs
}

// value renders part of the expression; "" if it cannot stand alone, as inside a loop.
func (p *Program) value(e ast.Expr, vars Vars) string {
	part, err := compile(p.text(e))
	if err != nil {
		return ""
	}
	value, err := p.eval(part, vars)
	if optional, ok := value.(*types.Optional); ok {
		if value = types.NullValue; optional.HasValue() {
			value = optional.GetValue()
		}
	}
	if err != nil || value == types.NullValue {
		return "missing"
	}
	native, err := value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return fmt.Sprint(value.Value())
	}
	return history.Show(nameObjects(native.(*structpb.Value).AsInterface()))
}

// nameObjects replaces whole objects by their names, which is all that fits a line.
func nameObjects(value any) any {
	switch value := value.(type) {
	case map[string]any:
		if metadata, ok := value["metadata"].(map[string]any); ok && value["kind"] != nil {
			return fmt.Sprint(value["kind"], "/", metadata["name"])
		}
	case []any:
		for i := range value {
			value[i] = nameObjects(value[i])
		}
	}
	return value
}

func (p *Program) name(e ast.Expr) string { return strings.TrimPrefix(p.text(e), "self.") }

func (p *Program) text(e ast.Expr) string {
	text, err := parser.Unparse(e, p.written.SourceInfo(), parser.WrapOnColumn(1<<20))
	if err != nil {
		return p.Source
	}
	return text
}
