package load

import (
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

func (d *decoder) objects(n *yaml.Node) (o scenario.Objects) {
	switch n.Kind {
	case yaml.SequenceNode:
		if len(n.Content) == 0 {
			d.addf(d.pos(n), "want a file or an object, but the list is empty")
		}
		for _, item := range n.Content {
			o = append(o, d.objects(item)...)
		}
	case yaml.MappingNode:
		if items := (document{root: n}).items(); items != nil {
			return d.listed(items)
		}
		object := scenario.Object{Unstructured: &unstructured.Unstructured{Object: d.unstructured(n).(map[string]any)}, Pos: d.pos(n)}
		object.Pos.Pairs = pairsOf(n)
		spellKind(object, kinds.BuiltIn())
		// One that is to be written back keeps the marks by which it is known as pasted.
		if object.Pasted = isPasted(object.Unstructured); object.Pasted && !d.standing {
			forgetCluster(object.Unstructured)
		}
		if object.GetKind() == "" {
			d.addf(object.Pos, "the object has no kind")
		}
		return scenario.Objects{object}
	default:
		if d.want(!isEmpty(n), n, "a file or an object") {
			return d.objectsAt(d.pathAt(n))
		}
	}
	return o
}

// spellKind rewrites a kind that is in another letter case, or is a plural.
func spellKind(o scenario.Object, catalog kinds.Catalog) {
	if kind, ok := catalog.ForObject(o.Unstructured); ok {
		o.SetKind(kind.Name)
	}
}

// listed takes only objects: a List that could name files could name its own.
func (d *decoder) listed(items *yaml.Node) (o scenario.Objects) {
	if !d.want(items.Kind == yaml.SequenceNode || isNull(items), items, "a list") {
		return nil
	}
	for _, item := range items.Content {
		if d.want(item.Kind == yaml.MappingNode, item, "a Kubernetes object") {
			o = append(o, d.objects(item)...)
		}
	}
	return o
}

// objectsAt reads a file, a folder of files or a kustomization.
func (d *decoder) objectsAt(path scenario.Path) (objects scenario.Objects) {
	before := len(d.mistakes)
	if path.Abs == "" {
		return nil // decoding the path reported it
	}
	if objects = d.objectsIn(d.manifestDocuments(path), path.Abs); len(objects) == 0 && len(d.mistakes) == before {
		d.addf(path.Pos, "%s holds no Kubernetes objects", scenario.Display(path.Abs))
	}
	return objects
}

// objectsIn passes over our own documents, which a folder may well have among its files.
func (d *decoder) objectsIn(documents []document, named string) (objects scenario.Objects) {
	for _, doc := range documents {
		d.in(doc, func() {
			if d.want(doc.root.Kind == yaml.MappingNode, doc.root, "a Kubernetes object") && !doc.isOurs() {
				objects = append(objects, d.objects(doc.root)...)
			} else if doc.file == named {
				d.files.note(d.files.inManifests, doc)
			}
		})
	}
	return objects
}

func (d *decoder) manifestDocuments(path scenario.Path) (documents []document) {
	if slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path.Abs)) {
		path.Abs = filepath.Dir(path.Abs)
	}
	entries, err := os.ReadDir(path.Abs)
	if err != nil {
		return d.read(path, readFile)
	}
	if isKustomization(path.Abs) {
		return d.read(path, kustomize)
	}
	for _, entry := range entries {
		if isYAML(entry.Name()) {
			documents = append(documents, d.read(scenario.Path{Abs: filepath.Join(path.Abs, entry.Name()), Pos: path.Pos}, readFile)...)
		}
	}
	return documents
}

// checkWritable also drops the status of objects that were saved from a cluster.
func (m *mistakes) checkWritable(objects scenario.Objects) {
	for _, object := range objects {
		if object.GetAPIVersion() == "" {
			m.addf(object.Pos, "the object has no apiVersion")
		}
		if name := untyped.At(object.Object, "metadata", "name"); name != nil && name != object.GetName() {
			m.addf(object.Pos.Of("metadata"), "YAML reads the name as %v, which is not text; put quotes around it", name)
		} else if object.GetName() == "" && object.GetGenerateName() == "" {
			m.addf(object.Pos, "the object has no metadata.name")
		}
		dropServerFields(object.Unstructured)
		if object.Pasted {
			delete(object.Object, "status")
		}
	}
}
