package expr

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// CEL functions see only their arguments, so a macro passes the state to those
// that need it, as a variable that no expression can spell.
const stateVar = "@state"

type stateValue struct {
	types.Null
	*evaluation
	state *history.State
}

func (s stateValue) list(kind kinds.Kind) []*unstructured.Unstructured {
	objects := s.state.Visible(kind)
	s.charge(objectCost * len(objects))
	return objects
}

// An evaluation is what one use of a program has done so far.
type evaluation struct {
	meter
	// readEmpty is set once it has read a text or a list that was left out. If strict is set, that is missing.
	readEmpty, strict bool
}

// plainEnv is Kubernetes' own CEL.
var plainEnv = sync.OnceValue(func() *cel.Env {
	base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv()
	return must(base.Extend(cel.EnableMacroCallTracking()))
})

var env = sync.OnceValue(func() *cel.Env {
	objects := cel.ListType(cel.DynType)
	options := slices.Concat(
		stateFunction("get", []*cel.Type{cel.StringType, cel.StringType}, cel.DynType, get),
		stateFunction("list", []*cel.Type{cel.StringType}, objects, list),
		stateFunction("owned", []*cel.Type{cel.DynType, cel.StringType}, objects, owned),
	)
	options = append(options, selectFunction, cel.Function("condition",
		cel.Overload("condition", []*cel.Type{cel.DynType, cel.StringType}, cel.DynType, cel.BinaryBinding(condition))))
	for _, name := range []string{stateVar, "self", "oldSelf", "request", "trigger", "fakes", "owner", "state", "group", "pods"} {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return must(plainEnv().Extend(options...))
})

// signatures names the parameters of our functions. All but "object" are strings.
var signatures = map[string][]string{
	"get":       {"kind", "name"},
	"list":      {"kind"},
	"owned":     {"object", "kind"},
	"condition": {"object", "type"},
}

// checkCalls finds misuses of our functions. CEL's checker lets some through, and
// reports the rest with the hidden state among the arguments.
func checkCalls(written *ast.AST) (err error) {
	eachIn(written.Expr(), func(e ast.Expr) {
		call := e.AsCall()
		if params, ours := signatures[call.FunctionName()]; ours && !fitsSignature(call, params) {
			err = fmt.Errorf("want %s(%s), with the %s as text", call.FunctionName(), strings.Join(params, ", "),
				strings.TrimPrefix(strings.Join(params, " and "), "object and "))
		}
	})
	return err
}

func fitsSignature(call ast.CallExpr, params []string) bool {
	if call.IsMemberFunction() || len(call.Args()) != len(params) {
		return false
	}
	for i, arg := range call.Args() {
		_, isText := arg.AsLiteral().(types.String)
		if arg.Kind() == ast.LiteralKind && (params[i] == "object" || !isText) {
			return false
		}
	}
	return true
}

func must(env *cel.Env, err error) *cel.Env {
	if err != nil {
		panic(err) // the declarations are constant
	}
	return env
}

func stateFunction(name string, params []*cel.Type, result *cel.Type, call func(stateValue, []ref.Val) ref.Val) []cel.EnvOption {
	return []cel.EnvOption{
		cel.Macros(cel.GlobalMacro(name, len(params), func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewMemberCall(name, f.NewIdent(stateVar), args...), nil
		})),
		cel.Function(name, cel.MemberOverload("state_"+name, append([]*cel.Type{cel.DynType}, params...), result,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val { return call(args[0].(stateValue), args[1:]) }))),
	}
}

func get(s stateValue, args []ref.Val) ref.Val {
	kind, err := findKind(s.state, args[0])
	if err != nil {
		return err
	}
	return objectValue(s.state, s.state.Get(kind, args[1].Value().(string)))
}

func list(s stateValue, args []ref.Val) ref.Val {
	kind, err := findKind(s.state, args[0])
	if err != nil {
		return err
	}
	return listValue(kind, s.list(kind))
}

func owned(s stateValue, args []ref.Val) ref.Val {
	kind, err := findKind(s.state, args[1])
	if err != nil {
		return err
	}
	fields, err := asObject("owned", args[0])
	if err != nil {
		return err
	}
	if fields == nil {
		return types.NewErr("no such key: the owner")
	}
	owner := (&unstructured.Unstructured{Object: fields}).GetUID()
	return listValue(kind, slices.DeleteFunc(s.list(kind), func(o *unstructured.Unstructured) bool { return !s.state.Owns(owner, o) }))
}

func condition(object, conditionType ref.Val) ref.Val {
	fields, err := asObject("condition", object)
	if err != nil {
		return err
	}
	for _, c := range untyped.List(fields, "status", "conditions") {
		if untyped.At(c, "type") == conditionType.Value() {
			return shaped{conditionSchema(object)}.NativeToValue(c)
		}
	}
	return types.NullValue
}

func conditionSchema(object ref.Val) *kinds.Schema {
	m, _ := object.(shapedMap)
	status, _ := m.schema.Field("status")
	conditions, _ := status.Field("conditions")
	return conditions.Item()
}

// asObject is nil for null. Anything else that is no object is a mistake, which must not pass for missing.
func asObject(function string, value ref.Val) (map[string]any, ref.Val) {
	fields, ok := value.Value().(map[string]any)
	if !ok && value != types.NullValue {
		return nil, types.NewErr("%s takes one object, not a %s", function, value.Type().TypeName())
	}
	return fields, nil
}

// findKind refuses an unknown kind, or list("Podd").size() == 0 would pass.
func findKind(state *history.State, value ref.Val) (kinds.Kind, ref.Val) {
	name := value.Value().(string)
	kind, ok := state.Kinds.Find(name)
	if !ok {
		return kind, types.NewErr("the cluster has no kind %q%s", name, suggest.Hint(name, state.Kinds.Names()))
	}
	return kind, nil
}

func listValue(kind kinds.Kind, objects []*unstructured.Unstructured) ref.Val {
	items := make([]any, len(objects))
	for i, object := range objects {
		items[i] = object.Object
	}
	return types.NewDynamicList(shaped{kind.Schema}, items)
}
