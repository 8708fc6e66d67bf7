package scenario

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/project"
)

// install reads a config's manifests.
func (d *decoder) install(config *Config) *Install {
	var objects Objects
	for _, manifest := range config.Manifests {
		if manifest.Pos.has("command") == manifest.Pos.has("path") {
			d.addf(manifest.Pos, "a manifest is a path, or has `command`")
		} else if len(manifest.Command) > 0 {
			objects = append(objects, d.printedBy(manifest, config.Dir)...)
		} else {
			objects = append(objects, d.objectsAt(manifest.Path)...)
		}
	}
	d.checkWritable(objects)

	wanted := make([]project.Controller, len(config.Controllers))
	for i, c := range config.Controllers {
		wanted[i] = project.Controller{Name: c.Name, Deployment: c.Deployment, Container: c.Container}
	}
	install := &Install{}
	var err error
	if install.Project, err = project.Read(objects.unstructured(), wanted); err != nil {
		d.addf(config.Pos.Of("controllers"), "%v", err)
	}
	text, _ := json.Marshal(install.Objects) // unstructured values always marshal
	install.Digest = fmt.Sprintf("%x", sha256.Sum256(text))
	if install.Kinds, err = kinds.Known(install.Objects); err != nil {
		d.addf(config.Pos.Of("manifests"), "%v", err)
	}
	return install
}

// printedBy runs a command once, in the config's folder and the user's environment.
func (d *decoder) printedBy(manifest Manifest, dir string) Objects {
	before := len(d.mistakes)
	name := "the output of `" + strings.Join(manifest.Command, " ") + "` in " + filepath.Base(dir)
	objects := d.objectsIn(d.read(Path{name, manifest.Pos}, func(string) ([]byte, error) {
		var stderr bytes.Buffer
		cmd := exec.Command(manifest.Command[0], manifest.Command[1:]...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		text, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, bytes.TrimSpace(stderr.Bytes()))
		}
		return text, nil
	}))
	if len(objects) == 0 && len(d.mistakes) == before {
		d.addf(manifest.Pos, "%s holds no Kubernetes objects", name)
	}
	return objects
}
