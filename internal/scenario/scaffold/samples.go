package scaffold

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// PerKind is the most subjects of one kind that are taken from a project's samples.
const PerKind = 3

const (
	// mostCandidates bounds the samples that are tried for that.
	mostCandidates = 24
	// mostReasons bounds what is said of those that are left out.
	mostReasons = 6
)

// Samples are a project's example objects.
type Samples struct {
	Subjects []Subject
	// Candidates are those that might be taken in their place: the plainest of each kind, then the next of each, and so on.
	Candidates []Subject
	// All has every sample that the API server would take.
	All []Object
	// LeftOut says which files are not used, a sentence for each reason.
	LeftOut []string
	// Refused has those of them that could not be read, or that the API server would refuse.
	Refused []Omission
	// kinds are those of the cluster that they are for.
	kinds kinds.Catalog
}

// A Subject is a sample of one of the project's own kinds.
type Subject struct {
	Object
	// References are the samples that it names, and those that they name, in an order in which to create them.
	References []Object
}

// Objects has the references, and then the subject.
func (s Subject) Objects() (objects scenario.Objects) {
	for _, o := range append(slices.Clone(s.References), s.Object) {
		objects = append(objects, scenario.Object{Unstructured: o.Unstructured})
	}
	return objects
}

// An Object is a sample.
type Object struct {
	*unstructured.Unstructured
	// Path is its file.
	Path string
	// Changed says how it differs from what is written there, which the API server would refuse.
	Changed string
	// alone is set if the file has no other object, and madeUp if it only names this one.
	alone, madeUp bool
	// folder is the outermost folder of samples that it is in.
	folder string
	size   int
}

var sampleName = regexp.MustCompile(`(^|[/_.-])((samples?|examples?|quickstart|demos?)[/_.-]|cr\.)`)

func isSample(name string) bool { return sampleName.MatchString(name) }

// FindSamples reads the samples of the project in dir, which has a config.
func FindSamples(dir string, config *scenario.Config) Samples {
	var preferred []string
	for _, sample := range config.Samples {
		name, _ := filepath.Rel(config.Dir, sample.Abs) // both are absolute
		preferred = append(preferred, filepath.ToSlash(name))
	}
	return readTree(dir).samples(config.Install.Objects, preferred)
}

// samples looks among the other files, and then the deeper ones, only if none that is named as a sample has a subject.
func (t tree) samples(installed []*unstructured.Unstructured, preferred []string) Samples {
	r := newSampleReader(installed)
	if len(ofKind(installed, kinds.CRD)) == 0 {
		r.isSubject = t.annotatedForIt()
	}
	for _, name := range t.objectFiles(isSample) {
		r.read(t.path(name), path.Dir(name[:sampleName.FindStringIndex(name)[1]]))
	}
	said := r.leftOut
	for _, deep := range []bool{false, true} {
		if slices.ContainsFunc(r.all, r.isSubject) && preferred == nil {
			break
		}
		for _, name := range t.objectFiles(func(name string) bool { return !isSample(name) && strings.Count(name, "/") >= 3 == deep }) {
			if !strings.Contains(name, "patch") && (preferred == nil || slices.ContainsFunc(preferred, func(p string) bool { return path.Dir(p) == path.Dir(name) })) {
				r.read(t.path(name), path.Dir(name))
			}
		}
	}
	r.leftOut = said // nobody expects those to be used
	subjects := r.plainest()
	if preferred != nil {
		subjects = r.in(lists.Map(preferred, t.path))
	}
	samples := r.samples(subjects)
	if more := len(samples.LeftOut) - mostReasons; more > 1 {
		samples.LeftOut = append(samples.LeftOut[:mostReasons], fmt.Sprintf("other files, for %d more reasons", more))
	}
	return samples
}

// in lists the subjects in some files and folders, and reads those that the search for samples passed over.
func (r *sampleReader) in(paths []string) (subjects []Object) {
	for _, given := range paths {
		isWithin := func(o Object) bool {
			return o.Path == given || strings.HasPrefix(o.Path, given+string(filepath.Separator))
		}
		if !slices.ContainsFunc(r.all, isWithin) {
			r.read(given, filepath.Dir(given))
		}
		subjects = append(subjects, lists.Keep(lists.Keep(r.all, isWithin), r.isSubject)...)
	}
	return subjects
}

