package corpus

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// FormatVersion is that of a corpus's files.
const FormatVersion = 1

// Folder is where a corpus is within --out. Each shard writes a file there, and reads them all.
const Folder = "corpus"

// Open reads the corpus under a folder, for a build, unless the hunt is to start afresh. What it cannot read it sets aside, with a remark.
func Open(out string, shard coverage.Shard, build string, afresh bool) (c *Corpus, remarks []string) {
	name := "all"
	if shard.Count > 1 {
		name = fmt.Sprintf("shard-%d-of-%d", shard.Index, shard.Count)
	}
	c = &Corpus{Earlier: newContents(build), now: newContents(build), path: filepath.Join(out, Folder, name+".json")}
	if afresh {
		return c, nil
	}
	for _, path := range files(out) {
		contents, err := read(path)
		if err == nil {
			c.Earlier.absorb(contents)
			c.now.absorb(contents)
			continue
		}
		aside := path + ".unread"
		if os.Rename(path, aside) != nil {
			aside = path
		}
		remarks = append(remarks, fmt.Sprintf("started afresh, without the corpus %s: %v", scenario.Display(aside), err))
	}
	return c, remarks
}

func files(out string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(out, Folder)) // then there is none, and saving tells why
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".json") {
			paths = append(paths, filepath.Join(out, Folder, entry.Name()))
		}
	}
	return paths
}

func read(path string) (contents Contents, err error) {
	text, err := os.ReadFile(path)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return contents, unread.Err
	}
	err = json.Unmarshal(text, &contents)
	switch {
	case contents.FormatVersion > FormatVersion:
		return contents, fmt.Errorf("it has formatVersion %d, of a newer unsettle", contents.FormatVersion)
	case err != nil:
		return contents, fmt.Errorf("it is damaged (%w)", err)
	case contents.FormatVersion < 1 || contents.Entries == nil:
		return contents, errors.New("it is damaged, or no corpus")
	}
	return contents, nil
}

// Save replaces the shard's file in one step, so that a kill leaves the old one or the new.
func (c *Corpus) Save() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.path == "" {
		return nil
	}
	text, err := json.Marshal(c.now)
	if err != nil {
		return err
	}
	return replace(c.path, text)
}

func replace(path string, text []byte) error {
	partial := path + ".partial"
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(partial, text, 0o644); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

// Gather copies the corpora under some folders to another, where a hunt takes them as one.
func Gather(out string, from []string) error {
	for i, dir := range from {
		for _, path := range files(dir) {
			// Each shard may have begun with a copy of the others' files, so none may replace another.
			name := filepath.Base(path)
			if strings.HasPrefix(name, gathered) {
				continue // the shard's own has all of it
			}
			text, err := os.ReadFile(path)
			if err == nil {
				err = replace(filepath.Join(out, Folder, fmt.Sprint(gathered, i+1, "-", name)), text)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

const gathered = "gathered-"
