package recipe

import (
	"bytes"
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/parser"
	dockershell "github.com/moby/buildkit/frontend/dockerfile/shell"
)

// An Image is a stage of a Dockerfile.
type Image struct {
	// Name is the stage's, if it has one.
	Name            string
	Entrypoint, Cmd []string
	WorkDir         string
	Env             map[string]string
	// Files has, by their paths in the image, those that come from the repository.
	Files map[string]string
	// Made has, by their paths in the image, the names under which other files were made.
	Made map[string]string
	// Commands are those that the whole Dockerfile runs.
	Commands []Command

	args map[string]string
}

// InRepository returns the file or folder that the image has at a path.
func (i *Image) InRepository(files fs.FS, imagePath string) (name string, found bool) {
	imagePath = i.Absolute(imagePath)
	// The innermost copy counts.
	for _, to := range slices.Backward(slices.Sorted(maps.Keys(i.Files))) {
		if rest, within := strings.CutPrefix(imagePath+"/", strings.TrimSuffix(to, "/")+"/"); within && exists(files, path.Join(i.Files[to], rest)) {
			return path.Join(i.Files[to], rest), true
		}
	}
	return "", false
}

// Absolute takes a relative path from the working directory.
func (i *Image) Absolute(imagePath string) string {
	if path.IsAbs(imagePath) {
		return path.Clean(imagePath)
	}
	return path.Join("/", i.WorkDir, imagePath)
}

type dockerfile struct {
	files fs.FS
	// context is the folder that it copies from.
	context  string
	lexer    *dockershell.Lex
	global   *Image
	stages   []*Image
	commands []Command
}

// ReadDockerfile returns the stages that start a program, the last first. A file that cannot be parsed has none.
func ReadDockerfile(files fs.FS, name string) (images []*Image) {
	text, _ := fs.ReadFile(files, name) // then it cannot be parsed
	parsed, err := parser.Parse(bytes.NewReader(text))
	if err != nil {
		return nil
	}
	d := &dockerfile{files: files, lexer: dockershell.NewLex(parsed.EscapeToken), global: &Image{args: map[string]string{}}}
	d.context = contextOf(files, name, parsed.AST.Children)
	for _, instruction := range parsed.AST.Children {
		d.follow(instruction)
	}
	for _, stage := range slices.Backward(d.stages) {
		stage.Commands = d.commands
		if len(stage.Entrypoint)+len(stage.Cmd) > 0 || stage == d.stages[len(d.stages)-1] {
			images = append(images, stage)
		}
	}
	return images
}

// contextOf chooses, at or above a Dockerfile, the folder that has most of what it copies. Of equals it takes the nearest with a go.mod.
func contextOf(files fs.FS, name string, instructions []*parser.Node) (best string) {
	most := -1
	for dir := path.Dir(name); ; dir = path.Dir(dir) {
		score := 0
		if exists(files, path.Join(dir, "go.mod")) {
			score++
		}
		for _, instruction := range instructions {
			if words := wordsOf(instruction); isCopy(instruction) && len(words) > 1 && exists(files, path.Join(dir, words[0])) {
				score += 2
			}
		}
		if score > most {
			best, most = dir, score
		}
		if dir == "." {
			return best
		}
	}
}

func isCopy(instruction *parser.Node) bool {
	return strings.EqualFold(instruction.Value, "copy") || strings.EqualFold(instruction.Value, "add")
}

func wordsOf(instruction *parser.Node) (words []string) {
	for word := instruction.Next; word != nil; word = word.Next {
		words = append(words, word.Value)
	}
	return words
}

func (i *Image) variables() map[string]string {
	all := maps.Clone(i.args)
	maps.Copy(all, i.Env)
	return all
}

func (d *dockerfile) expand(stage *Image, word string) string {
	var env []string
	for name, value := range stage.variables() {
		env = append(env, name+"="+value)
	}
	expanded, _, _ := d.lexer.ProcessWord(word, dockershell.EnvsFromSlice(env)) // it is then empty
	return expanded
}

