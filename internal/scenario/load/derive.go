package load

import (
	"cmp"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Value returns the scenario's own keys, in a form that needs no file but its config: what it
// applies and includes is written out. Variables stand in its text as ${NAME}. It has no knownFailure.
// Its steps are those of Sample, one for one, and each call returns a copy that is the caller's to change.
func (s *Source) Value() scenario.Scenario {
	d := s.reader(s.doc.file)
	var value scenario.Scenario
	d.document(s.doc, &value)
	value.Name = s.Sample.Name
	value.Invariants = append(d.include(nil, value.Include, map[string]bool{}), value.Invariants...)
	value.Include, value.KnownFailure = nil, nil
	return value
}

// reader returns a decoder of a file that leaves the source's variables standing in text.
func (s *Source) reader(file string) *decoder {
	d := s.files.decoder(sampleRunVars)
	d.file, d.standing = file, true
	d.declare(s.config)
	d.declare(s.doc)
	return d
}

// Derive writes a scenario with the source's config, and reads and checks it as if from the given
// file, which need not exist.
func (s *Source) Derive(value scenario.Scenario, file string) (*Source, error) {
	file = scenario.Absolute(file)
	value.ConfigFile = scenario.Path{Abs: s.config.file}
	return s.read(write(value, encoder{s.reader(file)}), file)
}

// Written is the text of a scenario, as it would be beside the source's config.
func (s *Source) Written(value scenario.Scenario) string {
	return string(write(value, encoder{s.reader(s.config.file)}))
}

// LoadText reads a scenario with the source's config as if from an absolute path. Unlike Derive, it
// finds every mistake that Load would, and knows the kinds that the steps install.
func (s *Source) LoadText(text []byte, file string) (*Source, error) {
	loaded, err := s.read(text, file)
	if err != nil {
		return loaded, err
	}
	d := s.files.decoder(sampleRunVars)
	loaded.Sample.Kinds = d.kinds(loaded.Sample)
	d.check(loaded.Sample, true)
	return loaded, d.err()
}

func (s *Source) read(text []byte, file string) (*Source, error) {
	documents, mistake := parse(file, text)
	if mistake != nil {
		return nil, mistake
	}
	derived := &Source{Sample: s.Sample, files: s.files, doc: documents[0], config: s.config, installUses: s.installUses, text: text}
	d := s.files.decoder(sampleRunVars)
	derived.Sample, derived.used = d.scenario(derived), d.used
	return derived, d.err()
}

// Text is what the file of a derived source would hold.
func (s *Source) Text() []byte { return s.text }

// Timing replaces a scenario's deadline and its final silence, where they are set.
type Timing struct {
	Deadline, Quiet scenario.Duration
	// Restless shortens the real time for a run that does not come to rest, and leaves the time that may be skipped as it is.
	Restless scenario.Duration
}

// Timing is what WithTiming gave the source.
func (s *Source) Timing() Timing { return s.timing }

// WithTiming returns a source that runs with other times. Its text stays as it is.
func (s *Source) WithTiming(timing Timing) *Source {
	timed, sample := *s, *s.Sample
	sample.Deadline, sample.Quiet = cmp.Or(timing.Deadline, sample.Deadline), cmp.Or(timing.Quiet, sample.Quiet)
	timed.Sample, timed.timing = &sample, timing
	return &timed
}
