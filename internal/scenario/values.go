package scenario

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

// A Duration is written as 1m30s, or as a number of seconds. Zero means unset.
type Duration time.Duration

// ParseDuration reads a Duration as files write it.
func ParseDuration(text string) (Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	value, err := time.ParseDuration(text)
	return Duration(value), err
}

func (t Duration) describe() string { return "advance " + history.Span(time.Duration(t)) }

// Or returns the duration, or fallback if it is unset.
func (t Duration) Or(fallback time.Duration) time.Duration { return cmp.Or(time.Duration(t), fallback) }

// Times is a count, or All. Zero means unset.
type Times int

// All means without limit.
const All Times = -1

// An Expr is a CEL expression.
type Expr struct {
	*expr.Program
	Pos Position `json:"-"`
}

// NewExpr compiles CEL. Variables may stand in its strings.
func NewExpr(source string) (*Expr, error) {
	program, err := expr.Compile(strings.TrimSpace(source))
	return &Expr{Program: program}, err
}

// True evaluates the expression; what is missing is false. The error is a *Mistake.
func (e *Expr) True(vars expr.Vars) (bool, error) {
	holds, err := e.Program.True(vars)
	if err != nil {
		return false, e.Pos.Mistakef("%v", err)
	}
	return holds, nil
}

// A Path is written relative to the file that names it.
type Path struct {
	Abs string
	Pos Position `json:"-"`
}

// A Command is a program and its arguments. A bare program is looked up on PATH.
type Command []string
