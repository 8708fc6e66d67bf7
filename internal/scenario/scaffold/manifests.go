package scaffold

import (
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
	"github.com/unsettle-k8s/unsettle/internal/scenario/recipe"
)

// A Manifest is one way to install the project, or a part of it.
type Manifest struct {
	Paths []string
	// Helm has the flags for a chart, which is then the one path.
	Helm   []string
	Reason string

	objects []*unstructured.Unstructured
	// problem says why it could not be read, and what may help.
	problem string
}

func (m Manifest) String() string {
	if len(m.Paths) > 2 {
		return fmt.Sprintf("%s and %d more files", m.Paths[0], len(m.Paths)-1)
	}
	return strings.Join(m.Paths, " and ")
}

func (m Manifest) hasCRDs() bool    { return len(ofKind(m.objects, kinds.CRD)) > 0 }
func (m Manifest) hasManager() bool { return len(project.Workloads(m.objects)) > 0 }

// A survey reads a tree's manifests, each at most once.
type survey struct {
	tree
	options Options
	read    map[string]Manifest
}

// manifests offers the sets that would install the project, the likeliest first, each with what the user must do about it.
// Of those that are equally likely, one that has its CRDs goes first. The last is for a project with no Deployment.
func (t tree) manifests(options Options) iter.Seq2[[]Manifest, []string] {
	s := &survey{t, options, map[string]Manifest{}}
	return func(yield func([]Manifest, []string) bool) {
		var broken []Manifest
		seen, hasManager := map[string]bool{}, false
		for _, tier := range s.tiers() {
			var lacking []Manifest
			for m := range tier {
				switch {
				case seen[m.String()]:
				case m.problem != "":
					broken = append(broken, m)
				case !m.hasManager():
				case !m.hasCRDs():
					lacking = append(lacking, m)
				case !yield([]Manifest{m}, problemOf(broken)):
					return
				}
				seen[m.String()], hasManager = true, hasManager || m.hasManager()
			}
			for _, m := range lacking {
				if !yield(append(s.crdsFor(m), m), problemOf(broken)) {
					return
				}
			}
		}
		if !hasManager {
			yield(s.withoutManager(broken))
		}
	}
}

// problemOf tells of the likeliest manifests that could not be read.
func problemOf(broken []Manifest) []string {
	if len(broken) == 0 {
		return nil
	}
	return []string{broken[0].problem}
}

func (s *survey) tiers() []iter.Seq[Manifest] {
	return []iter.Seq[Manifest]{s.told, s.usual, s.deep(false), s.deep(true)}
}

// crdsFor finds the likeliest CRDs of the groups that a manager's roles name.
func (s *survey) crdsFor(manager Manifest) []Manifest {
	groups := project.GrantedGroups(manager.objects)
	for _, tier := range s.tiers() {
		for m := range tier {
			if crds := s.onlyCRDs(m); crds.definesAny(groups) {
				return []Manifest{crds}
			}
		}
	}
	return nil
}

// definesAny takes no groups for all.
func (m Manifest) definesAny(groups []string) bool {
	return slices.ContainsFunc(ofKind(m.objects, kinds.CRD), func(crd *unstructured.Unstructured) bool {
		_, group, _ := strings.Cut(crd.GetName(), ".")
		return len(groups) == 0 || slices.Contains(groups, group) || slices.Contains(groups, "*")
	})
}

// onlyCRDs keeps, of plain files, those that have CRDs. It keeps nothing that would bring a second manager.
func (s *survey) onlyCRDs(m Manifest) Manifest {
	crds := Manifest{Helm: m.Helm, Reason: "the CRDs are there"}
	if !m.hasManager() && len(ofKind(m.objects, kinds.CRD)) == len(m.objects) {
		crds.Paths, crds.objects = m.Paths, m.objects
		return crds
	}
	for _, name := range m.Paths {
		if part := s.at(name, m.Helm...); part.hasCRDs() && !part.hasManager() {
			crds.Paths, crds.objects = append(crds.Paths, name), append(crds.objects, part.objects...)
		}
	}
	return crds
}

