package load

import (
	"cmp"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/expr"
)

func (d *decoder) duration(n *yaml.Node, t *scenario.Duration) {
	value, err := scenario.ParseDuration(d.expand(n))
	d.want(err == nil && value > 0, n, "a duration above zero, such as 500ms or 30s")
	*t = value
}

func (d *decoder) times(n *yaml.Node, t *scenario.Times) {
	if d.expand(n) == "all" {
		*t = scenario.All
		return
	}
	count, err := strconv.Atoi(d.expand(n))
	d.want(err == nil && count > 0, n, `a number above zero, or "all"`)
	*t = scenario.Times(count)
}

func (d *decoder) expression(n *yaml.Node, e *scenario.Expr) {
	e.Pos = d.pos(n)
	before := len(d.mistakes)
	source := strings.TrimSpace(d.text(n))
	if len(d.mistakes) > before || !d.want(source != "", n, "a CEL expression") {
		return
	}
	var err error
	if e.Program, err = expr.Compile(source); err != nil {
		d.addf(e.Pos, "bad CEL: %v", err)
	} else if d.standing {
		program := *e.Program
		program.Source, e.Program = strings.TrimSpace(d.kept(n, source)), &program
	}
}

func (d *decoder) path(n *yaml.Node) string {
	before := len(d.mistakes)
	path := d.text(n)
	d.want(path != "" || len(d.mistakes) > before, n, "a path")
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	// A path that was typed in the shell means what it means there.
	if typed, err := filepath.Abs(path); err == nil && d.startsWithSetVar(n) && exists(typed) {
		return typed
	}
	return filepath.Join(filepath.Dir(d.file), path)
}

func (d *decoder) command(n *yaml.Node, c *scenario.Command) {
	if !d.want(n.Kind == yaml.SequenceNode && len(n.Content) > 0, n, "a list such as [./bin/manager, --flag]") {
		return
	}
	d.decode(n, reflect.ValueOf((*[]string)(c)).Elem())
	if strings.ContainsRune(d.expand(n.Content[0]), filepath.Separator) {
		(*c)[0] = d.path(n.Content[0])
	}
}

func (d *decoder) podSelector(n *yaml.Node, s *scenario.PodSelector) {
	if n.Kind == yaml.MappingNode {
		if inner := cmp.Or(valueOf(n, "labels"), valueOf(n, "matchLabels")); inner != nil && len(n.Content) == 2 {
			n = inner
		}
		var set scenario.Labels
		if d.want(n.Kind == yaml.MappingNode, n, "labels such as {app: web}") {
			d.labels(n, &set)
		}
		s.Text, s.Labels = labels.Set(set).String(), labels.Set(set).AsSelectorPreValidated()
		return
	}
	parsed, err := scenario.ParsePodSelector(d.text(n))
	d.want(err == nil, n, "a label selector such as app=web")
	s.Text, s.Labels = d.kept(n, parsed.Text), parsed.Labels
}

func (d *decoder) labels(n *yaml.Node, l *scenario.Labels) {
	if n.Kind != yaml.SequenceNode {
		d.decode(n, reflect.ValueOf((*map[string]string)(l)).Elem())
	} else {
		*l = scenario.Labels{}
		for _, item := range n.Content {
			(*l)[d.kept(item, d.text(item))] = ""
		}
	}
	if _, err := labels.ValidatedSelectorFromSet(labels.Set(*l)); err != nil {
		d.addf(d.pos(n), "labels are as in Kubernetes: %v", err)
	}
}

func (d *decoder) pathAt(n *yaml.Node) scenario.Path {
	return scenario.Path{Abs: d.path(n), Pos: d.pos(n)}
}
