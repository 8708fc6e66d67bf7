package load

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var scenarioHeader = regexp.MustCompile(`kind"?:\s*["']?Scenario\b`)

// ScenarioFiles lists the files at or under a path that have one of our scenarios. It passes over
// hidden folders, other people's code, and the output of earlier commands.
func ScenarioFiles(root string) (files []string) {
	_ = filepath.WalkDir(root+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			path = root // it may be a file
		} else if name := entry.Name(); entry.IsDir() {
			_, noReport := os.Stat(filepath.Join(path, "report.json"))
			if path != root+"/" && (strings.HasPrefix(name, ".") || name == "vendor" || name == "node_modules" || noReport == nil) {
				return filepath.SkipDir
			}
			return nil
		} else if !isYAML(name) {
			return nil
		}
		if text, _ := readFile(path); scenarioHeader.Match(text) && strings.Contains(string(text), "unsettle.dev") { // loading reports what cannot be read
			files = append(files, path)
		}
		return nil
	})
	return files
}
