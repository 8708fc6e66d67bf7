package page

import (
	"fmt"
	"path"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/cover"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// Code is what a hunt reached of the controller's source.
type Code struct {
	cover.Summary
	// Files is empty if the profile was lost.
	Files []cover.File
}

// Main is the share that says most.
func (c Code) Main() cover.Share {
	if c.Reconciler.Statements > 0 {
		return c.Reconciler
	}
	return c.All
}

type fileGroup struct {
	Title string
	Files []cover.File
}

// Groups sets the reconciler's files apart from the others.
func (c Code) Groups() []fileGroup {
	inReconciler := func(f cover.File) bool { return f.InReconciler }
	groups := []fileGroup{{"The reconciler's files", lists.Keep(c.Files, inReconciler)}, {"Other files", lists.Drop(c.Files, inReconciler)}}
	if len(groups[0].Files) == 0 {
		groups[1].Title = "Files"
	}
	return lists.Drop(groups, func(g fileGroup) bool { return len(g.Files) == 0 })
}

// Folder is the import path that all files begin with. It ends in a slash, or is empty.
func (c Code) Folder() string {
	if len(c.Files) == 0 {
		return ""
	}
	folder, _ := path.Split(c.Files[0].Name)
	for _, f := range c.Files {
		for !strings.HasPrefix(f.Name, folder) {
			folder, _ = path.Split(strings.TrimSuffix(folder, "/"))
		}
	}
	return folder
}

// A changedFile counts its changed lines as a Share does statements.
type changedFile struct {
	Name string
	cover.Share
	Unreached [][2]int
}

// ChangedFiles groups the changed lines, which come file by file.
func (c Comparison) ChangedFiles() (files []*changedFile) {
	var previous coverage.Line
	for _, line := range c.Lines {
		if line.File != previous.File {
			files = append(files, &changedFile{Name: line.File})
		}
		f := files[len(files)-1]
		f.Statements++
		switch {
		case line.Reached:
			f.Reached++
		case line.File == previous.File && !previous.Reached && line.Number <= previous.Number+2: // a brace may lie between
			f.Unreached[len(f.Unreached)-1][1] = line.Number
		default:
			f.Unreached = append(f.Unreached, [2]int{line.Number, line.Number})
		}
		previous = line
	}
	return files
}

func percent(s cover.Share) string { return fmt.Sprint(100*s.Reached/max(1, s.Statements), "%") }

// stretches reads as in "lines 10–12, 40".
func stretches(lines [][2]int) string {
	if len(lines) == 1 && lines[0][0] == lines[0][1] {
		return fmt.Sprint("line ", lines[0][0])
	}
	return "lines " + strings.Join(lists.Map(lines, stretch), ", ")
}

func stretch(ends [2]int) string {
	if ends[0] == ends[1] {
		return fmt.Sprint(ends[0])
	}
	return fmt.Sprint(ends[0], "–", ends[1])
}
