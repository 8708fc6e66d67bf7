package expr

import (
	"fmt"
	"maps"
	"slices"

	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

// A Scope gives the shape of each variable that an expression may use.
type Scope map[string]*kinds.Schema

// RequestShape is the shape of `request`, given that of its body.
func RequestShape(object *kinds.Schema) *kinds.Schema {
	shape := &kinds.Schema{Fields: map[string]*kinds.Schema{}}
	for name := range (&history.Request{Answer: &history.Answer{}}).Value() {
		shape.Fields[name] = nil
	}
	shape.Fields["object"] = object
	return shape
}

// Mistakes lists the variables and fields that the expression reads but that
// cannot exist. At run time they would only look like "not yet".
func (p *Program) Mistakes(scope Scope, catalog kinds.Catalog) (mistakes []string) {
	w := fieldWalker{program: p, catalog: catalog, report: func(format string, args ...any) {
		mistakes = lists.Add(mistakes, fmt.Sprintf(format, args...))
	}}
	w.shape(p.written.Expr(), scope)
	return mistakes
}

type fieldWalker struct {
	program *Program
	catalog kinds.Catalog
	report  func(format string, args ...any)
}

var whereAvailable = map[string]string{
	"self":    "an invariant with `each`",
	"oldSelf": "an invariant with `each`",
	"request": "the `where` of a match",
	"trigger": "the `never` or `followedBy` of an invariant with `after`",
	"owner":   "the rules of a fake with `pods`",
	"state":   "the rules of a fake with `state`, `group` or `agent`",
	"group":   "the rules of a fake with `state`, `group` or `agent`",
	"pods":    "the rules of a fake with `state`, `group` or `agent`",
}

// shape checks e and returns the shape of its value, or nil if that is unknown.
func (w fieldWalker) shape(e ast.Expr, scope Scope) *kinds.Schema {
	switch e.Kind() {
	case ast.IdentKind:
		shape, ok := scope[e.AsIdent()]
		if where := whereAvailable[e.AsIdent()]; !ok && where != "" {
			w.report("%s exists only in %s", e.AsIdent(), where)
		}
		return shape
	case ast.SelectKind:
		operand := e.AsSelect().Operand()
		return w.field(operand, w.shape(operand, scope), e.AsSelect().FieldName())
	case ast.CallKind:
		return w.call(e.AsCall(), scope)
	case ast.ComprehensionKind:
		return w.comprehension(e, scope)
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			w.shape(element, scope)
		}
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			w.shape(entry.AsMapEntry().Key(), scope)
			w.shape(entry.AsMapEntry().Value(), scope)
		}
	}
	return nil
}

func (w fieldWalker) field(operand ast.Expr, shape *kinds.Schema, name string) *kinds.Schema {
	field, ok := shape.Field(name)
	if !ok {
		w.report("%s has no field %q%s", w.program.text(operand), name, suggest.Hint(name, shape.FieldNames()))
		return nil
	}
	return field
}

func (w fieldWalker) call(call ast.CallExpr, scope Scope) *kinds.Schema {
	var target *kinds.Schema
	if call.IsMemberFunction() {
		target = w.shape(call.Target(), scope)
	}
	args := call.Args()
	shapes := make([]*kinds.Schema, len(args))
	for i, arg := range args {
		shapes[i] = w.shape(arg, scope)
	}
	switch name := call.FunctionName(); {
	case name == "get":
		return w.kind(args[0])
	case name == "list" || name == "owned":
		return &kinds.Schema{List: true, Element: w.kind(args[len(args)-1])}
	case name == "condition":
		status, hasStatus := shapes[0].Field("status")
		conditions, ok := status.Field("conditions")
		if !hasStatus || !ok {
			w.report("%s has no status.conditions", w.program.text(args[0]))
		}
		return conditions.Item()
	case call.IsMemberFunction() && (name == "value" || name == "orValue"):
		return target
	case isLookup(call):
		if name, ok := args[1].AsLiteral().(types.String); ok {
			return w.field(args[0], shapes[0], string(name))
		}
		if shapes[0] != nil {
			return shapes[0].Element
		}
	}
	return nil
}

// isLookup reports whether a call is a[b], a[?b] or a.?b.
func isLookup(call ast.CallExpr) bool {
	return slices.Contains([]string{operators.Index, operators.OptIndex, operators.OptSelect}, call.FunctionName())
}

// kind allows unknown names here, since a controller may install its own CRDs.
func (w fieldWalker) kind(name ast.Expr) *kinds.Schema {
	literal, _ := name.AsLiteral().(types.String)
	kind, _ := w.catalog.Find(string(literal))
	return kind.Schema
}

func (w fieldWalker) comprehension(e ast.Expr, outer Scope) *kinds.Schema {
	loop := e.AsComprehension()
	over := w.shape(loop.IterRange(), outer)
	scope := maps.Clone(outer)
	scope[loop.IterVar()] = over.Item()
	if loop.HasIterVar2() {
		scope[loop.IterVar()], scope[loop.IterVar2()] = nil, nil
		if over != nil {
			scope[loop.IterVar2()] = over.Element
		}
	}
	w.shape(loop.LoopStep(), scope)
	if macro, ok := w.program.written.SourceInfo().GetMacroCall(e.ID()); ok && macro.AsCall().FunctionName() == "filter" && over.Item() != nil {
		return over
	}
	return nil
}

// Calls reports whether the expression calls a function.
func (p *Program) Calls(function string) (found bool) {
	eachIn(p.written.Expr(), func(e ast.Expr) {
		found = found || e.AsCall().FunctionName() == function
	})
	return found
}

// Kinds lists the kinds that the expression names in calls of get, list and owned.
func (p *Program) Kinds() (names []string) {
	eachIn(p.written.Expr(), func(e ast.Expr) {
		if i := slices.Index(signatures[e.AsCall().FunctionName()], "kind"); i >= 0 {
			if name, ok := e.AsCall().Args()[i].AsLiteral().(types.String); ok {
				names = append(names, string(name))
			}
		}
	})
	return names
}
