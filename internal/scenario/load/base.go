package load

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A release is what has been read of a base, once for all the scenarios that start on it.
type release struct {
	config document
	// tree is the root of the files of a ref, or "".
	tree    string
	install *scenario.Install
	// both has the kinds of the base and of the config itself.
	both     kinds.Catalog
	mistakes mistakes
}

// startOnBase gives a scenario the controllers and the manifests of its base. The settings stay those of its own config.
func (d *decoder) startOnBase(source *Source, s *scenario.Scenario) {
	base := s.StartsOn
	if base.Ref == "" && base.Config.Abs == "" && base.Binary.Abs == "" || base.Ref != "" && base.Config.Abs != "" {
		d.addf(s.Pos.Of("base"), "a base has `ref` or `config`, or `binary` with or without one of them")
		return
	}
	key := fmt.Sprintf("%q", []string{source.config.file, base.Ref, base.Config.Abs, base.Binary.Abs})
	read, _ := d.files.releases.LoadOrStore(key, sync.OnceValue(func() *release { return d.readRelease(source, s) }))
	r := read.(func() *release)()
	if d.mistakes = append(d.mistakes, r.mistakes...); len(r.mistakes) > 0 {
		return
	}
	theirs, reader := d.configOf(r, source, s)
	d.mistakes = append(d.mistakes, reader.mistakes...)
	maps.Copy(d.used, reader.used)

	start := *s.Config
	start.Controllers, start.Install = theirs.Controllers, r.install
	s.Own, s.Config, s.Kinds = s.Config, &start, r.install.Kinds
	if s.Switches() {
		s.Kinds = r.both
	}
}

// configOf decodes a base's config, which has variables of its own.
func (d *decoder) configOf(r *release, source *Source, s *scenario.Scenario) (*scenario.Config, *decoder) {
	reader := d.files.decoder(d.run)
	reader.declare(r.config)
	reader.declare(source.doc)
	config := &scenario.Config{Dir: filepath.Dir(r.config.file)}
	reader.document(r.config, config)
	for i := range config.Controllers {
		c := &config.Controllers[i]
		if c.BaseDir = config.Dir; len(config.Controllers) == 1 && len(s.Config.Controllers) == 1 {
			c.Name = s.Config.Controllers[0].Name
		}
		if binary := s.StartsOn.Binary.Abs; binary != "" {
			c.Build, c.Command = scenario.Path{}, append(scenario.Command{binary}, c.Command[min(1, len(c.Command)):]...)
		}
	}
	return config, reader
}

func (d *decoder) readRelease(source *Source, s *scenario.Scenario) *release {
	finder := finder{d.files.decoder(sampleRunVars)}
	r := finder.findRelease(s.StartsOn, source.config)
	if r.mistakes = finder.mistakes; len(r.mistakes) > 0 {
		return r
	}
	config, reader := finder.configOf(r, source, s)
	if len(reader.mistakes) == 0 {
		newChecker(&reader.expander, s).basePrograms(r, config)
	}
	if len(reader.mistakes) == 0 {
		r.install, _ = reader.install(config)
	}
	if len(reader.mistakes) == 0 && r.install.Digest == s.Config.Install.Digest && slices.EqualFunc(config.Controllers, s.Config.Controllers, startsAlike) {
		reader.addf(s.StartsOn.Pos, "the base has the very program and manifests of %s, so nothing could differ", scenario.Display(source.config.file))
	}
	if r.mistakes = reader.mistakes; len(r.mistakes) > 0 {
		return r
	}
	changed := lists.Drop(s.Config.Install.Objects, func(own *unstructured.Unstructured) bool {
		return slices.ContainsFunc(r.install.Objects, func(theirs *unstructured.Unstructured) bool { return reflect.DeepEqual(own, theirs) })
	})
	r.both, _ = kinds.Known(slices.Concat(r.install.Objects, changed)) // each has been checked by itself
	return r
}

func startsAlike(a, b scenario.Controller) bool {
	return a.Build.Abs == b.Build.Abs && slices.Equal(a.BuildFlags, b.BuildFlags) && slices.Equal(a.Command, b.Command) && slices.Equal(a.Args, b.Args) && maps.Equal(a.Env, b.Env) &&
		(a.Build.Abs != "" || len(a.Command) > 0 && filepath.IsAbs(a.Command[0])) // a tool on PATH runs the files of its own folder
}

// findRelease finds the base's config. A ref that has none gets the present one, whose paths then lead to the ref's files.
func (f finder) findRelease(base *scenario.Base, own document) *release {
	r, path := &release{config: own}, base.Config
	if base.Ref != "" && f.files.options.Export == nil {
		f.addf(base.Pos, "a git ref cannot be read here")
		return r
	} else if base.Ref != "" {
		tree, dir, err := f.files.options.Export(context.Background(), filepath.Dir(own.file), base.Ref)
		if err != nil {
			f.addf(base.Pos, "base: %v", err)
			return r
		}
		r.tree, r.config.file = tree, filepath.Join(dir, filepath.Base(own.file))
		if exists(r.config.file) {
			path.Abs = r.config.file
		}
	}
	if configs := f.readKind(path, "Config"); len(configs) > 0 {
		r.config = configs[0]
	}
	return r
}

// basePrograms also refuses one that is not the ref's own: a program that is compared with itself would always pass.
func (c *checker) basePrograms(r *release, config *scenario.Config) {
	if len(config.Controllers) == 0 {
		c.addf(config.Pos, "the base's config has no controllers")
	}
	if binary := c.s.StartsOn.Binary; binary.Abs != "" {
		if len(config.Controllers) > 1 {
			c.addf(binary.Pos, "one binary cannot stand for the base's %d controllers; give the base's config", len(config.Controllers))
		}
		c.runnable(binary.Pos, scenario.Command{binary.Abs})
		return
	}
	for _, controller := range config.Controllers {
		if r.tree != "" && !comesFrom(r.tree, controller.Program) {
			c.addf(controller.Pos, "the program of %s is not built from the files of %s; give the base's with --base-binary or --base-config, or use `build`", controller.Name, c.s.StartsOn)
			return
		}
		c.program(controller.Program, "a controller of the base")
	}
}

// comesFrom reports whether a program is a file in a tree, is built from one, or is a tool on PATH that is given one other than settings.
func comesFrom(tree string, p scenario.Program) bool {
	isThere := func(path string) bool { return strings.HasPrefix(path+"/", tree+"/") && exists(path) }
	switch {
	case len(p.Command) == 0:
		return strings.HasPrefix(p.Build.Abs+"/", tree+"/")
	case filepath.IsAbs(p.Command[0]):
		return isThere(p.Command[0])
	}
	return slices.ContainsFunc(slices.Concat(p.Command[1:], p.Args), func(word string) bool {
		return word != "" && !isYAML(filepath.Base(word)) && isThere(filepath.Join(p.BaseDir, word))
	})
}
