package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/scaffold"
	"github.com/unsettle-k8s/unsettle/internal/tryout"
)

var errNothingWritten = environmental{errors.New("interrupted; nothing was written")}

// workOutConfig tries the project in the working directory, if a hunt has no config, and writes the one that works.
func (f *searchFlags) workOutConfig(ctx context.Context, paths []string, end time.Time, stderr io.Writer) error {
	options, _, err := f.loading()
	if err != nil {
		return printable(err)
	}
	if !tryout.IsNeeded(paths, options) {
		return nil
	}
	trying := ctx
	// With a base, the default budget begins after the builds.
	if !end.IsZero() && (f.given("budget") || !f.hasBase()) {
		var cancel func()
		trying, cancel = context.WithDeadline(ctx, end)
		defer cancel()
	}
	plan, err := tryout.ForHunt(trying, tryout.Options{Load: options, Subjects: paths, Progress: stderr})
	_, isStuck := errors.AsType[tryout.Obstacle](err)
	switch {
	case ctx.Err() != nil:
		return errNothingWritten
	case isStuck:
		fmt.Fprintf(stderr, "\n%v\n", err)
		return exitInconclusive
	case err != nil:
		return printable(err)
	case f.hasBase(): // the working tree must stay as it is
		path := scenario.Absolute(scaffold.ConfigFile)
		f.texts = map[string][]byte{path: plan.Config()}
		fmt.Fprint(stderr, "To keep a finding, write this config with `unsettle init`.\n\n")
		return nil
	}
	if err := scaffold.WriteConfig(".", plan); err != nil {
		return environmental{err}
	}
	fmt.Fprint(stderr, "Wrote unsettle.yaml. Commit it with the found files that you keep.\n\n")
	return nil
}
