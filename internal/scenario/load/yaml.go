package load

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A document is one YAML document, and the file that it came from.
type document struct {
	file string
	root *yaml.Node
}

func (d document) pos() position { return position{File: d.file, Line: d.root.Line} }

// get returns the value of a top-level key, or nil.
func (d document) get(key string) *yaml.Node { return valueOf(d.root, key) }

// text returns the value of a top-level key as it is written.
func (d document) text(key string) string {
	if value := d.get(key); value != nil {
		return value.Value
	}
	return ""
}

// items returns the items of a `kind: List`, or nil for any other document.
func (d document) items() *yaml.Node {
	if !strings.HasSuffix(strings.ToLower(d.text("kind")), "list") || valueOf(d.get("metadata"), "name") != nil {
		return nil
	}
	return d.get("items")
}

// parse splits text into its documents, leaving out empty ones.
func parse(file string, text []byte) ([]document, *scenario.Mistake) {
	text, mistake := asYAML(file, text)
	if mistake != nil {
		return nil, mistake
	}
	var documents []document
	text = markVars(text)
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	aliases := inliner{file: file}
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, syntaxMistake(file, text, err)
		}
		if mistake := aliases.inline(&node, nil, 0); mistake != nil {
			return nil, mistake
		}
		if doc := (document{file, node.Content[0]}); !isNull(doc.root) {
			documents = append(documents, doc.unlisted()...)
		}
	}
}

// unlisted takes a List apart if it holds scenarios or the like.
func (d document) unlisted() (documents []document) {
	if items := d.items(); items != nil && items.Kind == yaml.SequenceNode {
		for _, item := range items.Content {
			documents = append(documents, document{d.file, item})
		}
	}
	if slices.ContainsFunc(documents, document.isOurs) {
		return documents
	}
	return []document{d}
}

// An inliner points each alias of a file at its anchor, so that no later code meets one.
type inliner struct {
	file string
	// values and bytes are what aliases have added so far.
	values, bytes int
}

// inline refuses a tree that is too large or too deep, as a cycle is. alias is the one that n lies within, if any.
func (in *inliner) inline(n, alias *yaml.Node, depth int) *scenario.Mistake {
	at := position{File: in.file, Line: n.Line}
	if alias != nil {
		at.Line = alias.Line
		in.values++
		in.bytes += len(n.Value)
	}
	switch {
	case depth > maxDepth:
		return mistakeAt(at, fmt.Sprintf("this is nested over %d levels deep", maxDepth))
	case in.values > maxAliasValues || in.bytes > maxAddedBytes:
		return mistakeAt(at, fmt.Sprintf("aliases add over %d values or %d MiB to the file", maxAliasValues, maxAddedBytes>>20))
	case n.Style == 0 && strings.HasPrefix(n.Value, noBreakSpace):
		return mistakeAt(at, noBreakMessage)
	}
	for i, child := range n.Content {
		within := alias
		if child.Kind == yaml.AliasNode {
			n.Content[i], within = child.Alias, cmp.Or(alias, child)
		}
		if mistake := in.inline(n.Content[i], within, depth+1); mistake != nil {
			return mistake
		}
	}
	return nil
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isEmpty(n *yaml.Node) bool { return isNull(n) || n.Kind == yaml.ScalarNode && n.Value == "" }

// pairsOf lists a mapping's entries, with those that `<<` merges in.
func pairsOf(n *yaml.Node) (pairs []pair) {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	var merged []pair
	for entry := range slices.Chunk(n.Content, 2) {
		switch key, value := entry[0], entry[1]; {
		case key.Tag != "!!merge":
			pairs = append(pairs, pair{Key: key, Value: value})
		case value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, pairsOf(item)...)
			}
		default:
			merged = append(merged, pairsOf(value)...)
		}
	}
	if len(merged) == 0 {
		return pairs
	}
	taken := map[string]bool{}
	for _, p := range pairs {
		taken[p.Key.Value] = true
	}
	for _, p := range merged {
		if !taken[p.Key.Value] {
			pairs, taken[p.Key.Value] = append(pairs, p), true
		}
	}
	return pairs
}

// oldBooleans are YAML 1.1's, which kubectl still reads.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	return position{Pairs: pairsOf(mapping)}.Value(key)
}