// annotatedForIt knows the subjects of a controller of Kubernetes' own kinds by a label or an annotation that its source names.
func (t tree) annotatedForIt() func(Object) bool {
	source := sync.OnceValue(func() string {
		var all strings.Builder
		for _, name := range t.files {
			if ext := path.Ext(name); (ext == ".go" || ext == ".py") && !strings.Contains(name, "test") {
				all.WriteString(t.text(name))
			}
		}
		return all.String()
	})
	return func(o Object) bool {
		keys := slices.Concat(slices.Collect(maps.Keys(o.GetAnnotations())), slices.Collect(maps.Keys(o.GetLabels())))
		return slices.ContainsFunc(keys, func(key string) bool {
			domain, _, hasDomain := strings.Cut(key, "/")
			isKubernetes := strings.HasSuffix(domain, "kubernetes.io") || strings.HasSuffix(domain, "k8s.io")
			return hasDomain && !isKubernetes && strings.Contains(source(), `"`+domain)
		})
	}
}

// SamplesAt reads files and folders. Every object of a custom kind in them is a subject.
func SamplesAt(paths []string, installed []*unstructured.Unstructured) Samples {
	r := newSampleReader(installed)
	for _, given := range paths {
		if info, err := os.Stat(given); err != nil || !info.IsDir() {
			r.read(given, "")
			continue
		}
		t := readTree(given)
		for _, name := range t.objectFiles(func(string) bool { return true }) {
			r.read(t.path(name), "")
		}
	}
	return r.samples(lists.Keep(r.all, r.isSubject))
}

type sampleReader struct {
	gate      *gate
	installed []*unstructured.Unstructured
	all       []Object
	leftOut   []Omission
	isSubject func(Object) bool
}

// An Omission says why a file, or an object in it, is not used.
type Omission struct {
	Path, Why string
	// Custom is set for an object of one of the project's own kinds.
	Custom bool
}

func newSampleReader(installed []*unstructured.Unstructured) *sampleReader {
	return &sampleReader{gate: newGate(installed), installed: installed, isSubject: func(o Object) bool { return isCustom(o.Unstructured) }}
}

func (r *sampleReader) read(file, folder string) {
	objects, err := load.ReadObjects(file)
	if err != nil {
		r.leftOut = append(r.leftOut, Omission{Path: file, Why: strings.TrimPrefix(strings.Replace(firstLine(err), file+":", "line ", 1), "line  ")})
		return
	}
	for _, u := range objects {
		text, _ := u.MarshalJSON() // it was read from YAML
		object := Object{Unstructured: u, Path: file, alone: len(objects) == 1, folder: folder, size: len(text)}
		if spec, written := u.Object["spec"]; written && spec == nil && isCustom(u) {
			object.Changed, u.Object["spec"] = "with an empty spec in place of its null one", map[string]any{}
		}
		if why := r.gate.refusal(u); why != "" {
			_, known := r.gate.catalog.Find(u.GroupVersionKind().GroupKind().String())
			r.leftOut = append(r.leftOut, Omission{file, why, known && isCustom(u)})
		} else if !slices.ContainsFunc(r.installed, object.is) {
			r.all = append(r.all, object)
		}
	}
}

func (o Object) is(other *unstructured.Unstructured) bool {
	return o.sameKind(other) && o.GetName() == other.GetName() && (o.GetNamespace() == other.GetNamespace() || o.GetNamespace() == "")
}

func (o Object) sameKind(other *unstructured.Unstructured) bool {
	return o.GroupVersionKind().GroupKind() == other.GroupVersionKind().GroupKind()
}

// rank is lower for a plainer sample. Those that agree in its first three numbers are alike.
func (r *sampleReader) rank(o Object) []int {
	spec, _ := o.Object["spec"].(map[string]any)
	kind, _ := r.gate.catalog.Find(o.GroupVersionKind().GroupKind().String())
	return []int{
		last(o.Object["spec"] != nil && len(spec) == 0), last(path.Base(o.folder) != "samples"), last(o.GroupVersionKind().Version != kind.Version),
		strings.Count(filepath.ToSlash(o.Path), "/"), o.size,
	}
}

