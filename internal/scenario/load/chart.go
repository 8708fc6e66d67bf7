package load

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const chartFile = "Chart.yaml"

// An Output runs a command in a folder, and returns what it prints.
type Output = func(ctx context.Context, dir string, command ...string) ([]byte, error)

// ReadChart reads a chart below a folder, as a config in that folder would.
func ReadChart(output Output, dir, chart string, flags []string) ([]*unstructured.Unstructured, error) {
	chart = scenario.Absolute(filepath.Join(dir, chart))
	text, err := renderChart(output, dir, chart, flags)
	if err != nil {
		return nil, err
	}
	return parseObjects("the output of helm", text)
}

// renderChart runs helm in dir on a folder of links to the chart's files, so that its dependencies can be put there.
func renderChart(output Output, dir, chart string, flags []string) ([]byte, error) {
	twin, err := os.MkdirTemp("", "unsettle-chart")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(twin)
	name, err := linkChart(chart, twin)
	if err != nil {
		return nil, err
	}
	return output(context.Background(), dir, slices.Concat([]string{"helm", "template", strings.ToLower(name), twin, "--include-crds"}, flags)...)
}

// linkChart fetches nothing. It takes the dependencies that are there or in a local folder, and leaves the others out.
func linkChart(chart, twin string) (name string, err error) {
	var description map[string]any
	text, err := os.ReadFile(filepath.Join(chart, chartFile))
	if err = errors.Join(err, yaml.Unmarshal(text, &description)); err != nil {
		return "", err
	}
	subcharts := filepath.Join(twin, "charts")
	err = errors.Join(os.Mkdir(subcharts, 0o700), linkEntries(filepath.Join(chart, "charts"), subcharts), linkEntries(chart, twin))
	if dependencies, has := description["dependencies"].([]any); has {
		description["dependencies"] = slices.DeleteFunc(dependencies, func(item any) bool {
			dependency, _ := item.(map[string]any)
			return !linkDependency(dependency, chart, subcharts)
		})
	}
	text, _ = yaml.Marshal(description) // it was read from YAML
	name, _ = description["name"].(string)
	return name, errors.Join(err, os.WriteFile(filepath.Join(twin, chartFile), text, 0o600))
}

func linkDependency(dependency map[string]any, chart, subcharts string) bool {
	name, _ := dependency["name"].(string)
	repository, _ := dependency["repository"].(string)
	entries, _ := os.ReadDir(subcharts) // it has just been made
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name || strings.HasPrefix(e.Name(), name+"-") }) {
		return true
	}
	folder, isLocal := strings.CutPrefix(repository, "file://")
	return isLocal && os.Symlink(filepath.Join(chart, folder), filepath.Join(subcharts, filepath.Base(name))) == nil
}

func linkEntries(from, to string) (err error) {
	entries, _ := os.ReadDir(from) // a chart need have no subcharts
	for _, entry := range entries {
		if link := filepath.Join(to, entry.Name()); entry.Name() != chartFile && !exists(link) {
			err = errors.Join(err, os.Symlink(filepath.Join(from, entry.Name()), link))
		}
	}
	return err
}
