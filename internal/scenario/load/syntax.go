package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Text that is copied from a web page may have these.
const (
	noBreakSpace   = "\u00A0"
	noBreakMessage = "not valid YAML: the line has no-break spaces; use plain ones"
)

// maxSearchedBytes is the most text that is parsed again and again to find a line.
const maxSearchedBytes = 256 << 10

var (
	yamlLine  = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	tabIndent = regexp.MustCompile(`^[ -]*\t`)
	jsonStart = regexp.MustCompile(`^\s*\{\s*"`)
)

// syntaxMistake adds what the YAML library's error leaves out: the right line, and causes that cannot be seen.
func syntaxMistake(file string, text []byte, err error) *scenario.Mistake {
	if jsonStart.Match(text) {
		if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
			return mistakeAt(position{File: file, Line: 1 + bytes.Count(text[:bad.Offset-1], []byte("\n"))}, "not valid JSON: "+bad.Error())
		}
	}
	at, message := position{File: file}, err.Error()
	if m := yamlLine.FindStringSubmatch(message); m != nil {
		at.Line, _ = strconv.Atoi(m[1])
		message = strings.TrimPrefix(message, m[0])
	}
	if strings.HasPrefix(message, "unknown anchor") {
		message += "; put quotes around text that starts with *"
	}
	if len(text) > maxSearchedBytes {
		return mistakeAt(at, "not valid YAML: "+message)
	}

	// The library names no line, or the start of the enclosing block. The mistake is in the first line that brings the error about.
	lines := slices.Collect(bytes.Lines(text))
	i := sort.Search(len(lines)-1, func(i int) bool { return firstError(bytes.Join(lines[:i+1], nil)) == err.Error() })
	switch at.Line = i + 1; {
	case tabIndent.Match(lines[i]):
		message = "the line is indented with a tab; use spaces"
	case bytes.HasPrefix(lines[i], []byte("```")):
		message = "remove the ``` lines"
	case bytes.Contains(lines[i], []byte(noBreakSpace)):
		return mistakeAt(at, noBreakMessage)
	case i > 0 && bytes.Contains(lines[i-1], []byte(":"+noBreakSpace)):
		return mistakeAt(position{File: file, Line: i}, noBreakMessage)
	}
	return mistakeAt(at, "not valid YAML: "+message)
}

func firstError(text []byte) string {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&yaml.Node{}); errors.Is(err, io.EOF) {
			return ""
		} else if err != nil {
			return err.Error()
		}
	}
}