func (s *survey) withoutManager(broken []Manifest) (manifests []Manifest, toDo []string) {
	manifests = s.crdsFor(Manifest{})
	switch {
	case len(broken) > 0:
		return append(manifests, broken[0]), problemOf(broken)
	case len(manifests) == 0:
		return nil, []string{fmt.Sprintf("Found no kustomization, chart or folder of manifests. List your CRDs, RBAC and webhooks under `manifests` in %s.", s.path(ConfigFile))}
	}
	return manifests, nil
}

// told has what the Makefile installs: each kustomization or chart, the last first, and then all the plain files together.
func (s *survey) told(yield func(Manifest) bool) {
	makefile := recipe.ReadMakefile(s.fs(), ".")
	for _, target := range []string{"deploy", "install"} {
		reason, plain := fmt.Sprintf("`make %s` installs that", target), Manifest{}
		var whole []Manifest
		for _, install := range recipe.Installs(s.fs(), makefile.Commands(target)) {
			m := s.at(install.Path, install.Helm...)
			if s.isChart(install.Path) || recipe.IsKustomization(s.fs(), install.Path) {
				whole = slices.Insert(whole, 0, m)
			} else if m.problem == "" && !slices.Contains(plain.Paths, install.Path) && !slices.ContainsFunc(m.objects, isCustom) {
				plain.Paths, plain.objects = append(plain.Paths, install.Path), append(plain.objects, m.objects...)
			}
		}
		for _, m := range append(whole, plain) {
			if m.Reason = reason; !yield(m) {
				return
			}
		}
	}
}

// usual has the kustomizations, the charts and the folders that are where most projects keep them.
func (s *survey) usual(yield func(Manifest) bool) {
	kustomized := s.glob(kustomizations("config/default/", "*/default/", "*/*/default/", "config/install*/", "", "deploy/", "manifests/", "config/crd/")...)
	for _, name := range slices.Concat(kustomized, s.glob(chartFile, "*/"+chartFile, "*/*/"+chartFile, "*/*/*/"+chartFile)) {
		if !isSample(name) && !isForTests(name) && !yield(s.at(path.Dir(name))) {
			return
		}
	}
	for _, dir := range []string{"deploy", "manifests", "install", "k8s", "kubernetes", "dist", "artifacts", "config", "crds", "crd", "."} {
		if !yield(s.plain(dir, true)) {
			return
		}
	}
}

// deep has all the others: those that are for tests, or those that are not.
func (s *survey) deep(forTests bool) iter.Seq[Manifest] {
	return func(yield func(Manifest) bool) {
		fits := func(dir string) bool { return isForTests(dir+"/") == forTests }
		folders := lists.Add([]string(nil), lists.Map(lists.Keep(s.files, isYAML), path.Dir)...)
		for _, dir := range slices.Concat(s.localKustomizations(), lists.Keep(folders, s.isChart)) {
			if fits(dir) && !yield(s.at(dir)) {
				return
			}
		}
		for _, dir := range lists.Keep(folders, fits) {
			if !yield(s.plain(dir, false)) {
				return
			}
		}
	}
}

// plain takes a folder's one file that installs everything, or else all its files that hold no custom object and repeat no other.
func (s *survey) plain(dir string, below bool) Manifest {
	all := Manifest{Reason: "it holds the controller's Deployment"}
	for _, name := range s.objectFiles(func(name string) bool { return path.Dir(name) == dir || below && strings.HasPrefix(name, dir+"/") }) {
		file := s.at(name)
		switch {
		case file.problem != "" || s.mayBePatch(name) && !file.hasCRDs() || all.hasAll(file.objects):
		case file.hasCRDs() && file.hasManager():
			return file
		case file.hasCRDs() || (!below || !isSample(name)) && (file.hasManager() || !slices.ContainsFunc(file.objects, isCustom)):
			all.Paths, all.objects = append(all.Paths, name), append(all.objects, file.objects...)
		}
	}
	if dir != "." && slices.Equal(all.Paths, s.glob(dir+"/*")) {
		all.Paths = []string{dir}
	}
	return all
}

func (m Manifest) hasAll(objects []*unstructured.Unstructured) bool {
	return !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool {
		return !slices.ContainsFunc(m.objects, Object{Unstructured: o}.is)
	})
}

// mayBePatch reports whether the file is one of a kustomization's, and so perhaps half an object.
func (t tree) mayBePatch(name string) bool {
	return strings.Contains(name, "patch") || recipe.IsKustomization(t.fs(), path.Dir(name))
}
