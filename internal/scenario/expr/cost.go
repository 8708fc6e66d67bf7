package expr

import (
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

const (
	// maxSource bounds compiling, which takes more than linear time.
	maxSource = 10_000
	// maxCost bounds one evaluation. A unit is about one operation.
	maxCost = 10_000_000
	// objectCost is that of each object that list or owned looks at.
	objectCost = 10
	// smallValue is the size up to which making a value costs no more than the call.
	smallValue = 16
)

var errTooCostly = fmt.Errorf("it takes over %d operations; use fewer loops within loops", maxCost)

// A meter adds up the cost of one evaluation.
type meter struct{ spent int }

// charge ends the evaluation at the limit. An error value would not do, as || absorbs one.
func (m *meter) charge(cost int) {
	if m.spent += cost; m.spent > maxCost {
		panic(interpreter.EvalCancelledError{Cause: interpreter.CostLimitExceeded})
	}
}

// runEnv has env's functions without Kubernetes' cost tracker, which cannot be switched
// off, slows every operation, and takes time with the square of a loop's length.
var runEnv = sync.OnceValue(func() *cel.Env {
	bare := must(cel.NewCustomEnv(
		cel.CustomTypeAdapter(env().CELTypeAdapter()), cel.CustomTypeProvider(env().CELTypeProvider()), cel.OptionalTypes()))
	var functions []cel.EnvOption
	for _, function := range env().Functions() {
		functions = append(functions, cel.FunctionDecls(function))
	}
	return must(bare.Extend(functions...))
})

// plan makes a program that pays for what can make it slow: each turn of a loop, and each large value.
func plan(checked *cel.Ast) (cel.Program, error) {
	turnCost := map[int64]int{} // by the ID of a loop's condition
	eachIn(checked.NativeRep().Expr(), func(e ast.Expr) {
		if e.Kind() == ast.ComprehensionKind {
			loop := e.AsComprehension()
			eachIn(loop.LoopStep(), func(ast.Expr) { turnCost[loop.LoopCondition().ID()]++ })
		}
	})
	return runEnv().Program(checked, cel.EvalOptions(cel.OptOptimize),
		cel.CustomDecoratorV2(func(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
			if cost, ok := turnCost[step.ID()]; ok {
				return meteredTurn{step, cost}, nil
			}
			if call, ok := step.(interpreter.InterpretableCall); ok && call.Function() != selectField {
				return meteredCall{call}, nil
			}
			return step, nil
		}))
}

func charge(frame *interpreter.ExecutionFrame, cost int) {
	// There is no state while constants are folded.
	if state, ok := frame.ResolveName(stateVar); ok {
		state.(stateValue).charge(cost)
	}
}

type meteredTurn struct {
	interpreter.InterpretableV2
	cost int
}

func (t meteredTurn) Eval(vars interpreter.Activation) ref.Val {
	return t.Exec(interpreter.AsFrame(vars))
}

func (t meteredTurn) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	charge(frame, t.cost)
	return t.InterpretableV2.Exec(frame)
}

type meteredCall struct{ interpreter.InterpretableCall }

func (c meteredCall) Eval(vars interpreter.Activation) ref.Val {
	return c.Exec(interpreter.AsFrame(vars))
}

func (c meteredCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	value, size := c.InterpretableCall.Exec(frame), 0
	switch value := value.(type) {
	case traits.MutableLister: // what map and filter are building, whose turns pay for it
	case traits.Lister:
		size = int(value.Size().(types.Int))
	case types.String:
		size = len(value)
	case types.Bytes:
		size = len(value)
	}
	if size > smallValue {
		charge(frame, size)
	}
	return value
}