func (d *dockerfile) follow(instruction *parser.Node) {
	stage, words := d.global, wordsOf(instruction)
	if len(d.stages) > 0 {
		stage = d.stages[len(d.stages)-1]
	}
	switch keyword := strings.ToLower(instruction.Value); {
	case len(words) == 0:
	case keyword == "from":
		d.begin(words)
	case keyword == "arg":
		for _, word := range words {
			name, value, _ := strings.Cut(word, "=")
			stage.args[name] = cmp.Or(d.expand(stage, value), d.global.args[name])
		}
	case stage == d.global:
	case keyword == "env":
		set := map[string]string{}
		for pair := range slices.Chunk(words, 3) { // a name, a value and what parts them
			set[pair[0]] = d.expand(stage, pair[1])
		}
		maps.Copy(stage.Env, set)
	case keyword == "workdir":
		stage.WorkDir = stage.Absolute(d.expand(stage, words[0]))
	case isCopy(instruction):
		d.copy(stage, instruction.Flags, words)
	case keyword == "run":
		d.commands = append(d.commands, d.shellIn(stage).commandsOf(scriptOf(instruction))...)
	case keyword == "entrypoint":
		stage.Entrypoint = d.startLine(stage, instruction)
	case keyword == "cmd":
		stage.Cmd = d.startLine(stage, instruction)
	}
}

func scriptOf(run *parser.Node) string {
	if len(run.Heredocs) > 0 {
		return run.Heredocs[0].Content
	}
	return strings.Join(wordsOf(run), " ")
}

func (d *dockerfile) begin(words []string) {
	stage := &Image{Env: map[string]string{}, Files: map[string]string{}, Made: map[string]string{}, args: map[string]string{}}
	if base := d.stage(d.expand(d.global, words[0])); base != nil {
		stage.Entrypoint, stage.Cmd, stage.WorkDir = base.Entrypoint, base.Cmd, base.WorkDir
		maps.Copy(stage.Env, base.Env)
		maps.Copy(stage.Files, base.Files)
		maps.Copy(stage.Made, base.Made)
	}
	if len(words) == 3 {
		stage.Name = words[2]
	}
	d.stages = append(d.stages, stage)
}

// stage finds one by its name or its number. It is nil for another image.
func (d *dockerfile) stage(name string) *Image {
	for i, stage := range d.stages {
		if name != "" && strings.EqualFold(stage.Name, name) || name == strconv.Itoa(i) {
			return stage
		}
	}
	return nil
}

func (d *dockerfile) copy(stage *Image, flags, words []string) {
	from := &Image{Files: map[string]string{"/": d.context}}
	for _, flag := range flags {
		if name, given := strings.CutPrefix(flag, "--from="); given {
			from = cmp.Or(d.stage(name), &Image{})
		}
	}
	target := d.expand(stage, words[len(words)-1])
	isFolder := len(words) > 2 || strings.HasSuffix(target, "/") || path.Base(target) == "."
	for _, word := range words[:len(words)-1] {
		source := path.Join("/", d.expand(stage, word))
		names := d.matching(from, source)
		if len(names) == 0 {
			stage.Made[placed(stage, target, source, isFolder)] = path.Base(source)
		}
		for _, name := range names {
			info, err := fs.Stat(d.files, name)
			stage.Files[placed(stage, target, name, isFolder && err == nil && !info.IsDir())] = name
		}
	}
}

// matching lists the repository's files that an image has at a path, whose last part may be a pattern.
func (d *dockerfile) matching(image *Image, pattern string) []string {
	if name, found := image.InRepository(d.files, pattern); found {
		return []string{name}
	}
	dir, found := image.InRepository(d.files, path.Dir(pattern))
	if !found {
		return nil
	}
	names, _ := fs.Glob(d.files, path.Join(dir, path.Base(pattern))) // a bad pattern fits nothing
	return names
}

func placed(stage *Image, target, source string, within bool) string {
	if within {
		target = path.Join(target, path.Base(source))
	}
	return stage.Absolute(target)
}

// shellIn starts in the folder that the stage's working directory is a copy of.
func (d *dockerfile) shellIn(stage *Image) shell {
	s := shell{files: d.files, dir: d.context, vars: stage.variables()}
	if module, found := stage.InRepository(d.files, "go.mod"); found {
		s.dir = path.Dir(module)
	} else if dir, found := stage.InRepository(d.files, "."); found {
		s.dir = dir
	}
	return s
}

// startLine has the words of an ENTRYPOINT or a CMD: in the shell's form, those of its last command.
func (d *dockerfile) startLine(stage *Image, instruction *parser.Node) []string {
	if instruction.Attributes["json"] {
		return wordsOf(instruction)
	}
	s := d.shellIn(stage)
	s.depth = deepest
	commands := s.commandsOf(scriptOf(instruction))
	if len(commands) == 0 {
		return nil
	}
	return commands[len(commands)-1].Words
}
