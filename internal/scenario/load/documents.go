package load

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/suggest"
)

var ourKinds = []string{"Scenario", "Config", "Invariants"}

func (d document) isOurs() bool { return strings.HasPrefix(d.text("apiVersion"), "unsettle.dev") }

// kind is one of ourKinds, in any letter case and as singular or plural, or else "".
func (d document) kind() string {
	for _, kind := range ourKinds {
		if strings.TrimSuffix(strings.ToLower(d.text("kind")), "s") == strings.TrimSuffix(strings.ToLower(kind), "s") {
			return kind
		}
	}
	return ""
}

// KindsIn lists the kinds of a file's scenarios, configs and invariants. Load reports why a file has none.
func KindsIn(path string) (found []string) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // a pipe can be read only once
	}
	text, _ := readFile(path)
	documents, _ := parse(path, text)
	for _, doc := range documents {
		found = append(found, doc.kind())
	}
	return found
}

// hasSteps recognises a scenario without its header. Other tools' files have `steps` too, but not ours.
func (d document) hasSteps() bool {
	steps := d.get("steps")
	return steps != nil && d.get("metadata") == nil && slices.ContainsFunc(steps.Content, func(step *yaml.Node) bool {
		return slices.ContainsFunc(pairsOf(step), func(p pair) bool { return slices.Contains(stepKeys, p.Key.Value) })
	})
}

// looksOurs reports whether a document has our keys, whatever its header says.
func (d document) looksOurs() bool {
	return d.get("metadata") == nil && cmp.Or(d.get("steps"), d.get("invariants"), d.get("include"), d.get("controllers"), d.get("manifests")) != nil
}

func hasAnchor(n *yaml.Node) bool { return n.Anchor != "" || slices.ContainsFunc(n.Content, hasAnchor) }

// ofKind also reports the documents that would otherwise be passed over in silence.
// Beside ours, a file may hold Kubernetes objects, and anchors for later documents.
func (d *decoder) ofKind(documents []document, kind string) (found []document) {
	ourFile := slices.ContainsFunc(documents, func(doc document) bool { return doc.isOurs() || doc.hasSteps() })
	for _, doc := range documents {
		at := position{File: doc.file, Line: doc.root.Line, Pairs: pairsOf(doc.root)}
		written := doc.text("kind")
		switch meantAsOurs := doc.isOurs() || ourFile && doc.looksOurs(); {
		case doc.kind() == kind && doc.text("apiVersion") == scenario.APIVersion:
			found = append(found, doc)
		case doc.kind() == kind, meantAsOurs && doc.kind() != "" && doc.text("apiVersion") != scenario.APIVersion:
			d.addf(at.Of("apiVersion"), "want `apiVersion: %s`", scenario.APIVersion)
		case doc.isOurs() && doc.kind() == "", meantAsOurs && doc.kind() == "" && written != "":
			d.addf(at.Of("kind"), "unknown kind %q%s", written, suggest.Hint(written, ourKinds))
		case ourFile && written == "" && (meantAsOurs || !hasAnchor(doc.root)):
			d.addf(at, "this document has no `kind`, so it would be left out; give it `apiVersion` and `kind`, or remove the --- above it")
		}
	}
	d.files.note(d.files.taken, found...)
	return found
}

func (f *files) note(set sets.Set[document], documents ...document) {
	f.mu.Lock()
	defer f.mu.Unlock()
	set.Insert(documents...)
}

// reportUnread reports those of our own documents that stand where they have no effect.
func (f finder) reportUnread(sources []*Source) {
	inUse := sets.New[string]()
	for doc := range f.files.taken {
		inUse.Insert(doc.file)
	}
	for doc := range f.files.inManifests {
		if !inUse.Has(doc.file) {
			f.addf(doc.pos(), "a document of kind %s has no effect in a manifest; move it to a file of its own", doc.text("kind"))
		}
	}
	unread := map[string][]document{}
	for file := range inUse {
		unread[file] = lists.Drop(f.files.contents[file].documents, func(doc document) bool {
			return !doc.isOurs() || doc.kind() == "Scenario" || f.files.taken.Has(doc)
		})
	}
	const notIncluded = "no scenario includes these invariants; add `include: [%s]`"
	for _, s := range sources {
		for _, doc := range unread[s.doc.file] {
			if name := filepath.Base(doc.file); doc.kind() == "Invariants" {
				f.addf(doc.pos(), notIncluded, name)
			} else if f.files.options.Config == "" {
				f.addf(doc.pos(), "no scenario uses this config; add `config: %s`", name)
			}
		}
		for _, doc := range unread[s.config.file] { // a scenario that was not asked for may include them
			s.Sample.Notices = append(s.Sample.Notices, doc.pos().Mistakef(notIncluded, filepath.Base(doc.file)).Error())
		}
	}
}
