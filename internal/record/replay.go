package record

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/record/convert"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

const (
	// ApartDir is the folder, within that of the scenarios, for those that did not pass. Hidden folders are not run.
	ApartDir = ".failed"
	// mostRefuted bounds the replays of one scenario. After so many assertions have failed, the rest go untried.
	mostRefuted = 4
	// A replay gives an assertion twice the time that it took in the session, and this much more.
	assertSlack = 2 * time.Second
)

// A Writer replays drafts and writes them.
type Writer struct {
	// Source has the config, and Session the secrets to hide.
	Source  *load.Source
	Session *history.History
	// Dir is absolute.
	Dir string
	// Replay makes one run.
	Replay func(context.Context, *load.Source) *finished.Run
}

// Kept is what became of a draft. Its texts hold no secrets.
type Kept struct {
	File string
	// Reason is why it is set apart, or "" if it passed.
	Reason string
	Steps  int
	// Refuted has the assertions that were left out, as they did not hold on replay.
	Refuted []string
}

// Keep replays a draft, and writes it to a new file. When ctx has ended, it is written apart without a replay.
func (w *Writer) Keep(ctx context.Context, draft convert.Draft) (kept Kept, err error) {
	value, file := draft.Scenario, filepath.Join(w.Dir, draft.Name+".yaml")
	value.Steps = slices.Clone(value.Steps)
	source, reason := w.prove(ctx, &value, file, 2*draft.LongestWait+assertSlack, &kept.Refuted)
	secrets := redact.In(source.Sample, w.Session)
	if len(kept.Refuted) > 0 {
		value.Comment = append(slices.Clip(value.Comment), "Left out, as a replay did not bear it out: "+strings.Join(kept.Refuted, "; ")+".")
	}
	text, err := w.text(value, file)
	if err != nil {
		return kept, err
	}
	hidden := secrets.StandIns(text)
	if reason == "" && hidden != text {
		if why := w.try(ctx, hidden, file); why != "" {
			reason = "it passes with its true secrets, which --set must give; with stand-ins, " + why
		}
	}
	if reason != "" {
		kept.Reason, file = secrets.Text(reason), filepath.Join(w.Dir, ApartDir, filepath.Base(file))
		value.Comment = slices.Concat([]string{"Set apart: " + kept.Reason}, value.Comment)
		if text, err = w.text(value, file); err != nil {
			return kept, err
		}
		hidden, _ = secrets.Scenario(text)
	}
	kept.Steps = len(value.Steps)
	kept.File, err = create(file, hidden)
	return kept, err
}

// text also writes a scenario that has mistakes.
func (w *Writer) text(value scenario.Scenario, file string) (string, error) {
	source, err := w.Source.Derive(value, file)
	if source == nil {
		return "", fmt.Errorf("writing %s: %w", scenario.Display(file), err)
	}
	return string(source.Text()), nil
}

// prove replays a scenario, leaving out what fails of its assertions, and says why it does not pass, or "".
func (w *Writer) prove(ctx context.Context, value *scenario.Scenario, file string, patience time.Duration, refuted *[]string) (_ *load.Source, reason string) {
	for {
		text, err := w.text(*value, file)
		if err != nil {
			return w.Source, err.Error()
		}
		source, err := w.Source.LoadText([]byte(text), file)
		if err != nil {
			return source, err.Error()
		}
		// A short deadline refutes quickly, and what passes within it would with more time too.
		result := w.Replay(ctx, source.WithTiming(load.Timing{Deadline: min(scenario.Duration(patience), source.Sample.Deadline)}))
		if result.Verdict() != oracle.Pass && failedAssertion(result, value.Steps) < 0 {
			result = w.Replay(ctx, source)
		}
		failed := failedAssertion(result, value.Steps)
		if failed < 0 || ctx.Err() != nil {
			return source, reasonOf(ctx, result)
		}
		if part := narrowed(value.Steps[failed].Assert, result.Scenario.Steps[failed].Assert, result.History.Final()); part != nil && !saysNothing(part, value.Steps) {
			value.Steps[failed].Assert = part
			continue
		}
		last := failed
		if len(*refuted) == mostRefuted {
			last = len(value.Steps) - 1
		}
		steps := value.Steps
		value.Steps = nil
		for i, step := range steps {
			if failed <= i && i <= last && step.Assert != nil {
				*refuted = append(*refuted, step.String())
			} else {
				value.Steps = append(value.Steps, step)
			}
		}
	}
}

// try replays a scenario's text, and says why it does not pass, or "".
func (w *Writer) try(ctx context.Context, text, file string) (reason string) {
	source, err := w.Source.LoadText([]byte(text), file)
	if err != nil {
		return err.Error()
	}
	return reasonOf(ctx, w.Replay(ctx, source))
}

// failedAssertion is the index of the assertion at which a run stopped, or -1.
func failedAssertion(r *finished.Run, steps []scenario.Step) int {
	if r.Err != nil || r.History == nil {
		return -1
	}
	taken := -1
	for _, e := range r.History.Entries {
		switch {
		case e.Step == nil:
		case !e.Step.Failed():
			taken++
		case e.Step.Broken != "" && taken < len(steps) && steps[taken].Assert != nil:
			return taken
		}
	}
	return -1
}

// reasonOf hides the replay's own secrets, which the session's need not be.
func reasonOf(ctx context.Context, r *finished.Run) string {
	secrets := redact.In(r.Source.Sample, r.History)
	switch verdict := r.Verdict(); {
	case verdict == oracle.Pass:
		return ""
	case ctx.Err() != nil:
		return "its replay was interrupted"
	case verdict == oracle.Violated:
		return "its replay breaks " + r.Violations[0].Invariant + ": " + secrets.Text(r.Violations[0].Message)
	case verdict == oracle.Inconclusive:
		return "its replay is inconclusive: " + secrets.Text(r.Doubts[0].Message)
	case verdict == oracle.Skipped:
		return "it cannot be replayed here: " + r.Skip
	}
	return "its replay failed: " + secrets.Text(r.Err.Error())
}
