package load

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// An installation is the outcome of reading a config's manifests, and all that it depended on.
type installation struct {
	install  *scenario.Install
	mistakes mistakes

	// config tells one load's config from another's, as each parses the file anew.
	config      []pair
	dir         string
	manifests   []scenario.Manifest
	standIns    []scenario.StandIn
	controllers []project.Controller
	used        map[string]position
	values      map[string]string
}

// lastInstallation spares the next scenario, which nearly always has the same config, from decoding large CRDs again.
var lastInstallation atomic.Pointer[installation]

// install reads a config's manifests, and also returns the variables that they use.
func (d *decoder) install(config *scenario.Config) (*scenario.Install, map[string]position) {
	controllers := make([]project.Controller, len(config.Controllers))
	for i, c := range config.Controllers {
		controllers[i] = project.Controller{Name: c.Name, Deployment: c.Deployment, Container: c.Container, WebhookPort: c.WebhookPort}
	}
	last := lastInstallation.Load()
	if last == nil || !last.fits(d, config, controllers) {
		reader := installer{d.fork(), config}
		last = &installation{install: reader.readAll(controllers), config: config.Pos.Pairs, dir: config.Dir, manifests: config.Manifests, standIns: config.StandIns, controllers: controllers}
		last.mistakes, last.used, last.values = reader.mistakes, reader.used, d.valuesOf(reader.used)
		d.overgrown = d.overgrown || reader.overgrown
		lastInstallation.Store(last)
	}
	d.mistakes = append(d.mistakes, last.mistakes...)
	return last.install, last.used
}

func (i *installation) fits(d *decoder, config *scenario.Config, controllers []project.Controller) bool {
	return i.dir == config.Dir && slices.Equal(i.config, config.Pos.Pairs) && slices.Equal(i.controllers, controllers) && maps.Equal(i.values, d.valuesOf(i.used)) &&
		slices.EqualFunc(i.standIns, config.StandIns, func(a, b scenario.StandIn) bool { return a.Kind == b.Kind && a.Plural == b.Plural }) &&
		slices.EqualFunc(i.manifests, config.Manifests, func(a, b scenario.Manifest) bool {
			return a.Path.Abs == b.Path.Abs && slices.Equal(a.Command, b.Command) && slices.Equal(a.Helm, b.Helm)
		})
}

// fork returns a decoder with the same variables, and no mistakes or uses yet.
func (x *expander) fork() *decoder {
	fork := x.files.decoder(x.run)
	fork.vars = x.vars
	return fork
}

func (x *expander) valuesOf(vars map[string]position) map[string]string {
	values, fork := map[string]string{}, x.fork()
	for name := range vars {
		if value := fork.expand(&yaml.Node{Value: varOpen + name + varClose}); len(fork.mistakes) == 0 {
			values[name] = value
		}
	}
	return values
}

// An installer reads the manifests of a config.
type installer struct {
	*decoder
	config *scenario.Config
}

func (in installer) readAll(controllers []project.Controller) *scenario.Install {
	var objects scenario.Objects
	for _, manifest := range in.config.Manifests {
		isChart := manifest.Path.Abs != "" && exists(filepath.Join(manifest.Path.Abs, chartFile)) && !isKustomization(manifest.Path.Abs)
		switch {
		case manifest.Pos.Has("command") == manifest.Pos.Has("path"):
			in.addf(manifest.Pos, "a manifest is a path, or has `command`")
		case manifest.Pos.Has("helm") && !isChart:
			in.addf(manifest.Pos.Of("helm"), "`helm` goes only with the path of a folder that has a %s", chartFile)
		case len(manifest.Command) > 0 || isChart:
			objects = append(objects, in.printedBy(manifest)...)
		default:
			objects = append(objects, in.objectsAt(manifest.Path)...)
		}
	}
	in.checkWritable(objects)

	manifests := objects.Unstructured()
	if more := in.files.options.MoreManifests; more != nil {
		manifests = append(manifests, more(manifests)...)
	}
	manifests = append(manifests, kinds.StandIns(in.standIns(), manifests)...)
	install := &scenario.Install{}
	var err error
	if install.Project, err = project.Read(manifests, controllers); err != nil {
		in.addf(in.config.Pos.Of("controllers"), "%v", err)
	}
	text, _ := json.Marshal(install.Objects) // unstructured values always marshal
	install.Size = len(text)
	install.Digest = fmt.Sprintf("%x", sha256.Sum256(text))
	if install.Kinds, err = kinds.Known(install.Objects); err != nil {
		in.addf(in.config.Pos.Of("manifests"), "%v", err)
	}
	return install
}

func (in installer) standIns() (wanted kinds.Catalog) {
	for _, s := range in.config.StandIns {
		kind, err := kinds.ParseStandIn(s.Kind)
		if err != nil {
			in.addf(s.Pos, "%v", err)
			continue
		}
		kind.Resource, kind.Namespaced = cmp.Or(s.Plural, kind.Resource), ptr.Deref(s.Namespaced, kind.Namespaced)
		wanted = append(wanted, kind)
	}
	return wanted
}

// printedBy runs a command, or helm for a chart, once: in the config's folder and the user's environment.
func (in installer) printedBy(manifest scenario.Manifest) scenario.Objects {
	before := len(in.mistakes)
	shown := manifest.Command
	if len(shown) == 0 {
		shown = append([]string{"helm", "template", scenario.Display(manifest.Path.Abs)}, manifest.Helm...)
	}
	name := "the output of `" + strings.Join(shown, " ") + "` in " + scenario.Display(in.config.Dir)
	objects := in.objectsIn(in.read(scenario.Path{Abs: name, Pos: manifest.Pos}, func(string) ([]byte, error) {
		if in.files.options.Output == nil {
			return nil, errors.New("commands cannot be run here")
		}
		if len(manifest.Command) == 0 {
			return renderChart(in.files.options.Output, in.config.Dir, manifest.Path.Abs, manifest.Helm)
		}
		return in.files.options.Output(context.Background(), in.config.Dir, manifest.Command...)
	}), name)
	if len(objects) == 0 && len(in.mistakes) == before {
		in.addf(manifest.Pos, "%s holds no Kubernetes objects", name)
	}
	return objects
}

// ReadObjects reads a file, a folder or a kustomization, as a config or a step that names it would.
func ReadObjects(path string) ([]*unstructured.Unstructured, error) {
	d := newFiles(Options{}).decoder(keepRunVar)
	path = scenario.Absolute(path)
	objects := d.objectsAt(scenario.Path{Abs: path})
	return objects.Unstructured(), d.err()
}

// parseObjects reads what a command printed, as a config that names the command would.
func parseObjects(name string, text []byte) ([]*unstructured.Unstructured, error) {
	d := newFiles(Options{}).decoder(keepRunVar)
	objects := d.objectsIn(d.read(scenario.Path{Abs: name}, func(string) ([]byte, error) { return text, nil }), name)
	return objects.Unstructured(), d.err()
}

func keepRunVar(name string) string { return "${" + name + "}" }
