package hunt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
)

// Starts are what a hunt starts from.
type Starts struct {
	// FromSamples has a scenario for each sample, that only creates it. Scenarios are the user's own, and Known their known failures.
	FromSamples, Scenarios, Known []*load.Source
	// Reserves are like FromSamples. One is tried only when no sample of its kind could be hunted.
	Reserves []*load.Source
	// Samples lend their values to others of their kind. Spare are those that a subject may need without naming them.
	Samples, Spare scenario.Objects
	// LeftOut says which samples are not used, and why. Refused has those that the API server would not take.
	LeftOut []string
	Refused []coverage.Sample
	// Named has the files that the user named one by one, by their absolute paths.
	Named []string
}

// Sources lists all that may be run.
func (s Starts) Sources() []*load.Source {
	return slices.Concat(s.FromSamples, s.Scenarios, s.Known, s.Reserves)
}

// Find reads the samples and the scenarios at some paths or, with none, those of the project in the working directory.
func Find(paths []string, options load.Options) (s Starts, err error) {
	set, stubs := options.Set, map[string]*load.Source{}
	// A variable may be used by samples alone, which are read later.
	read := func(paths ...string) ([]*load.Source, error) {
		sources, err := load.Load(paths, options)
		if sources != nil {
			return sources, nil
		}
		return nil, err
	}
	samples := map[*load.Source][]string{}
	var projects []*load.Source
	for _, given := range paths {
		info, err := os.Stat(given)
		if err != nil {
			return s, err
		}
		if !info.IsDir() {
			s.Named = append(s.Named, scenario.Absolute(given))
		}
		stub, err := configured(given, &options, stubs, read)
		if files := load.ScenarioFiles(given); len(files) > 0 {
			sources, err := read(given)
			if err != nil {
				return s, err
			}
			s.add(sources)
			stub = sources[0]
		} else if err != nil {
			return s, err
		} else {
			samples[stub] = append(samples[stub], given)
		}
		if !slices.Contains(projects, stub) {
			projects = append(projects, stub)
		}
	}
	if len(paths) == 0 {
		stub, err := configured(".", &options, stubs, read)
		if err != nil {
			return s, err
		}
		config := stub.Sample.Config
		projects = append(projects, stub)
		found := scaffold.FindSamples(scenario.Display(config.Dir), config)
		if err := s.addSamples(stub, found, false); err != nil {
			return s, err
		}
		if len(config.Samples) == 0 {
			s.Reserves = reserves(stub, found)
		}
	}
	for _, project := range projects {
		config := project.Sample.Config
		if given := samples[project]; len(given) > 0 {
			if err := s.addSamples(project, scaffold.SamplesAt(given, config.Install.Objects), true); err != nil {
				return s, err
			}
		}
		s.addOwn(config, len(paths) == 0, read)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		if !slices.ContainsFunc(slices.Concat(projects, s.Sources()), func(source *load.Source) bool { return source.Uses(name) }) {
			err = errors.Join(err, fmt.Errorf("--set %s: nothing uses ${%[1]s}", name))
		}
	}
	return s, err
}

func (s *Starts) add(sources []*load.Source) {
	for _, source := range sources {
		list := &s.Scenarios
		if source.Sample.KnownFailure != nil {
			list = &s.Known
		}
		if !slices.ContainsFunc(*list, func(have *load.Source) bool {
			return have.File() == source.File() && have.Sample.Name == source.Sample.Name
		}) {
			*list = append(*list, source)
		}
	}
}

// addOwn looks beside a config for its known failures and, if all is set, for its other scenarios too.
func (s *Starts) addOwn(config *scenario.Config, all bool, read func(...string) ([]*load.Source, error)) {
	for _, file := range load.ScenarioFiles(config.Dir) {
		if text, _ := os.ReadFile(file); !all && !strings.Contains(string(text), "knownFailure") {
			continue
		}
		sources, err := read(file)
		if err != nil {
			why, _, _ := strings.Cut(err.Error(), "\n")
			s.LeftOut = append(s.LeftOut, why)
		}
		s.add(slices.DeleteFunc(sources, func(source *load.Source) bool {
			return source.Sample.Config.Pos.File != config.Pos.File || !all && source.Sample.KnownFailure == nil
		}))
	}
}

