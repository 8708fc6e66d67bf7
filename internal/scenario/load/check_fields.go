package load

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// A site is a place in an object: as it is written, and as the schema has it.
type site struct {
	file   string
	node   *yaml.Node
	path   string
	schema *kinds.Schema
	// parent is the site of the enclosing mapping, and fields what is written in this one.
	parent *site
	fields map[string]any
}

// A strictness says which of the fields that a schema lacks are mistakes.
type strictness int

const (
	everyField strictness = iota
	// misleadingFields lets a fixture carry the fields of other versions of a CRD, which the server drops.
	misleadingFields
)

// objectFields checks an object that is to be applied.
func (c *stepChecker) objectFields(object scenario.Object) {
	kind, ok := c.s.Kinds.ForObject(object.Unstructured)
	if !ok || !c.guess {
		return
	}
	strict := misleadingFields
	// A pasted object may come from a later release.
	if _, builtIn := kinds.BuiltIn().ForObject(object.Unstructured); builtIn && !object.Pasted {
		strict = everyField
	}
	c.fields(site{file: object.Pos.File, node: mapping(object.Pos.Pairs), path: kind.Name, schema: c.s.Kinds.SchemaIn(object.GroupVersionKind())}, object.Object, strict)
}

// fields reports the fields of a value that its schema does not have.
func (c *checker) fields(at site, value any, strict strictness) {
	if at.schema == nil || at.node == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		at.fields = value
		for _, p := range pairsOf(at.node) {
			name := c.expand(p.Key)
			inner, written := value[name]
			if field, ok := at.schema.Field(name); ok {
				c.fields(site{file: at.file, node: p.Value, path: at.path + "." + name, schema: field, parent: &at}, inner, strict)
			} else if hint, misleads := at.explain(name); written && (misleads || strict == everyField) {
				c.addf(position{File: at.file, Line: p.Key.Line}, "%s has no field %q%s", at.path, name, hint)
			}
		}
	case []any:
		for i, item := range value[:min(len(value), len(at.node.Content))] {
			c.fields(site{file: at.file, node: at.node.Content[i], path: at.path + kinds.EachItem, schema: at.schema.Item(), parent: at.parent}, item, strict)
		}
	}
}

// explain says what was probably meant by a field that the schema lacks, and whether the step is sure to mislead.
// A fixture that also has the field under its right name, or in its right place, serves two versions on purpose.
func (s site) explain(name string) (hint string, misleads bool) {
	names := s.schema.FieldNames()
	if meant, ok := suggest.Misspelt(name, names); ok && s.fields[meant] == nil {
		return fmt.Sprintf("; did you mean %q?", meant), true
	}
	if s.parent != nil && declares(s.parent.schema, name) && s.parent.fields[name] == nil {
		return "; it belongs one level up, in " + s.parent.path, true
	}
	for _, inner := range names {
		if declares(s.schema.Fields[inner], name) && untyped.At(s.fields[inner], name) == nil {
			return "; it belongs in " + s.path + "." + inner, true
		}
	}
	// No version adds to the top level or to metadata, and one that shares nothing of the spec is of no use.
	atTop := s.parent == nil
	belowTop := !atTop && s.parent.parent == nil
	allDropped := !slices.ContainsFunc(names, func(known string) bool { return s.fields[known] != nil })
	return suggest.Hint(name, names), (atTop && name != "status") || (belowTop && (allDropped || declares(s.schema, "resourceVersion")))
}

func declares(schema *kinds.Schema, name string) (ok bool) {
	if schema != nil {
		_, ok = schema.Fields[name]
	}
	return ok
}
