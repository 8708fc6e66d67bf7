package report

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A machine tells the paths of the user's computer from those in a container, which a scenario needs as they are.
type machine struct {
	root string
	// own are folders known to be the user's, the longest first.
	own []string
	// paths has a group for each path in a text, and one for its line.
	paths *regexp.Regexp
}

var (
	// everywhere fits the folders that any container has too.
	everywhere = regexp.MustCompile(`^/(bin|dev|etc|lib|lib64|proc|run|sbin|sys|usr|var)/`)
	// leadingUp fits the start of a relative path that may go on as an absolute one.
	leadingUp = regexp.MustCompile(`^(\.\./)*\.\.`)
)

// thisMachine takes the project's folder, and any others that are the user's.
func thisMachine(root string, more ...string) machine {
	home, _ := os.UserHomeDir() // what cannot be had is in no path
	wd, _ := os.Getwd()
	// A folder such as /root or /workspace names nobody, and containers have them too.
	own := slices.DeleteFunc(append(more, root, home, wd, os.TempDir()), func(dir string) bool { return strings.Count(filepath.Clean(dir), "/") < 2 })
	slices.SortFunc(own, func(a, b string) int { return len(b) - len(a) })
	const element = "/[^\\s/\"'`:,;=()<>[\\]{}\\\\|]+"
	var starts []string
	for i, dir := range own {
		own[i] = filepath.Clean(dir)
		starts = append(starts, regexp.QuoteMeta(own[i])) // it may have a space
	}
	starts = append(starts, element)
	return machine{root, own, regexp.MustCompile(`(?:^|file://|\\[nt]|[^\pL\pN_./~}-])((?:(?:\.\./)*\.\.)?(?:` + strings.Join(starts, "|") + `)(?:` + element + `)*)(:\d+)?`)}
}

// hide makes the project's paths relative, and leaves only the last name of the machine's others.
func (m machine) hide(text string) string {
	var out strings.Builder
	done := 0
	for _, match := range m.paths.FindAllStringSubmatchIndex(text, -1) {
		path, hasLine := leadingUp.ReplaceAllString(text[match[2]:match[3]], ""), match[4] >= 0
		if m.has(path) || hasLine && filepath.Ext(path) != "" { // a stack trace says where the program was built
			out.WriteString(text[done:match[2]] + m.shorten(path))
			done = match[3]
		}
	}
	text = out.String() + text[done:]
	for _, dir := range m.own { // in the middle of a word
		text = strings.ReplaceAll(text, dir+"/", "/.../")
	}
	return text
}

func (m machine) has(path string) bool {
	if slices.ContainsFunc(m.own, func(dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }) ||
		strings.HasPrefix(path, filepath.Join(os.TempDir(), "unsettle-")) {
		return true
	}
	elements := strings.SplitN(path, "/", 4)
	if len(elements) < 3 || everywhere.MatchString(path) {
		return false
	}
	_, err := os.Lstat(strings.Join(elements[:3], "/"))
	return err == nil
}

func (m machine) shorten(path string) string {
	if relative, err := filepath.Rel(m.root, path); err == nil && filepath.IsLocal(relative) && m.root != "/" {
		return relative
	}
	if slices.Contains(m.own, path) || strings.Count(path, "/") == 2 { // its last name may be the user's
		return "/..."
	}
	return "/.../" + filepath.Base(path)
}
