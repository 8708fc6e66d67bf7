package scenario

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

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

func (t *Duration) decode(d *decoder, n *yaml.Node) {
	value, err := ParseDuration(d.expand(n))
	d.want(err == nil && value > 0, n, "a duration above zero, such as 500ms or 30s")
	*t = value
}

// Or returns the duration, or fallback if it is unset.
func (t Duration) Or(fallback time.Duration) time.Duration { return cmp.Or(time.Duration(t), fallback) }

// Times is a count, or All. Zero means unset.
type Times int

// All means without limit.
const All Times = -1

func (t *Times) decode(d *decoder, n *yaml.Node) {
	if d.expand(n) == "all" {
		*t = All
		return
	}
	count, err := strconv.Atoi(d.expand(n))
	d.want(err == nil && count > 0, n, `a number above zero, or "all"`)
	*t = Times(count)
}

// An Expr is a CEL expression.
type Expr struct {
	*expr.Program
	Pos Position
}

func (e *Expr) decode(d *decoder, n *yaml.Node) {
	e.Pos = d.pos(n)
	before := len(d.mistakes)
	source := strings.TrimSpace(d.text(n))
	if len(d.mistakes) > before || !d.want(source != "", n, "a CEL expression") {
		return
	}
	var err error
	if e.Program, err = expr.Compile(source); err != nil {
		d.addf(e.Pos, "bad CEL: %v", err)
	}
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
	Pos Position
}

func (p *Path) decode(d *decoder, n *yaml.Node) {
	*p = Path{Abs: d.path(n), Pos: d.pos(n)}
}

func (d *decoder) path(n *yaml.Node) string {
	before := len(d.mistakes)
	path := d.text(n)
	d.want(path != "" || len(d.mistakes) > before, n, "a path")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	// A path that was typed in the shell means what it means there.
	if typed, err := filepath.Abs(path); err == nil && d.startsWithSetVar(n) {
		if _, err := os.Stat(typed); err == nil {
			return typed
		}
	}
	return filepath.Join(filepath.Dir(d.file), path)
}

// A Command is a program and its arguments. A bare program is looked up on PATH.
type Command []string

func (c *Command) decode(d *decoder, n *yaml.Node) {
	if !d.want(n.Kind == yaml.SequenceNode && len(n.Content) > 0, n, "a list such as [./bin/manager, --flag]") {
		return
	}
	d.decode(n, reflect.ValueOf((*[]string)(c)).Elem())
	if strings.ContainsRune((*c)[0], filepath.Separator) {
		(*c)[0] = d.path(n.Content[0])
	}
}

func (s *PodSelector) decode(d *decoder, n *yaml.Node) {
	if n.Kind == yaml.MappingNode {
		if inner := cmp.Or(valueOf(n, "labels"), valueOf(n, "matchLabels")); inner != nil && len(n.Content) == 2 {
			n = inner
		}
		var set Labels
		if d.want(n.Kind == yaml.MappingNode, n, "labels such as {app: web}") {
			set.decode(d, n)
		}
		s.text, s.labels = labels.Set(set).String(), labels.Set(set).AsSelectorPreValidated()
		return
	}
	if s.text = d.text(n); strings.ContainsAny(s.text, "=(") {
		var err error
		s.labels, err = labels.Parse(s.text)
		d.want(err == nil, n, "a label selector such as app=web")
	}
}

func (l *Labels) decode(d *decoder, n *yaml.Node) {
	if n.Kind != yaml.SequenceNode {
		d.decode(n, reflect.ValueOf((*map[string]string)(l)).Elem())
	} else {
		*l = Labels{}
		for _, item := range n.Content {
			(*l)[d.text(item)] = ""
		}
	}
	if _, err := labels.ValidatedSelectorFromSet(labels.Set(*l)); err != nil {
		d.addf(d.pos(n), "labels are as in Kubernetes: %v", err)
	}
}
