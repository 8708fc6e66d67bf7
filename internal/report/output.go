package report

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// The files in an Output.
const (
	jsonFile      = "report.json"
	junitFile     = "junit.xml"
	markdownFile  = "summary.md"
	sarifFile     = "report.sarif"
	pageFile      = "report.html"
	historyFile   = "history.json"
	referenceFile = "reference.json"
)

const markdownHeader = "<!-- Written by unsettle -->"

// signatures fit the start of the reports and runs that the harness writes, by their extensions. It replaces no others.
var signatures = map[string]*regexp.Regexp{
	".json":  regexp.MustCompile(`^\{\s*"formatVersion": ?\d+,\s*"(seconds|namespace|code)"`),
	".out":   regexp.MustCompile(`^mode: set\n`),
	".xml":   regexp.MustCompile(`<testsuites name="unsettle"`),
	".md":    regexp.MustCompile(`^` + markdownHeader),
	".sarif": regexp.MustCompile(`"commandLine": "unsettle"`),
	".html":  regexp.MustCompile(`<meta name="generator" content="unsettle">`),
	".log":   regexp.MustCompile(`^` + logHeader),
}

// An Output is the folder that --out names. It replaces only its own files, each in one step, and removes none.
type Output struct {
	dir string
	// lock is held from Claim until Release.
	lock *os.File
	// kept has the folders of the runs that an earlier report, which is kept, refers to.
	kept map[string]bool
}

// NewOutput creates the folder. It fails if someone else's file stands where a report would go.
func NewOutput(dir string) (*Output, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	for _, name := range []string{jsonFile, junitFile, markdownFile, sarifFile, pageFile} {
		if err == nil {
			err = checkOurs(filepath.Join(dir, name))
		}
	}
	return &Output{dir: dir}, err
}

// Page is the path of report.html.
func (o *Output) Page() string { return filepath.Join(o.dir, pageFile) }

// RunDir is the folder for the nth run of an invocation.
func (o *Output) RunDir(n int, source *load.Source) string {
	return freePath(filepath.Join(o.dir, "runs", fmt.Sprintf("%03d-%s", n, fileName(source.ID(), 60))), "", func(dir string) bool {
		entries, err := os.ReadDir(dir)
		if _, absent := os.Lstat(dir); absent != nil {
			return true
		}
		return err == nil && !o.kept[dir] && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool {
			name := e.Name()
			return (name == historyFile || name == referenceFile || strings.HasSuffix(name, ".log")) && checkOurs(filepath.Join(dir, name)) != nil
		})
	})
}

// freePath adds a number to a name until it is usable.
func freePath(stem, extension string, usable func(string) bool) string {
	const most = 1000 // past it, writing reports what is wrong
	path := stem + extension
	for n := 2; n < most && !usable(path); n++ {
		path = fmt.Sprintf("%s-%d%s", stem, n, extension)
	}
	return path
}

var unsafeInPath = regexp.MustCompile(`[^\pL\pN_-]+`)

// fileName has at most limit bytes.
func fileName(text string, limit int) string {
	name := unsafeInPath.ReplaceAllString(text, "-")
	return strings.ToValidUTF8(name[:min(len(name), limit)], "")
}

// SaveReport writes report.json and all that Render does: as many of them as it can.
func (o *Output) SaveReport(r Report) error { return errors.Join(o.SaveJSON(r), o.Render(r)) }

// Render writes junit.xml, summary.md, report.sarif and report.html. It reads the saved runs, one at a time.
func (o *Output) Render(r Report) error {
	return errors.Join(
		o.saveProfile(r.Hunt),
		writeFile(filepath.Join(o.dir, junitFile), r.writeJUnit),
		writeText(filepath.Join(o.dir, markdownFile), r.Markdown()),
		writeFile(filepath.Join(o.dir, sarifFile), r.writeSARIF),
		writeFile(o.Page(), r.writePage),
	)
}

// SaveJSON writes only report.json, which is cheap, and enough to render the rest from.
func (o *Output) SaveJSON(r Report) error {
	r = r.withPaths(func(path string) string {
		relative, _ := filepath.Rel(o.dir, path) // both are absolute
		return filepath.ToSlash(relative)
	})
	r.FormatVersion = FormatVersion
	return writeJSON(filepath.Join(o.dir, jsonFile), r, "  ")
}

func checkOurs(path string) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil // if that is not for lack of the file, writing reports it
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		var start bytes.Buffer
		if _, err := start.ReadFrom(io.LimitReader(file, 512)); err == nil && signatures[filepath.Ext(path)].Match(start.Bytes()) {
			return nil
		}
	}
	return fmt.Errorf("%s was not written by unsettle; move it, or choose another folder", scenario.Display(path))
}

// writeFile replaces no file but the harness's own.
func writeFile(path string, write func(io.Writer) error) error {
	if err := checkOurs(path); err != nil {
		return err
	}
	return replaceFile(path, write)
}

// replaceFile leaves the old file as it is unless the whole of the new one could be written.
func replaceFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	if err = write(buffered); err == nil {
		err = errors.Join(buffered.Flush(), file.Chmod(0o644))
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // the first error is the one to report
		return fmt.Errorf("%s: %w", scenario.Display(path), err)
	}
	return nil
}

func writeText(path, text string) error {
	return writeFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func writeJSON(path string, value any, indent string) error {
	return writeFile(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", indent)
		return encoder.Encode(value)
	})
}
