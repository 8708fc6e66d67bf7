package scenario

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// Objects are Kubernetes objects, written inline or named by a path.
type Objects []Object

// An Object is a Kubernetes object, and where it was written.
type Object struct {
	*unstructured.Unstructured
	Pos  Position
	node *yaml.Node
	// pasted is true if the object was saved from a cluster.
	pasted bool
}

func (o Objects) String() string {
	labels := make([]string, len(o))
	for i, object := range o {
		labels[i] = history.Label(object.Unstructured)
	}
	return strings.Join(labels, ", ")
}

func (o *Objects) decode(d *decoder, n *yaml.Node) {
	switch n.Kind {
	case yaml.SequenceNode:
		if len(n.Content) == 0 {
			d.addf(d.pos(n), "want a file or an object, but the list is empty")
		}
		for _, item := range n.Content {
			o.decode(d, item)
		}
	case yaml.MappingNode:
		if items := (document{root: n}).items(); items != nil {
			o.decodeItems(d, items)
			return
		}
		object := Object{Unstructured: &unstructured.Unstructured{Object: d.unstructured(n).(map[string]any)}, Pos: d.pos(n), node: n}
		object.spellKind(builtInKinds())
		if object.pasted = isPasted(object.Unstructured); object.pasted {
			forgetCluster(object.Unstructured)
		}
		if object.GetKind() == "" {
			d.addf(object.Pos, "the object has no kind")
		}
		*o = append(*o, object)
	default:
		if d.want(!isEmpty(n), n, "a file or an object") {
			*o = append(*o, d.objectsAt(Path{d.path(n), d.pos(n)})...)
		}
	}
}

var builtInKinds = sync.OnceValue(func() kinds.Catalog {
	catalog, _ := kinds.Known(nil) // only a CRD can be wrong
	return catalog
})

// spellKind rewrites a kind that is in another letter case, or is a plural.
func (o Object) spellKind(catalog kinds.Catalog) {
	if kind, ok := catalog.ForObject(o.Unstructured); ok {
		o.SetKind(kind.Name)
	}
}

// decodeItems takes only objects: a List that could name files could name its own.
func (o *Objects) decodeItems(d *decoder, items *yaml.Node) {
	if !d.want(items.Kind == yaml.SequenceNode || isNull(items), items, "a list") {
		return
	}
	for _, item := range items.Content {
		if d.want(item.Kind == yaml.MappingNode, item, "a Kubernetes object") {
			o.decode(d, item)
		}
	}
}

// objectsAt reads a file, a folder of files or a kustomization.
func (d *decoder) objectsAt(path Path) (objects Objects) {
	before := len(d.mistakes)
	if path.Abs == "" {
		return nil // decoding the path reported it
	}
	if objects = d.objectsIn(d.manifestDocuments(path)); len(objects) == 0 && len(d.mistakes) == before {
		d.addf(path.Pos, "%s holds no Kubernetes objects", Display(path.Abs))
	}
	return objects
}

func (d *decoder) objectsIn(documents []document) (objects Objects) {
	for _, doc := range documents {
		d.in(doc, func() {
			if d.want(doc.root.Kind == yaml.MappingNode, doc.root, "a Kubernetes object") && !doc.isOurs() {
				objects.decode(d, doc.root)
			}
		})
	}
	return objects
}

func (d *decoder) manifestDocuments(path Path) (documents []document) {
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path.Abs)) {
		path.Abs = filepath.Dir(path.Abs)
	}
	entries, err := os.ReadDir(path.Abs)
	if err != nil {
		return d.read(path, readFile)
	}
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return slices.Contains(konfig.RecognizedKustomizationFileNames(), e.Name())
	}) {
		return d.read(path, kustomize)
	}
	for _, entry := range entries {
		if isYAML(entry.Name()) {
			documents = append(documents, d.read(Path{filepath.Join(path.Abs, entry.Name()), path.Pos}, readFile)...)
		}
	}
	return documents
}

func kustomize(dir string) ([]byte, error) {
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}

// checkWritable also drops the status of objects that were saved from a cluster.
func (d *decoder) checkWritable(objects Objects) {
	for _, object := range objects {
		if object.GetAPIVersion() == "" {
			d.addf(object.Pos, "the object has no apiVersion")
		}
		if metadata, _ := object.Object["metadata"].(map[string]any); metadata["name"] != nil && metadata["name"] != object.GetName() {
			d.addf(object.at("metadata"), "YAML reads the name as %v, which is not text; put quotes around it", metadata["name"])
		} else if object.GetName() == "" && object.GetGenerateName() == "" {
			d.addf(object.Pos, "the object has no metadata.name")
		}
		dropServerFields(object.Unstructured)
		if object.pasted {
			delete(object.Object, "status")
		}
	}
}

// at is the position of one of the object's top-level keys.
func (o Object) at(key string) Position {
	return Position{File: o.Pos.File, Line: o.Pos.Line, pairs: pairsOf(o.node)}.Of(key)
}

func (o Objects) unstructured() []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(o))
	for i, object := range o {
		objects[i] = object.Unstructured
	}
	return objects
}
