package load

import (
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A Draft is a scenario as YAML text that needs no file but its config: what it
// applies and includes is written out, and its variables are left standing.
type Draft struct {
	Name, Description string
	// Comment opens the file.
	Comment []string
	// Steps are the items of `steps`, without their dashes.
	Steps []string

	source *Source
	// settings and invariants are top-level keys with their values.
	settings, invariants string
}

// Draft returns the scenario in a form whose steps can be rearranged.
func (s *Source) Draft() Draft {
	d := Draft{Name: s.Sample.Name, Description: s.Sample.Description, source: s}
	own := slices.DeleteFunc(slices.Clone(s.Sample.Pos.Pairs), func(p pair) bool {
		return slices.Contains([]string{"apiVersion", "kind", "name", "description", "config", "include", "knownFailure", "steps", "invariants"}, p.Key.Value)
	})
	if len(own) > 0 {
		d.settings = renderBare(mapping(own))
	}
	for _, step := range s.Sample.Steps {
		pairs := step.Pos.Pairs
		if step.Apply != nil {
			pairs = replaced(pairs, "apply", nodeOf(*step.Apply))
		} else if step.Chaos != nil {
			pairs = replaced(pairs, "chaos", nodeOf(step.Chaos.Objects))
		} else if step.Assert != nil && step.Assert.Resource != nil {
			pairs = replaced(pairs, "assert", mapping(replaced(step.Assert.Pos.Pairs, "resource", nodeOf(*step.Assert.Resource))))
		}
		d.Steps = append(d.Steps, renderBare(mapping(pairs)))
	}
	for _, invariant := range s.Sample.Invariants {
		d.invariants += item(renderBare(mapping(invariant.Pos.Pairs)))
	}
	return d
}

// Text is the draft as it reads in a file at the given path.
func (d Draft) Text(file string) []byte {
	config, err := filepath.Rel(filepath.Dir(file), d.source.config.file)
	if err != nil || strings.Count(config, "../") > 4 {
		config = d.source.config.file
	}
	var text strings.Builder
	for _, line := range d.Comment {
		text.WriteString("# " + strings.Join(strings.Fields(line), " ") + "\n")
	}
	text.WriteString("apiVersion: " + scenario.APIVersion + "\nkind: Scenario\nname: " + Quote(d.Name) + "\n")
	if d.Description != "" {
		text.WriteString("description: " + Quote(d.Description) + "\n")
	}
	text.WriteString("config: " + Quote(config) + " # without this line, the nearest unsettle.yaml\n" + d.settings + "steps:\n")
	for _, step := range d.Steps {
		text.WriteString(item(step))
	}
	if d.invariants != "" {
		text.WriteString("invariants:\n" + d.invariants)
	}
	return []byte(text.String())
}

// Load reads the draft as if from the given file, which need not exist.
func (d Draft) Load(file string, timing Timing) (*Source, error) {
	documents, mistake := parse(file, d.Text(file))
	if mistake != nil {
		return nil, mistake
	}
	from := d.source
	source := &Source{Sample: from.Sample, files: from.files, doc: documents[0], config: from.config, used: from.used, installUses: from.installUses, timing: timing}
	sample, err := source.Bind(sampleRunVars)
	source.Sample = sample
	return source, err
}

// Uses reports whether the draft, once saved, would accept --set for a variable. It
// may have lost the steps, or the file names, in which its source used one.
func (d Draft) Uses(name string) bool {
	from := d.source
	documents, mistake := parse(from.File(), d.Text(from.File()))
	if mistake != nil {
		return from.Uses(name)
	}
	decoder := from.files.decoder(sampleRunVars)
	decoder.scenario(&Source{files: from.files, doc: documents[0], config: from.config})
	_, used := decoder.used[name]
	return used
}

func nodeOf(o scenario.Objects) *yaml.Node {
	if len(o) == 1 {
		return mapping(o[0].Pos.Pairs)
	}
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, object := range o {
		list.Content = append(list.Content, mapping(object.Pos.Pairs))
	}
	return list
}

func replaced(pairs []pair, key string, value *yaml.Node) []pair {
	pairs = slices.Clone(pairs)
	pairs[slices.IndexFunc(pairs, func(p pair) bool { return p.Key.Value == key })].Value = value
	return pairs
}

func item(text string) string {
	return "  - " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n    ") + "\n"
}

// bare copies a tree without its comments, anchors and merge keys.
func bare(n *yaml.Node) *yaml.Node {
	c := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: toLetters.Replace(n.Value)}
	if c.Style&yaml.FoldedStyle != 0 {
		c.Style = yaml.LiteralStyle // the library does not always fold back to the same text
	}
	if isNull(n) && n.Value == "" {
		c.Value = "null"
	}
	children := n.Content
	if n.Kind == yaml.MappingNode {
		children = mapping(pairsOf(n)).Content
	}
	for i, child := range children {
		if n.Kind == yaml.MappingNode && i%2 == 0 && isNull(child) {
			child = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: child.Value} // keys are read as text
		}
		c.Content = append(c.Content, bare(child))
	}
	return c
}

func renderBare(n *yaml.Node) string { return render(bare(n)) }
