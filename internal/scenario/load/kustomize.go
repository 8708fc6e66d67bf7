package load

import (
	"bytes"
	"path/filepath"
	"slices"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

func isKustomization(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// renderings has the last for each folder. A command may load a project many times, and kustomize is slow and prints its warnings each time.
var renderings sync.Map

// A rendering is the disk as kustomize saw it, and what it made of that.
type rendering struct {
	filesys.FileSystem
	// read has the text of each file that it asked for, if there was any.
	read map[string][]byte
	text []byte
}

func (r *rendering) ReadFile(path string) ([]byte, error) {
	text, err := r.FileSystem.ReadFile(path)
	r.read[path] = text
	return text, err
}

func (r *rendering) isCurrent() bool {
	for path, then := range r.read {
		if now, _ := r.FileSystem.ReadFile(path); !bytes.Equal(now, then) {
			return false
		}
	}
	return true
}

// kustomize allows what older releases did: files from outside the folder, and patches that are listed by name alone.
func kustomize(dir string) ([]byte, error) {
	if last, ok := renderings.Load(dir); ok && last.(*rendering).isCurrent() {
		return last.(*rendering).text, nil
	}
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = kustomizetypes.LoadRestrictionsNone
	r := &rendering{FileSystem: filesys.MakeFsOnDisk(), read: map[string][]byte{}}
	resources, err := krusty.MakeKustomizer(options).Run(oldPatches{r}, dir)
	if err != nil {
		return nil, err
	}
	if r.text, err = resources.AsYaml(); err != nil {
		return nil, err
	}
	renderings.Store(dir, r)
	return r.text, nil
}

type oldPatches struct{ filesys.FileSystem }

func (o oldPatches) ReadFile(path string) ([]byte, error) {
	text, err := o.FileSystem.ReadFile(path)
	var file map[string]any
	if err != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) || yaml.Unmarshal(text, &file) != nil {
		return text, err
	}
	patches, _ := file["patches"].([]any)
	if !slices.ContainsFunc(patches, isText) {
		return text, nil
	}
	for i, patch := range patches {
		if isText(patch) {
			patches[i] = map[string]any{"path": patch}
		}
	}
	return yaml.Marshal(file)
}

func isText(value any) bool {
	_, is := value.(string)
	return is
}
