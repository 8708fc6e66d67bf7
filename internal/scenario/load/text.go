package load

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

var errTooLarge = fmt.Errorf("larger than %d MiB", maxFileBytes>>20)

// Any pipe but the shell's, as in <(helm template .), may have no writer, and opening it would hang.
var shellPipe = regexp.MustCompile(`^/(dev|proc/self)/(fd/\d+|stdin)$`)

// readFile returns a file's text, in UTF-8 if it has a byte order mark.
func readFile(path string) ([]byte, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return nil, cause(err)
	case info.IsDir():
		return nil, errors.New("is a folder")
	case !info.Mode().IsRegular() && !shellPipe.MatchString(path):
		return nil, errors.New("not a regular file")
	case info.Size() > maxFileBytes:
		return nil, errTooLarge
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, cause(err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, cause(err)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text, err
}

// cause drops the operation and the absolute path from a file error.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// asYAML removes what editors and JSON allow but the YAML library does not. Lines keep their numbers.
func asYAML(file string, text []byte) ([]byte, *scenario.Mistake) {
	if len(text) > maxFileBytes {
		return nil, mistakeAt(position{File: file}, errTooLarge.Error())
	}
	// Joining files leaves their marks in the middle.
	text = bytes.ReplaceAll(text, []byte("\n\uFEFF"), []byte("\n"))
	at := position{File: file}
	for line := range bytes.Lines(text) {
		if at.Line++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, mistakeAt(at, "this is not text in UTF-8, or in UTF-16 with a byte order mark; save the file as UTF-8")
		}
	}
	if converted, ok := fromJSON(text); ok {
		return converted, nil
	}
	return text, nil
}

var jsonEscape = regexp.MustCompile(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.|[\x7F-\x{9F}\x{2028}\x{2029}]`)

// fromJSON converts one JSON object, or several in a row as jq prints them.
func fromJSON(text []byte) (converted []byte, ok bool) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, false
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		start := decoder.InputOffset()
		var value json.RawMessage
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, false
		}
		breaks := bytes.Count(text[start:int(decoder.InputOffset())-len(value)], []byte("\n"))
		if start > 0 {
			breaks = max(breaks, 1)
		}
		converted = append(converted, slices.Concat(bytes.Repeat([]byte("\n"), breaks), []byte("--- "), value)...)
	}
	// YAML has no surrogate pairs, the library lacks \/, and some characters that JSON takes as they are end a line.
	return jsonEscape.ReplaceAllFunc(converted, func(escape []byte) []byte {
		var meant string
		if json.Unmarshal([]byte(`"`+string(escape)+`"`), &meant) != nil {
			return escape
		}
		quoted := strconv.QuoteToASCII(meant)
		return []byte(quoted[1 : len(quoted)-1])
	}), true
}
