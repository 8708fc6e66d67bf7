package recipe

import (
	"io/fs"
	"maps"
	"path"
	"regexp"
	"strings"
)

// mostLookups ends the expansion of a line whose variables double one another.
const mostLookups = 10_000

// A Makefile is the variables and rules of one, and of those that it includes. Every branch of a conditional counts.
type Makefile struct {
	shell shell
	// given are the variables of the command line, which outrank vars.
	given, vars map[string]string
	rules       []*rule
	read        map[string]bool
	// expanding has the variables whose expansion is under way.
	expanding map[string]bool
	lookups   int
}

type rule struct {
	target        string
	prerequisites []string
	recipe        []string
}

// ReadMakefile reads the one in a folder. If there is none, it has no rules.
func ReadMakefile(files fs.FS, dir string) *Makefile {
	return readMakefile(shell{files: files, dir: dir}, nil)
}

func readMakefile(s shell, given map[string]string) *Makefile {
	m := &Makefile{shell: s, given: given, vars: map[string]string{"MAKE": "make", "CURDIR": ".", "PWD": "."}, read: map[string]bool{}, expanding: map[string]bool{}}
	maps.Copy(m.vars, s.vars)
	m.include(path.Join(s.dir, "Makefile"))
	return m
}

var (
	continuation = regexp.MustCompile(`\\\n[ \t]*`)
	definition   = regexp.MustCompile(`(?ms)^define .*?^endef`)
	assignment   = regexp.MustCompile(`^(?:export |override )?\s*([\w.-]+)\s*([:?+!]*)=\s*(.*)`)
	inclusion    = regexp.MustCompile(`^[-s]?include\s+(.*)`)
	ruleHead     = regexp.MustCompile(`^([^:=]+)::?([^=;]*)(;.*)?$`)
)

func (m *Makefile) include(name string) {
	file, err := fs.ReadFile(m.shell.files, name)
	if err != nil || m.read[name] {
		return
	}
	m.read[name] = true
	text := strings.ReplaceAll(string(file), "\r\n", "\n")
	text = definition.ReplaceAllString(continuation.ReplaceAllString(text, " "), "")
	var open []*rule
	for line := range strings.SplitSeq(text, "\n") {
		if command, inRecipe := strings.CutPrefix(line, "\t"); inRecipe && len(open) > 0 {
			for _, r := range open {
				r.recipe = append(r.recipe, command)
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)
		if parts := assignment.FindStringSubmatch(line); parts != nil {
			m.assign(parts[1], parts[2], parts[3])
			open = nil
		} else if parts := inclusion.FindStringSubmatch(line); parts != nil {
			m.includeAll(m.expand(parts[1]))
		} else if parts := ruleHead.FindStringSubmatch(line); parts != nil {
			open = m.addRules(parts[1], parts[2], strings.TrimPrefix(parts[3], ";"))
		}
	}
}

func (m *Makefile) includeAll(patterns string) {
	for pattern := range strings.FieldsSeq(patterns) {
		names, _ := fs.Glob(m.shell.files, path.Join(m.shell.dir, pattern)) // a bad pattern fits nothing
		for _, name := range names {
			m.include(name)
		}
	}
}

func (m *Makefile) assign(name, operator, value string) {
	old, isSet := m.vars[name]
	switch {
	case operator == "?" && isSet:
	case operator == "+":
		m.vars[name] = strings.TrimSpace(old + " " + value)
	case operator == "!":
		m.vars[name] = unknown
	case strings.HasPrefix(operator, ":"):
		m.vars[name] = strings.ReplaceAll(m.expand(value), "$", "$$")
	default:
		m.vars[name] = value
	}
}

func (m *Makefile) addRules(targets, prerequisites, command string) (added []*rule) {
	for target := range strings.FieldsSeq(m.expand(targets)) {
		if !strings.HasPrefix(target, ".") || strings.Contains(target, "/") {
			added = append(added, &rule{target, strings.Fields(m.expand(prerequisites)), []string{command}})
		}
	}
	m.rules = append(m.rules, added...)
	return added
}

func (m *Makefile) expand(text string) string {
	if len(m.expanding) == 0 {
		m.lookups = 0
	}
	var out strings.Builder
	for ; m.lookups < mostLookups; m.lookups++ {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found || after == "" {
			return out.String()
		}
		var reference string
		reference, text = cutReference(after)
		out.WriteString(m.valueOf(reference))
	}
	return unknown
}

// cutReference parts what a $ refers to from the rest of the text after it.
func cutReference(text string) (reference, rest string) {
	closing, isOpen := map[byte]byte{'(': ')', '{': '}'}[text[0]]
	if !isOpen {
		return text[:1], text[1:]
	}
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case text[0]:
			depth++
		case closing:
			depth--
		}
		if depth == 0 {
			return text[1:i], text[i+1:]
		}
	}
	return text[1:], ""
}

func (m *Makefile) valueOf(reference string) string {
	function, argument, isCall := strings.Cut(reference, " ")
	switch {
	case reference == "$":
		return "$"
	case isCall && (function == "wildcard" || function == "abspath" || function == "realpath" || function == "strip"):
		return m.expand(argument)
	case isCall || m.expanding[reference]:
		return unknown
	}
	m.expanding[reference] = true
	defer delete(m.expanding, reference)
	name := m.expand(reference)
	if value, isGiven := m.given[name]; isGiven {
		return m.expand(value)
	}
	return m.expand(m.vars[name])
}

// Commands lists those that making a target would run, its prerequisites' first.
func (m *Makefile) Commands(target string) []Command { return m.making(target, map[string]bool{}) }

func (m *Makefile) making(target string, made map[string]bool) (commands []Command) {
	if made[target] {
		return nil
	}
	made[target] = true
	for _, r := range m.rules {
		prefix, suffix, isPattern := strings.Cut(r.target, "%")
		if r.target != target && (!isPattern || prefix+suffix == "" || !strings.HasPrefix(target, prefix) || !strings.HasSuffix(target, suffix)) {
			continue
		}
		for _, prerequisite := range r.prerequisites {
			commands = append(commands, m.making(prerequisite, made)...)
		}
		commands = append(commands, m.recipeOf(r, target)...)
	}
	return commands
}

// All lists the commands of every rule. It does not follow them into scripts or other calls of make.
func (m *Makefile) All() (commands []Command) {
	shallow := *m
	shallow.shell.depth = deepest
	for _, r := range m.rules {
		commands = append(commands, shallow.recipeOf(r, r.target)...)
	}
	return commands
}

func (m *Makefile) recipeOf(r *rule, target string) (commands []Command) {
	m.vars["@"], m.vars["*"] = target, unknown
	for _, line := range r.recipe {
		commands = append(commands, m.shell.commandsOf(strings.TrimLeft(m.expand(line), "@-+ \t"))...)
	}
	return commands
}
