package recipe

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
)

// An Install is a file, a folder, a kustomization or a chart that a recipe puts in a cluster.
type Install struct {
	Path string
	// Helm has a chart's values and its namespace, as flags.
	Helm []string
}

// Installs lists those among some commands. It goes by their verbs, as a Makefile may keep its tools under any name.
func Installs(files fs.FS, commands []Command) (installs []Install) {
	for _, c := range commands {
		for i := 1; i < len(c.Words); i++ {
			name, found := c.locate(files, c.Words[i])
			if before := c.Words[:i]; !found || strings.Contains(c.Words[i], "://") {
				continue
			} else if exists(files, path.Join(name, "Chart.yaml")) && hasAny(before, "install", "upgrade", "template") {
				installs = append(installs, Install{name, c.helmFlags(files)})
			} else if IsKustomization(files, name) && hasAny(before, "build", "kustomize", "-k") || hasAny(before, "apply", "create") && before[i-1] == "-f" {
				installs = append(installs, Install{Path: name})
			}
		}
	}
	return installs
}

func hasAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// IsKustomization reports whether a folder is one.
func IsKustomization(files fs.FS, dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(files, path.Join(dir, name)) })
}

// helmFlags keeps those that shape the objects, as far as their values are known.
func (c Command) helmFlags(files fs.FS) (flags []string) {
	for i, word := range c.Words {
		flag, value, hasValue := strings.Cut(word, "=")
		if !hasValue && i+1 < len(c.Words) {
			value = c.Words[i+1]
		}
		switch flag {
		case "-f", "--values":
			if name, found := c.locate(files, value); found {
				flags = append(flags, "--values="+name)
			}
		case "-n", "--namespace", "--set", "--set-string":
			if value != "" && !strings.Contains(value, unknown) && !strings.HasSuffix(value, "=") && !strings.HasPrefix(value, "-") {
				flags = append(flags, strings.Replace(flag+"=", "-n=", "--namespace=", 1)+value)
			}
		}
	}
	return flags
}
