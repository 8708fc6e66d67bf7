package expr

import (
	"slices"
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
)

// CEL functions see only their arguments, so a macro passes the state to those
// that need it, as a variable that no expression can spell.
const stateVar = "@state"

type stateValue struct {
	types.Null
	state *history.State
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
	options = append(options, cel.Function("condition",
		cel.Overload("condition", []*cel.Type{cel.DynType, cel.StringType}, cel.DynType, cel.BinaryBinding(condition))))
	for _, name := range []string{stateVar, "self", "oldSelf", "request", "trigger", "fakes"} {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	return must(plainEnv().Extend(options...))
})

func must(env *cel.Env, err error) *cel.Env {
	if err != nil {
		panic(err) // the declarations are constant
	}
	return env
}

func stateFunction(name string, params []*cel.Type, result *cel.Type, call func(*history.State, []ref.Val) ref.Val) []cel.EnvOption {
	return []cel.EnvOption{
		cel.Macros(cel.GlobalMacro(name, len(params), func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewMemberCall(name, f.NewIdent(stateVar), args...), nil
		})),
		cel.Function(name, cel.MemberOverload("state_"+name, append([]*cel.Type{cel.DynType}, params...), result,
			cel.FunctionBinding(func(args ...ref.Val) ref.Val { return call(args[0].(stateValue).state, args[1:]) }))),
	}
}

func get(state *history.State, args []ref.Val) ref.Val {
	kind, err := findKind(state, args[0])
	if err != nil {
		return err
	}
	return types.DefaultTypeAdapter.NativeToValue(objectValue(state.Get(kind, args[1].Value().(string))))
}

func list(state *history.State, args []ref.Val) ref.Val {
	kind, err := findKind(state, args[0])
	if err != nil {
		return err
	}
	return listValue(state.List(kind))
}

func owned(state *history.State, args []ref.Val) ref.Val {
	kind, err := findKind(state, args[1])
	if err != nil {
		return err
	}
	fields, ok := args[0].Value().(map[string]any)
	if !ok {
		return types.NewErr("no such key: the owner")
	}
	owner := (&unstructured.Unstructured{Object: fields}).GetUID()
	return listValue(slices.DeleteFunc(state.List(kind), func(o *unstructured.Unstructured) bool { return !state.Owns(owner, o) }))
}

func condition(object, conditionType ref.Val) ref.Val {
	fields, _ := object.Value().(map[string]any)
	found, _, _ := unstructured.NestedFieldNoCopy(fields, "status", "conditions")
	conditions, _ := found.([]any)
	for _, c := range conditions {
		if c, ok := c.(map[string]any); ok && c["type"] == conditionType.Value() {
			return types.DefaultTypeAdapter.NativeToValue(c)
		}
	}
	return types.NullValue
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

func listValue(objects []*unstructured.Unstructured) ref.Val {
	items := make([]any, len(objects))
	for i, object := range objects {
		items[i] = object.Object
	}
	return types.DefaultTypeAdapter.NativeToValue(items)
}