// ranked has the subjects by kind, the plainest first.
func (r *sampleReader) ranked() []Object {
	subjects := lists.Keep(r.all, r.isSubject)
	slices.SortStableFunc(subjects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(a.GetKind(), b.GetKind()), slices.Compare(r.rank(a), r.rank(b)))
	})
	return subjects
}

func (r *sampleReader) candidates() []Subject {
	subjects, places, counts := r.ranked(), map[*unstructured.Unstructured]int{}, map[string]int{}
	for _, o := range subjects {
		places[o.Unstructured] = counts[o.GetKind()]
		counts[o.GetKind()]++
	}
	// A project has most samples of the kind that matters most.
	slices.SortStableFunc(subjects, func(a, b Object) int {
		return cmp.Or(places[a.Unstructured]-places[b.Unstructured], counts[b.GetKind()]-counts[a.GetKind()])
	})
	return lists.Map(subjects[:min(mostCandidates, len(subjects))], r.subject)
}

// plainest takes, for each kind, the first few samples from the folder that has the best one.
func (r *sampleReader) plainest() (chosen []Object) {
	for _, o := range r.ranked() {
		taken := lists.Keep(chosen, func(other Object) bool { return o.sameKind(other.Unstructured) })
		if len(taken) == 0 || len(taken) < PerKind && o.folder == taken[0].folder && slices.Equal(r.rank(o)[:3], r.rank(taken[0])[:3]) &&
			!slices.ContainsFunc(taken, func(other Object) bool { return other.GetName() == o.GetName() }) {
			chosen = append(chosen, o)
		}
	}
	return chosen
}

// last is a key by which that for which it is true sorts last.
func last(is bool) int {
	if is {
		return 1
	}
	return 0
}

func (r *sampleReader) samples(subjects []Object) Samples {
	r.mendNamespaces()
	samples, used := Samples{All: r.all, Candidates: r.candidates(), Refused: slices.Clone(r.leftOut), kinds: r.gate.catalog}, map[string]bool{}
	for _, object := range r.all {
		if slices.ContainsFunc(subjects, func(subject Object) bool { return subject.Unstructured == object.Unstructured }) {
			subject := r.subject(object)
			samples.Subjects, used[object.Path] = append(samples.Subjects, subject), true
			for _, reference := range subject.References {
				used[reference.Path] = true
			}
		}
	}
	for _, object := range r.all {
		if !used[object.Path] && r.isSubject(object) {
			why := "the config's `samples` has no " + object.GetKind()
			if slices.ContainsFunc(subjects, func(subject Object) bool { return subject.sameKind(object.Unstructured) }) {
				why = "there is a better sample of the kind"
			}
			used[object.Path] = true
			r.leftOut = append(r.leftOut, Omission{Path: object.Path, Why: why})
		}
	}
	for _, object := range r.all {
		if !used[object.Path] {
			r.leftOut = append(r.leftOut, Omission{Path: object.Path, Why: "no sample that was taken refers to what is there"})
		}
	}
	samples.LeftOut = sentences(r.leftOut)
	return samples
}

// mendNamespaces moves the samples whose namespace would not exist to the run's.
func (r *sampleReader) mendNamespaces() {
	namespaces := []string{"", metav1.NamespaceDefault, metav1.NamespaceSystem}
	for _, object := range r.installed {
		if namespaces = append(namespaces, object.GetNamespace()); object.GetKind() == "Namespace" {
			namespaces = append(namespaces, object.GetName())
		}
	}
	for i, object := range r.all {
		if !slices.Contains(namespaces, object.GetNamespace()) {
			r.all[i].Changed = "in the run's namespace, as the manifests do not create " + object.GetNamespace()
			object.SetNamespace("")
		}
	}
}

func sentences(omissions []Omission) (lines []string) {
	var reasons []string
	paths := map[string][]string{}
	for _, o := range omissions {
		reasons = lists.Add(reasons, o.Why)
		paths[o.Why] = lists.Add(paths[o.Why], o.Path)
	}
	for _, why := range reasons {
		files := strings.Join(paths[why], " and ")
		if n := len(paths[why]); n > 2 {
			files = fmt.Sprintf("%s and %d more files", paths[why][0], n-1)
		}
		lines = append(lines, files+": "+why)
	}
	return lines
}
