package recipe

import (
	"cmp"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// A Build is one of a Go program.
type Build struct {
	// Package is the program's folder, and Output the name that it is built under.
	Package, Output string
	// Flags are those that change what it does: its tags, and the variables that the linker sets.
	Flags []string
}

// valueFlags are those of `go build` whose value may be the next word.
var valueFlags = []string{"o", "C", "p", "tags", "ldflags", "gcflags", "asmflags", "mod", "modfile", "installsuffix", "buildmode", "pkgdir", "coverpkg", "covermode"}

// Builds lists those among some commands.
func Builds(files fs.FS, commands []Command) (builds []Build) {
	for _, c := range commands {
		tool := path.Base(c.Words[0])
		if len(c.Words) < 2 || tool != "go" && tool != unknown || c.Words[1] != "build" && c.Words[1] != "install" {
			continue
		}
		flags, packages := splitFlags(c.Words[2:])
		c.Dir = path.Join(c.Dir, flags["C"])
		if len(packages) == 0 {
			packages = []string{"."}
		}
		for _, word := range packages {
			if build, found := c.build(files, word, flags["o"], flags["tags"], flags["ldflags"]); found {
				builds = append(builds, build)
			}
		}
	}
	return builds
}

func splitFlags(words []string) (flags map[string]string, rest []string) {
	flags = map[string]string{}
	for i := 0; i < len(words); i++ {
		name, value, hasValue := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		switch {
		case !strings.HasPrefix(words[i], "-"):
			rest = append(rest, words[i])
		case !hasValue && slices.Contains(valueFlags, name) && i+1 < len(words):
			i++
			flags[name] = words[i]
		default:
			flags[name] = value
		}
	}
	return flags, rest
}

// linkedVariable is a setting of -ldflags whose value is known. The rest of them would only strip the program.
var linkedVariable = regexp.MustCompile(`-X[ =]+['"]?([\w./-]+=[^\s'"{]+)['"]?(?:\s|$)`)

func (c Command) build(files fs.FS, word, output, tags, ldflags string) (build Build, found bool) {
	if path.Ext(word) == ".go" {
		word = path.Dir(word)
	}
	if build.Package, found = c.locate(files, word); !found {
		return build, false
	}
	if build.Output = path.Base(output); output == "" || strings.HasSuffix(output, "/") {
		build.Output = path.Base(build.Package)
	}
	if tags != "" && !strings.ContainsAny(tags, unknown+"{") {
		build.Flags = append(build.Flags, "-tags="+strings.Join(strings.Fields(tags), ","))
	}
	var settings []string
	for _, match := range linkedVariable.FindAllStringSubmatch(ldflags, -1) {
		if !strings.Contains(match[1], unknown) {
			settings = append(settings, "-X "+match[1])
		}
	}
	if len(settings) > 0 {
		build.Flags = append(build.Flags, "-ldflags="+strings.Join(settings, " "))
	}
	return build, true
}

// A wordList is a list of texts, or one.
type wordList []string

func (w *wordList) UnmarshalJSON(text []byte) error {
	if yaml.Unmarshal(text, (*[]string)(w)) == nil {
		return nil
	}
	*w = make([]string, 1)
	return yaml.Unmarshal(text, &(*w)[0])
}

// ReadBuilds lists those of a .ko.yaml or of a goreleaser file, which have the same keys. A file that cannot be read has none.
func ReadBuilds(files fs.FS, name string) (builds []Build) {
	var file struct {
		Builds []struct {
			ID, Dir, Main, Binary string
			Flags, Tags, Ldflags  wordList
		}
	}
	text, _ := fs.ReadFile(files, name)
	_ = yaml.Unmarshal(text, &file)
	for _, b := range file.Builds {
		flags, _ := splitFlags(b.Flags)
		in := Command{Dir: path.Join(path.Dir(name), b.Dir)}
		tags := cmp.Or(strings.Join(b.Tags, " "), flags["tags"])
		if build, found := in.build(files, cmp.Or(b.Main, "."), cmp.Or(b.Binary, b.ID), tags, strings.Join(b.Ldflags, " ")); found {
			builds = append(builds, build)
		}
	}
	return builds
}
