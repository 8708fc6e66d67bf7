package expr

import (
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A shaped adapter makes CEL values that know their schema, as JSON has lost what
// the schema knows: that 1 is a double, and that a count which is left out is 0.
type shaped struct{ schema *kinds.Schema }

func (s shaped) NativeToValue(value any) ref.Val {
	if s.schema != nil {
		switch value := value.(type) {
		case map[string]any:
			return shapedMap{types.NewStringInterfaceMap(types.DefaultTypeAdapter, value), value, s.schema}
		case []any:
			return types.NewDynamicList(shaped{s.schema.Item()}, value)
		case int64:
			if s.schema.Format == kinds.Number {
				return types.Double(value)
			}
		}
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

type shapedMap struct {
	traits.Mapper
	fields map[string]any
	schema *kinds.Schema
}

func (m shapedMap) Find(key ref.Val) (ref.Val, bool) {
	if name, ok := key.(types.String); ok && m.fields[string(name)] != nil {
		schema, _ := m.schema.Field(string(name))
		return shaped{schema}.NativeToValue(m.fields[string(name)]), true
	}
	return m.Mapper.Find(key)
}

func (m shapedMap) Get(key ref.Val) ref.Val {
	if value, found := m.Find(key); found {
		return value
	}
	return m.Mapper.Get(key)
}

func (m shapedMap) IsZeroValue() bool { return len(m.fields) == 0 }

func objectValue(state *history.State, object *unstructured.Unstructured) ref.Val {
	if object == nil {
		return types.NullValue
	}
	kind, _ := state.Kinds.ForObject(object)
	return shaped{kind.Schema}.NativeToValue(object.Object)
}

// requestValue gives the body a schema only where it is a whole object. What a patch leaves out is not zero.
func requestValue(state *history.State, r *history.Request) map[string]any {
	value := r.Value()
	if body, ok := r.Object.(map[string]any); ok && r.Fake == "" && r.Verb != "patch" && !r.Creates {
		value["object"] = objectValue(state, &unstructured.Unstructured{Object: body})
	}
	return value
}

// selectField stands in for a.b. A map cannot tell that from has(a.b) and a.?b, for which a field that is left out stays absent.
const selectField = "@select"

var selectFunction = cel.Function(selectField, cel.Overload(selectField, []*cel.Type{cel.DynType, cel.DynType, cel.StringType}, cel.DynType,
	cel.FunctionBinding(func(args ...ref.Val) ref.Val { return args[0].(stateValue).field(args[1], args[2]) })))

func (s stateValue) field(parent, name ref.Val) ref.Val {
	if fields, ok := parent.(traits.Mapper); ok {
		if value, found := fields.Find(name); found {
			return value
		}
	}
	if m, ok := parent.(shapedMap); ok {
		if schema := m.schema.Fields[string(name.(types.String))]; schema != nil && schema.Zero != nil {
			if s.strict && (schema.List || schema.Zero == "") {
				return types.NewErr("no such key: %v", name)
			}
			s.readEmpty = s.readEmpty || schema.List || schema.Zero == ""
			return shaped{schema}.NativeToValue(schema.Zero)
		}
	}
	return types.NewErr("no such key: %v", name)
}

// fillZeros rewrites each a.b as a call of selectField. It spares the lists in a status that `all` goes
// through: "all containers are ready" must not hold because none has been reported yet.
func fillZeros(checked *ast.AST) {
	factory, id, spared := ast.NewExprFactory(), ast.MaxID(checked), map[int64]bool{}
	eachIn(checked.Expr(), func(e ast.Expr) {
		if loop := e.AsComprehension(); e.Kind() == ast.ComprehensionKind && loop.AccuInit().AsLiteral() == types.True {
			spared[loop.IterRange().ID()] = strings.Contains(pathOf(loop.IterRange()), ".status.")
		}
	})
	ast.PostOrderVisit(checked.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if s := e.AsSelect(); e.Kind() == ast.SelectKind && !s.IsTestOnly() && !spared[e.ID()] && checked.GetType(s.Operand().ID()).Kind() == types.DynKind {
			id += 2
			checked.SetReference(e.ID(), ast.NewFunctionReference(selectField))
			e.SetKindCase(factory.NewCall(e.ID(), selectField, factory.NewIdent(id-1, stateVar), s.Operand(), factory.NewLiteral(id, types.String(s.FieldName()))))
		}
	}))
}

func pathOf(e ast.Expr) string {
	if e.Kind() != ast.SelectKind {
		return ""
	}
	return pathOf(e.AsSelect().Operand()) + "." + e.AsSelect().FieldName()
}