// configured returns an empty scenario that has the config for a path. Where there is none, the options may have the text of one.
func configured(path string, options *load.Options, stubs map[string]*load.Source, read func(...string) ([]*load.Source, error)) (*load.Source, error) {
	path, here := scenario.Absolute(path), scenario.Absolute(".")
	config := cmp.Or(options.Config, load.NearestConfig(path), load.NearestConfig(here))
	if options.Texts = maps.Clone(options.Texts); options.Texts == nil {
		options.Texts = map[string][]byte{}
	}
	if config == "" {
		config = filepath.Join(here, scaffold.ConfigFile)
		if options.Texts[config] == nil {
			return nil, errors.New("there is no unsettle.yaml in this folder or above it; `unsettle init` writes one")
		}
	}
	config = scenario.Absolute(config)
	if stubs[config] == nil {
		stub := config + ".hunt"
		options.Texts[stub] = load.Stub(config)
		sources, err := read(stub)
		if err != nil {
			return nil, err
		}
		stubs[config] = sources[0]
	}
	return stubs[config], nil
}

// addSamples makes a scenario of each subject that no other refers to. Samples that the user named are all meant to be there.
func (s *Starts) addSamples(project *load.Source, samples scaffold.Samples, named bool) error {
	s.LeftOut = append(s.LeftOut, slices.DeleteFunc(slices.Clone(samples.LeftOut), func(why string) bool { return named && strings.Contains(why, "refers to") })...)
	for _, refused := range samples.Refused {
		if refused.Custom || slices.Contains(s.Named, scenario.Absolute(refused.Path)) {
			s.Refused = append(s.Refused, coverage.Sample{Name: refused.Path, Named: slices.Contains(s.Named, scenario.Absolute(refused.Path)), Why: refused.Why})
		}
	}
	var builtIn scenario.Objects
	for _, sample := range samples.All {
		o := scenario.Object{Unstructured: sample.Unstructured}
		if s.Samples = append(s.Samples, o); s.Spare.Index(o.Unstructured) < 0 {
			s.Spare = append(s.Spare, o)
		}
		if named && !scenario.IsCustom(o.Unstructured) && o.GetKind() != "Namespace" {
			builtIn = append(builtIn, o)
		}
	}
	for _, subject := range samples.Subjects {
		if slices.ContainsFunc(samples.Subjects, func(other scaffold.Subject) bool {
			return holds(other.References, subject.Object) && !holds(subject.References, other.Object)
		}) {
			continue
		}
		if err := s.addScenario(project, slices.Concat(builtIn, subject.Objects()), subject.Path); err != nil {
			return err
		}
	}
	if len(samples.Subjects) == 0 && len(builtIn) > 0 && len(samples.LeftOut) <= 1 { // a controller of Kubernetes' own kinds
		return s.addScenario(project, builtIn, samples.All[0].Path)
	}
	return nil
}

func holds(objects []scaffold.Object, o scaffold.Object) bool {
	return slices.ContainsFunc(objects, func(other scaffold.Object) bool { return other.Unstructured == o.Unstructured })
}

func (s *Starts) addScenario(project *load.Source, objects scenario.Objects, file string) error {
	source, err := creating(project, objects, file)
	if err == nil {
		s.FromSamples = append(s.FromSamples, source)
	}
	return err
}

// creating returns the scenario that only creates some objects.
func creating(project *load.Source, objects scenario.Objects, file string) (*load.Source, error) {
	value := scenario.Scenario{Name: strings.ToLower(objects[len(objects)-1].GetKind()), Steps: []scenario.Step{{Apply: &objects}}}
	return project.Derive(value, file)
}
