// Package expr evaluates the CEL expressions of scenarios against a history's state.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// ErrMissing means that the expression read an object or a field that does not exist.
var ErrMissing = errors.New("missing")

// A Program is a compiled expression.
type Program struct {
	Source string

	// written is the expression as the user wrote it, before calls were tied to a state.
	written *ast.AST
	program cel.Program
	result  *cel.Type
	// exhausted is set at the cost limit, so that a run pays for reaching it only once.
	exhausted *atomic.Bool
}

// Vars is what an expression can see. Only State is needed.
type Vars struct {
	State            *history.State
	Self             *unstructured.Unstructured
	Request, Trigger *history.Request

	// These are for the rules of a fake, where Self is the pod. Pods are those of its group.
	Owner           *unstructured.Unstructured
	PodState, Group map[string]any
	Pods            []any
}

// compiled saves compiling a scenario's expressions again for each of its runs.
var compiled = lru.New(1024)

type compilation struct {
	program *Program
	err     error
}

// Compile parses and type-checks an expression that yields a bool.
func Compile(source string) (*Program, error) {
	shared, err := compile(source)
	if err != nil {
		return nil, err
	}
	if shared.result.Kind() != types.BoolKind && shared.result.Kind() != types.DynKind {
		return nil, fmt.Errorf("it yields %s, want bool", shared.result)
	}
	own := *shared
	own.exhausted = &atomic.Bool{}
	return &own, nil
}

func compile(source string) (*Program, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it is longer than %d bytes", maxSource)
	}
	if c, ok := compiled.Get(source); ok {
		return c.(compilation).program, c.(compilation).err
	}
	p, err := compileAfresh(source)
	compiled.Add(source, compilation{p, err})
	return p, err
}

