package scenario

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxFileBytes = 64 << 20
	// maxNodes bounds a document once its aliases are expanded.
	maxNodes = 5_000_000
	maxDepth = 200
)

// A document is one YAML document, and the file that it came from.
type document struct {
	file string
	root *yaml.Node
}

func (d document) pos() Position { return Position{File: d.file, Line: d.root.Line} }

// get returns the value of a top-level key, or nil.
func (d document) get(key string) *yaml.Node { return valueOf(d.root, key) }

// text returns the value of a top-level key as it is written.
func (d document) text(key string) string {
	if value := d.get(key); value != nil {
		return value.Value
	}
	return ""
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cause(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("larger than %d MiB", maxFileBytes>>20)
	}
	return text, cause(err)
}

// cause drops the operation and the absolute path from a file error.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

var yamlLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

// parse splits text into its documents, leaving out empty ones.
func parse(file string, text []byte) ([]document, *Mistake) {
	var documents []document
	decoder := yaml.NewDecoder(bytes.NewReader(markVars(text)))
	for {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			at, message := Position{File: file}, err.Error()
			if m := yamlLine.FindStringSubmatch(message); m != nil {
				at.Line, _ = strconv.Atoi(m[1])
				message = strings.TrimPrefix(message, m[0])
			}
			return nil, &Mistake{at, "not valid YAML: " + message}
		}
		doc := document{file, node.Content[0]}
		if budget := maxNodes; !inlineAliases(doc.root, &budget, maxDepth) {
			return nil, &Mistake{doc.pos(), fmt.Sprintf("with its aliases expanded, the document has over %d values or %d levels", maxNodes, maxDepth)}
		}
		if !isNull(doc.root) {
			documents = append(documents, doc)
		}
	}
}

// inlineAliases points each alias at its anchor, so that no later code meets one.
// It reports false if the tree is too large or too deep, as a cycle is.
func inlineAliases(n *yaml.Node, budget *int, depth int) bool {
	if *budget--; *budget < 0 || depth < 0 {
		return false
	}
	for i, child := range n.Content {
		if child.Kind == yaml.AliasNode {
			n.Content[i] = child.Alias
		}
		if !inlineAliases(n.Content[i], budget, depth-1) {
			return false
		}
	}
	return true
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func isEmpty(n *yaml.Node) bool { return isNull(n) || n.Kind == yaml.ScalarNode && n.Value == "" }

// pairsOf lists a mapping's entries, with those that `<<` merges in.
func pairsOf(n *yaml.Node) (pairs []pair) {
	if n.Kind != yaml.MappingNode {
		return nil
	}
	var merged []pair
	for entry := range slices.Chunk(n.Content, 2) {
		switch key, value := entry[0], entry[1]; {
		case key.Tag != "!!merge":
			pairs = append(pairs, pair{key, value})
		case value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, pairsOf(item)...)
			}
		default:
			merged = append(merged, pairsOf(value)...)
		}
	}
	for _, m := range merged {
		if !slices.ContainsFunc(pairs, func(p pair) bool { return p.key.Value == m.key.Value }) {
			pairs = append(pairs, m)
		}
	}
	return pairs
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	for _, p := range pairsOf(mapping) {
		if p.key.Value == key {
			return p.value
		}
	}
	return nil
}
