// Package recipe reads how a repository says that it is built and deployed: its Dockerfiles, Makefiles and scripts. It runs none of them.
// All names of files are relative to the repository, with slashes.
package recipe

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// unknown stands in a word for what only running a command would tell.
const unknown = "\uFFFD"

// deepest bounds how far scripts and Makefiles are followed into one another.
const deepest = 4

// A Command is one that a recipe would run.
type Command struct {
	Dir   string
	Words []string
}

// locate finds the file that a word means. A path in an image, an import path and one that begins with the unknown end with its name.
func (c Command) locate(files fs.FS, word string) (name string, found bool) {
	parts := strings.Split(word, "/")
	isRelative := parts[0] != "" && !strings.Contains(word, unknown) && !strings.Contains(strings.Trim(parts[0], "."), ".")
	for i := range parts {
		name = path.Join(c.Dir, path.Join(parts[i:]...))
		if found = exists(files, name); found || isRelative {
			return name, found
		}
	}
	return "", false
}

func exists(files fs.FS, name string) bool {
	_, err := fs.Stat(files, name)
	return err == nil
}

// A shell goes through scripts and notes their commands. It takes every branch, once.
type shell struct {
	files    fs.FS
	dir      string
	vars     map[string]string
	depth    int
	commands []Command
}

// commandsOf leaves the shell as it is. A script that cannot be parsed has none.
func (s shell) commandsOf(script string) []Command {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	return s.subshell(file.Stmts)
}

func (s shell) subshell(statements []*syntax.Stmt) []Command {
	inherited := s.vars
	s.vars, s.commands = map[string]string{"PWD": "."}, nil
	maps.Copy(s.vars, inherited)
	for _, statement := range statements {
		syntax.Walk(statement, s.visit)
	}
	return s.commands
}

func (s *shell) visit(node syntax.Node) (descend bool) {
	switch node := node.(type) {
	case *syntax.Subshell:
		s.commands = append(s.commands, s.subshell(node.Stmts)...)
	case *syntax.DeclClause:
		s.assign(node.Args)
	case *syntax.CallExpr:
		s.call(node)
	default:
		return true
	}
	return false
}

func (s *shell) expansion() *expand.Config {
	return &expand.Config{
		Env: expand.FuncEnviron(func(name string) string { return s.vars[name] }),
		CmdSubst: func(output io.Writer, _ *syntax.CmdSubst) error {
			_, err := io.WriteString(output, unknown)
			return err
		},
		ProcSubst: func(*syntax.ProcSubst) (string, error) { return unknown, nil },
	}
}

func (s *shell) assign(assignments []*syntax.Assign) {
	for _, a := range assignments {
		if a.Name != nil && a.Value != nil {
			s.vars[a.Name.Value], _ = expand.Literal(s.expansion(), a.Value) // it is then empty
		}
	}
}

func (s *shell) call(call *syntax.CallExpr) {
	words, _ := expand.Fields(s.expansion(), call.Args...) // the command is then passed over
	s.assign(call.Assigns)
	for len(words) > 0 && (words[0] == "env" || words[0] == "exec" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	if len(words) == 0 {
		return
	}
	command := Command{s.dir, words}
	s.commands = append(s.commands, command)
	switch {
	case words[0] == "cd" && len(words) > 1:
		if dir, found := command.locate(s.files, words[1]); found {
			s.dir = dir
		}
	case s.depth == deepest:
	case words[0] == "make":
		s.commands = append(s.commands, s.deeper().make(words[1:])...)
	default:
		s.commands = append(s.commands, s.deeper().script(command)...)
	}
}

func (s shell) deeper() shell {
	s.depth++
	return s
}

// script follows a command that runs one of the repository's shell scripts.
func (s shell) script(command Command) []Command {
	words := command.Words
	if slices.Contains([]string{"sh", "bash"}, path.Base(words[0])) && len(words) > 1 {
		words = words[1:]
	}
	name, found := command.locate(s.files, words[0])
	if !found || path.Ext(name) != ".sh" {
		return nil
	}
	text, _ := fs.ReadFile(s.files, name) // it then has no commands
	return s.commandsOf(string(text))
}

// make follows a call of make with some arguments.
func (s shell) make(args []string) (commands []Command) {
	given, targets := map[string]string{}, []string{}
	for i := 0; i < len(args); i++ {
		name, value, isVariable := strings.Cut(args[i], "=")
		switch {
		case args[i] == "-C" && i+1 < len(args):
			i++
			s.dir = path.Join(s.dir, args[i])
		case isVariable:
			given[name] = value
		case !strings.HasPrefix(args[i], "-"):
			targets = append(targets, args[i])
		}
	}
	m := readMakefile(s, given)
	if len(targets) == 0 && len(m.rules) > 0 {
		targets = []string{m.rules[0].target}
	}
	for _, target := range targets {
		commands = append(commands, m.Commands(target)...)
	}
	return commands
}
