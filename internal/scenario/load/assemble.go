package load

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/lists"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// scenario puts a scenario together from its own file, its config and what they name.
func (d *decoder) scenario(source *Source) *scenario.Scenario {
	d.declare(source.config)
	d.declare(source.doc)

	config := &scenario.Config{Dir: filepath.Dir(source.config.file)}
	d.document(source.config, config)
	s := &scenario.Scenario{Config: config}
	d.document(source.doc, s)
	s.Name = cmp.Or(s.Name, strings.TrimSuffix(filepath.Base(source.doc.file), filepath.Ext(source.doc.file)))
	if source.Sample != nil {
		setPrivate(s, source.Sample.Private)
	}
	if d.unset {
		return s
	}

	if s.Patience > 0 && s.Deadline == 0 {
		config.Deadline = 0 // the scenario's own word outranks the config's
	}
	s.Settings = merge(config.Settings, s.Settings)
	s.Clock, s.Patience = cmp.Or(d.files.options.Clock, s.Clock, scenario.Skip), cmp.Or(s.Patience, scenario.Duration(scenario.DefaultPatience))
	if s.Deadline = cmp.Or(source.timing.Deadline, d.files.options.Deadline, s.Deadline); s.Deadline > 0 {
		s.Patience = 0
	} else {
		s.Deadline = min(s.Patience, scenario.Duration(scenario.DefaultDeadline))
	}
	if restless := source.timing.Restless; restless > 0 && restless < s.Deadline {
		s.Deadline, s.Patience = restless, max(s.Patience, s.Deadline)
	}
	s.Quiet = cmp.Or(source.timing.Quiet, s.Quiet)
	s.Invariants = append(d.include(nil, s.Include, map[string]bool{}), s.Invariants...)
	if source.Sample != nil {
		config.Install, s.Kinds = source.Sample.OwnConfig().Install, source.Sample.Kinds
	} else {
		config.Install, source.installUses = d.install(config)
		s.Kinds = d.kinds(s)
	}
	maps.Copy(d.used, source.installUses)
	if s.StartsOn != nil && len(d.mistakes) == 0 {
		d.startOnBase(source, s)
	}
	d.check(s, source.Sample == nil)
	return s
}

func merge(config, own scenario.Settings) scenario.Settings {
	inherited := lists.Drop(config.Fakes, func(f scenario.Fake) bool {
		return slices.ContainsFunc(own.Fakes, func(mine scenario.Fake) bool { return mine.Name == f.Name })
	})
	merged := scenario.Settings{
		Deadline:  cmp.Or(own.Deadline, config.Deadline),
		Patience:  cmp.Or(own.Patience, config.Patience),
		Clock:     cmp.Or(own.Clock, config.Clock),
		Quiet:     cmp.Or(own.Quiet, config.Quiet),
		Kubelet:   cmp.Or(own.Kubelet, config.Kubelet, &scenario.Kubelet{Pace: scenario.Paced}),
		Cluster:   cmp.Or(own.Cluster, config.Cluster),
		Disable:   slices.Concat(config.Disable, own.Disable),
		Ignore:    slices.Concat(config.Ignore, own.Ignore),
		Mask:      slices.Concat(config.Mask, own.Mask),
		Admission: slices.Concat(config.Admission, own.Admission),
		Fakes:     slices.Concat(own.Fakes, inherited),
	}
	merged.UpgradeKeepsPods = config.UpgradeKeepsPods || own.UpgradeKeepsPods
	if merged.DefaultCommand = own.DefaultCommand; own.DefaultCommand == nil {
		merged.DefaultCommand = config.DefaultCommand
	}
	return merged
}

// include adds to invariants those of each file, once, however many others name it and by whatever links.
// finished is false for a file whose own includes are being read.
func (d *decoder) include(invariants []scenario.Invariant, paths []scenario.Path, finished map[string]bool) []scenario.Invariant {
	for _, path := range paths {
		target, err := filepath.EvalSymlinks(path.Abs)
		if err != nil {
			target = path.Abs // reading reports it
		}
		if done, seen := finished[target]; seen {
			if !done {
				d.addf(path.Pos, "%s includes itself", scenario.Display(path.Abs))
			}
			continue
		}
		finished[target] = false
		for _, doc := range d.readKind(path, "Invariants") {
			var file invariantsFile
			d.document(doc, &file)
			invariants = append(d.include(invariants, file.Include, finished), file.Invariants...)
		}
		finished[target] = true
	}
	return invariants
}

func (d *decoder) kinds(s *scenario.Scenario) kinds.Catalog {
	install := s.Config.Install
	crds := slices.DeleteFunc(applied(s), func(o scenario.Object) bool { return o.GetKind() != kinds.CRD })
	if s.Own != nil {
		return s.Kinds
	} else if len(crds) == 0 {
		return install.Kinds
	}
	catalog, err := kinds.Known(slices.Concat(install.Objects, crds.Unstructured()))
	if err != nil && install.Kinds != nil {
		d.addf(s.Pos.Of("steps"), "%v", err)
	}
	return catalog
}

// applied lists the objects that the steps apply, and do not expect to be refused.
func applied(s *scenario.Scenario) (objects scenario.Objects) {
	for _, step := range s.Steps {
		if step.Apply != nil && step.Refused == nil {
			objects = append(objects, *step.Apply...)
		}
	}
	return objects
}
