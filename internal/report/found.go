package report

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// The folders in an Output for the scenarios that a search writes.
const (
	foundDir = "found"
	notesDir = "notes"
)

// FoundFile is the path of a finding's scenario, or of a note's. It passes over files that someone has edited.
func (o *Output) FoundFile(source *load.Source, name string, note bool) string {
	folder := foundDir
	if note {
		folder = notesDir
	}
	stem := filepath.Join(o.dir, folder, fileName(filepath.Base(filepath.Dir(source.File()))+"-"+name, 120))
	return freePath(stem, ".yaml", func(path string) bool { return unedited(path) && unedited(issueFile(path)) })
}

// SaveFinding writes a finding's scenario, and its issue beside that.
func (o *Output) SaveFinding(f Finding, text, issue string) error {
	return errors.Join(writeSealed(f.File, text), writeSealed(issueFile(f.File), issue))
}

// seal is the last line of a found file. Its checksum shows whether the text above it is still the harness's own.
func seal(path, text string) string {
	line := fmt.Sprintf("Once this file is edited, unsettle does not replace it. Checksum %08x", crc32.ChecksumIEEE([]byte(text)))
	if filepath.Ext(path) == ".md" {
		return "<!-- " + line + " -->\n"
	}
	return "# " + line + "\n"
}

// unedited reports whether there is no file, or one that is as writeSealed left it.
func unedited(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return true // if that is not for lack of the file, writing reports it
	}
	if !info.Mode().IsRegular() {
		return false
	}
	content, err := os.ReadFile(path)
	text := string(content[:max(0, len(content)-len(seal(path, "")))])
	return err == nil && string(content) == text+seal(path, text)
}

func writeSealed(path, text string) error {
	if !unedited(path) {
		return fmt.Errorf("%s has been edited, and is left as it is", scenario.Display(path))
	}
	text = strings.TrimSuffix(text, "\n") + "\n"
	return replaceFile(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text+seal(path, text))
		return err
	})
}
