package scaffold

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const chartFile = "Chart.yaml"

func (t tree) isChart(dir string) bool { return t.has(path.Join(dir, chartFile)) }

func kustomizations(dirs ...string) []string {
	return lists.Map(dirs, func(dir string) string { return dir + "kustomization.y*ml" })
}

// at reads a file, a folder, a kustomization or a chart.
func (s *survey) at(name string, helm ...string) Manifest {
	key := fmt.Sprint(name, helm)
	if m, known := s.read[key]; known {
		return m
	}
	m := Manifest{Paths: []string{name}, Helm: helm, Reason: "it holds the controller's Deployment"}
	if s.isChart(name) {
		s.renderChart(&m)
	} else {
		s.readObjects(&m)
	}
	s.read[key] = m
	return m
}

func (s *survey) readObjects(m *Manifest) {
	var err error
	m.objects, err = load.ReadObjects(s.path(m.Paths[0]))
	switch {
	case s.has("config/crd") && !s.has("config/crd/bases") && (err != nil || m.Paths[0] == "config/default" && !m.hasCRDs()):
		m.problem = fmt.Sprintf("Run `make manifests`: %s does not exist yet.", s.path("config/crd/bases"))
	case err != nil:
		m.problem = fmt.Sprintf("The kustomization %s does not build. If it needs generated files, run `make manifests`. It says: %s", s.path(m.Paths[0]), rootCause(err))
	}
}

// rootCause is the last of the layers that kustomize wraps an error in.
func rootCause(err error) string {
	layers := strings.Split(firstLine(err), "': ")
	return strings.Trim(layers[len(layers)-1], "'")
}

// requiredValue finds the name of a value in `required "..." .Values.a.b` and in `.Values.a.b | required`.
var requiredValue = regexp.MustCompile(`required\s+"([^"]+)"\s+\$?\.Values\.([\w.]+)|\.Values\.([\w.]+)\s*\|\s*required\s+"([^"]+)"`)

// renderChart gives a chart the values that it demands, and turns its CRDs on where a value leaves them out.
func (s *survey) renderChart(m *Manifest) {
	dir := m.Paths[0]
	render := func(flags ...string) (err error) {
		m.objects, err = load.ReadChart(s.options.Output, s.dir, dir, slices.Concat(m.Helm, flags))
		return err
	}
	err := render()
	for err != nil {
		flag := "--set=" + s.demandedValue(dir, err) + "=example"
		if flag == "--set==example" || slices.Contains(m.Helm, flag) {
			break
		}
		m.Helm = append(slices.Clone(m.Helm), flag)
		err = render()
	}
	switch {
	case errors.Is(err, exec.ErrNotFound):
		m.problem = fmt.Sprintf("Install helm, which the chart %s needs.", s.path(dir))
	case err != nil:
		m.problem = fmt.Sprintf("The chart %s does not render. Give it values under `manifests`, as in `{path: %s, helm: [--set=NAME=VALUE]}`, or run `helm dependency build`. It says: %s", s.path(dir), dir, helmSays(err))
	case !m.hasCRDs():
		plain := m.objects
		for _, name := range s.crdSwitches(dir) {
			if flag := "--set=" + name + "=true"; render(flag) == nil && m.hasCRDs() {
				m.Helm = append(slices.Clone(m.Helm), flag)
				return
			}
		}
		m.objects = plain
	}
}

func helmSays(err error) string {
	_, said, found := strings.Cut(err.Error(), "Error: ")
	if !found {
		return firstLine(err)
	}
	return firstLine(errors.New(said))
}

// demandedValue names the value whose absence a chart's error complains of, or is "".
func (s *survey) demandedValue(chart string, complaint error) (name string) {
	_ = fs.WalkDir(s.fs(), path.Join(chart, "templates"), func(template string, _ fs.DirEntry, _ error) error { // what cannot be read demands nothing
		for _, match := range requiredValue.FindAllStringSubmatch(s.text(template), -1) {
			if strings.Contains(complaint.Error(), match[1]+match[4]) {
				name = match[2] + match[3]
			}
		}
		return nil
	})
	return name
}

// crdSwitches lists a chart's values that are false and speak of CRDs.
func (s *survey) crdSwitches(chart string) (names []string) {
	var values map[string]any
	_ = yaml.Unmarshal([]byte(s.text(path.Join(chart, "values.yaml"))), &values) // helm has read it
	var visit func(prefix string, values map[string]any)
	visit = func(prefix string, values map[string]any) {
		for _, key := range slices.Sorted(maps.Keys(values)) {
			if inner, isMap := values[key].(map[string]any); isMap {
				visit(prefix+key+".", inner)
			} else if values[key] == false && strings.Contains(strings.ToLower(prefix+key), "crd") {
				names = append(names, prefix+key)
			}
		}
	}
	visit("", values)
	return names
}

// localKustomizations lists the folders of those that would fetch nothing. One that another builds on comes after those that none does.
func (t tree) localKustomizations() []string {
	var dirs []string
	bases := map[string][]string{}
	for _, name := range t.files {
		var file struct{ Resources, Bases, Components []string }
		if strings.HasPrefix(path.Base(name), "kustomization.") && yaml.Unmarshal([]byte(t.text(name)), &file) == nil {
			dir := path.Dir(name)
			dirs = append(dirs, dir)
			bases[dir] = lists.Map(slices.Concat(file.Resources, file.Bases, file.Components), func(base string) string { return path.Join(dir, base) })
		}
	}
	var isLocal func(name string, depth int) bool
	isLocal = func(name string, depth int) bool {
		return t.has(name) && depth <= len(dirs) && !slices.ContainsFunc(bases[name], func(base string) bool { return !isLocal(base, depth+1) })
	}
	builtOn := slices.Concat(slices.Collect(maps.Values(bases))...)
	dirs = lists.Keep(dirs, func(dir string) bool { return isLocal(dir, 0) })
	slices.SortStableFunc(dirs, func(a, b string) int { return last(slices.Contains(builtOn, a)) - last(slices.Contains(builtOn, b)) })
	return dirs
}