func compileAfresh(source string) (*Program, error) {
	written, issues := plainEnv().Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if err := checkCalls(written.NativeRep()); err != nil {
		return nil, err
	}
	checked, issues := env().Compile(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	fillZeros(checked.NativeRep())
	program, err := plan(checked)
	if err != nil {
		return nil, err
	}
	return &Program{Source: source, written: written.NativeRep(), program: program, result: checked.OutputType()}, nil
}

func firstIssue(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	err := fmt.Errorf("%s, at column %d", message, first.Location.Column()+1)
	if strings.HasPrefix(message, "expected type") {
		return fmt.Errorf("%w; the items of a list or a map must have one type, so put dyn() around each", err)
	}
	return err
}

// Holds evaluates the expression. The error is ErrMissing if the answer depends
// on something that does not exist; any other error is a mistake in the expression.
func (p *Program) Holds(vars Vars) (bool, error) {
	var done evaluation
	value, err := p.evalWith(p, vars, &done)
	if value == types.False && done.readEmpty {
		// An address or a list that is empty has mostly yet to be filled in, so it alone proves nothing false.
		value, err = p.evalWith(p, vars, &evaluation{strict: true})
	}
	if err != nil && strings.Contains(err.Error(), "no such overload") && p.readsNull(vars) {
		return false, ErrMissing
	}
	if err != nil {
		return false, err
	}
	if value == types.NullValue {
		return false, ErrMissing
	}
	if holds, ok := value.(types.Bool); ok {
		return bool(holds), nil
	}
	return false, fmt.Errorf("%q yields %s, want bool", p.Source, value.Type().TypeName())
}

// readsNull reports whether a field is null, as a nil slice in a Go controller's
// request is. Its size is then missing, and no mistake of the scenario's.
func (p *Program) readsNull(vars Vars) bool {
	return slices.ContainsFunc(p.inputs(p.written.Expr()), func(input ast.Expr) bool {
		value, _ := p.evalPart(input, vars)
		return input.Kind() == ast.SelectKind && value == types.NullValue
	})
}

// True is Holds for places where missing means "not yet".
func (p *Program) True(vars Vars) (bool, error) {
	holds, err := p.Holds(vars)
	if errors.Is(err, ErrMissing) {
		return false, nil
	}
	return holds, err
}

// Applies is True for a `when`, except that the negation of something missing is
// true. Otherwise !has(self.metadata.annotations.paused) would exempt every object
// that has no annotations.
func (p *Program) Applies(vars Vars) (bool, error) {
	holds, err := p.Holds(vars)
	if !errors.Is(err, ErrMissing) {
		return holds, err
	}
	if p.Reads("oldSelf") && vars.State.Previous(vars.Self) == nil {
		return false, nil // a first revision is no transition
	}
	if holds = p.applies(p.written.Expr(), vars); p.exhausted.Load() {
		return false, p.tooCostly()
	}
	return holds, nil
}

func (p *Program) applies(e ast.Expr, vars Vars) bool {
	switch call := e.AsCall(); call.FunctionName() {
	case operators.LogicalNot:
		return !p.applies(call.Args()[0], vars)
	case operators.LogicalAnd:
		return p.applies(call.Args()[0], vars) && p.applies(call.Args()[1], vars)
	case operators.LogicalOr:
		return p.applies(call.Args()[0], vars) || p.applies(call.Args()[1], vars)
	}
	value, _ := p.evalPart(e, vars)
	return value == types.True
}

func (p *Program) evalPart(e ast.Expr, vars Vars) (ref.Val, error) {
	part, err := compile(p.text(e))
	if err != nil {
		return nil, err
	}
	return p.eval(part, vars)
}

func (p *Program) tooCostly() error { return fmt.Errorf("%q: %w", p.Source, errTooCostly) }

// eval evaluates p itself, or a part of it.
func (p *Program) eval(part *Program, vars Vars) (ref.Val, error) {
	return p.evalWith(part, vars, &evaluation{})
}

func (p *Program) evalWith(part *Program, vars Vars, done *evaluation) (ref.Val, error) {
	if p.exhausted.Load() {
		return nil, p.tooCostly()
	}
	// Functions are evaluated only if the expression reads the variable.
	value, _, err := part.program.Eval(map[string]any{
		stateVar:  stateValue{state: vars.State, evaluation: done},
		"fakes":   func() any { return vars.State.Fakes() },
		"self":    func() any { return objectValue(vars.State, vars.Self) },
		"oldSelf": func() any { return objectValue(vars.State, vars.State.Previous(vars.Self)) },
		"request": func() any { return requestValue(vars.State, vars.Request) },
		"trigger": func() any { return requestValue(vars.State, vars.Trigger) },
		"owner":   func() any { return objectValue(vars.State, vars.Owner) },
		"state":   vars.PodState,
		"group":   vars.Group,
		"pods":    vars.Pods,
	})
	if done.spent > maxCost {
		p.exhausted.Store(true)
		return nil, p.tooCostly()
	}
	if err == nil {
		return value, nil
	}
	// cel-go has no error types for these.
	for _, prefix := range []string{"no such key", "index out of bounds", "index out of range", "got 'types.Null', expected iterable", "optional.none() dereference"} {
		if strings.HasPrefix(err.Error(), prefix) {
			return nil, ErrMissing
		}
	}
	return nil, fmt.Errorf("%q: %w", part.Source, err)
}

// Reads reports whether the expression mentions a variable or a field of one,
// such as "oldSelf" or "request.code".
func (p *Program) Reads(path string) (found bool) {
	eachIn(p.written.Expr(), func(e ast.Expr) {
		switch e.Kind() {
		case ast.IdentKind:
			found = found || e.AsIdent() == path
		case ast.SelectKind:
			found = found || e.AsSelect().Operand().AsIdent()+"."+e.AsSelect().FieldName() == path
		case ast.CallKind:
			if call := e.AsCall(); isLookup(call) {
				field, _ := call.Args()[1].AsLiteral().(types.String)
				found = found || call.Args()[0].AsIdent()+"."+string(field) == path
			} else if call.FunctionName() == "condition" {
				found = found || call.Args()[0].AsIdent()+".status" == path
			}
		}
	})
	return found
}

// eachIn visits an expression, and then its parts.
func eachIn(e ast.Expr, visit func(ast.Expr)) { ast.PreOrderVisit(e, ast.NewExprVisitor(visit)) }
