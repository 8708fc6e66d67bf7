package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/backend/counters"
	"github.com/unsettle-k8s/unsettle/internal/campaign"
	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search/hunt"
)

func newHuntCommand() *cobra.Command {
	var flags searchFlags
	cmd := &cobra.Command{
		Use:   "hunt [PATH...]",
		Short: "Look for bugs, with no scenario and no assertion",
		Long: `hunt writes the scenarios. From your samples it makes other inputs, changes them,
disturbs what is around them, lets time pass and injects faults, and judges the
runs by comparing them. Each finding is written to found/ under --out, as a
scenario that fails under "unsettle run" until the bug is fixed.

A PATH is a file or a folder, of samples or of scenarios. With none, it takes the
project's. With no config, it writes one as "unsettle init" would.

A hunt goes on from where the last one with the same --out ended.

With --base, each story is run on that release too, which is also upgraded. Only
what is new fails. The budget is then three minutes after the builds, unless given,
and up to seven more to confirm a failure that seems new.`,
		Example: `  unsettle hunt
  unsettle hunt config/samples --budget 2m --fail-fast
  unsettle hunt --base origin/main
  unsettle hunt scenarios --budget 1h --shard 2/3`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return flags.hunt(cmd.Context(), paths, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd, "10m", "end the whole command within this `time`", "stories", "the order of the stories, and which values are tried together")
	cmd.Flags().BoolVar(&flags.afresh, "afresh", false, "do not go on from the corpus that earlier hunts left under --out")
	flags.base.register(cmd)
	return cmd
}

func (f *searchFlags) hunt(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	loop, err := f.loop(began)
	if err != nil {
		return err
	}
	if err := f.workOutConfig(ctx, paths, loop.Until, stderr); err != nil {
		return err
	}
	starts, err := f.starts(paths)
	if err != nil {
		return printable(err)
	}
	if len(starts.FromSamples)+len(starts.Scenarios) == 0 {
		fmt.Fprintln(stderr, "There is no sample to start from. Name a file with one of your objects: unsettle hunt FILE")
		if printList(stderr, "Left out:", starts.LeftOut); len(starts.LeftOut) > 0 {
			return exitInconclusive
		}
		return exitUsage
	}
	onBase, err := f.onBase(ctx, starts.Sources()[0])
	if err != nil {
		return printable(err)
	}
	s, err := f.session(starts.Sources(), stdout, stderr)
	if err != nil {
		return err
	}
	s.halved = onBase != nil
	if err := s.startWithin(ctx, loop.Until); err != nil {
		return err
	}
	defer s.pool.Close()
	s.pool.Meter = &counters.Meter{}
	if onBase != nil {
		if !f.given("budget") {
			loop.Until = time.Time{}
			loop.Overtime = comparingOvertime
		}
		if err := s.buildBoth(ctx, onBase, loop.Until); err != nil {
			s.output.Release()
			return err
		}
		loop.Until = cmp.Or(loop.Until, time.Now().Add(comparingBudget))
	}

	progress := &huntProgress{progress: newProgress(stderr, ""), until: loop.Until, hasBase: onBase != nil, tried: map[coverage.Family]int{}}
	loop.StopAtFirst = f.failFast
	c := campaign.Campaign{
		Pool: s.pool, Afresh: f.afresh, Loop: loop, Hunt: hunt.Options{Starts: starts, OnBase: onBase, Tried: progress.count}, Output: s.output, Report: &s.report, AllowSkips: f.allowSkips,
		Replay: func(file string, uses func(string) bool) string { return f.replayFile(file, uses) },
		Found: func(finding report.Finding, run *report.Run) {
			progress.around(finding, func() {
				if fmt.Fprint(stdout, finding.Headline()); finding.Known == "" {
					s.print(run)
					fmt.Fprint(stdout, finding.HowToAccept())
				}
			})
			s.checkpoint(nil)
		},
	}
	stop := progress.start()
	failed, unsaved := c.Run(ctx)
	stop()
	s.checkpoint(unsaved)
	for _, run := range failed {
		s.print(run)
	}
	fmt.Fprint(stdout, s.report.Hunt)
	return s.finishSearch(ctx, began)
}

// starts reads the samples, and the scenarios that the flags select.
func (f *searchFlags) starts(paths []string) (starts hunt.Starts, err error) {
	options, selected, err := f.loading()
	if err != nil {
		return starts, err
	}
	if starts, err = hunt.Find(paths, options); err != nil || len(starts.FromSamples)+len(starts.Scenarios) == 0 {
		return starts, err
	}
	var errs [2]error
	for i, sources := range []*[]*load.Source{&starts.FromSamples, &starts.Scenarios} {
		if len(*sources) > 0 {
			*sources, errs[i] = selected(*sources)
		}
	}
	if len(starts.FromSamples)+len(starts.Scenarios) == 0 {
		return starts, errors.Join(errs[:]...)
	}
	return starts, nil
}

// A huntProgress shows the time left, the stories by family and the findings so far.
type huntProgress struct {
	*progress
	until   time.Time
	hasBase bool

	mu       sync.Mutex
	tried    map[coverage.Family]int
	findings int
}

func (p *huntProgress) count(story coverage.Story) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tried[story.Family]++
}

// around takes the live line away while a finding is printed.
func (p *huntProgress) around(finding report.Finding, print func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clear(); finding.Known == "" {
		p.findings++
	}
	print()
}

func (p *huntProgress) start() (stop func()) {
	done, ticker := make(chan struct{}), time.NewTicker(time.Second)
	var showing sync.WaitGroup
	showing.Go(func() {
		for {
			p.draw()
			select {
			case <-ticker.C:
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		showing.Wait()
		ticker.Stop()
		p.clear()
	}
}

func (p *huntProgress) draw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	var families []string
	for _, family := range coverage.FamiliesOf(p.hasBase) {
		families = append(families, fmt.Sprint(p.tried[family], " ", family))
	}
	left := max(0, time.Until(p.until).Round(time.Second))
	p.write("hunting", escape.Terminal(fmt.Sprintf("%v left, %s; %s", left, report.Count(p.findings, "finding"), strings.Join(families, ", "))))
}
