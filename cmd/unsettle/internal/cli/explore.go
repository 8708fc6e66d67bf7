package cli

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/unsettle-k8s/unsettle/internal/campaign"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/report/escape"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
	"github.com/unsettle-k8s/unsettle/internal/search"
)

const (
	// A scenario that makes the controller do something new gets this many times the time of one that does not.
	noveltyWeight = 4
	// shortestTurn is the least time in which a scenario can be learned, and a fault tried in it.
	shortestTurn = 30 * time.Second
)

func newExploreCommand() *cobra.Command {
	var flags searchFlags
	cmd := &cobra.Command{
		Use:   "explore PATH...",
		Short: "Search for faults that break a passing scenario",
		Long: `explore runs each scenario as written to learn its fault points, and then tries
a fault at each. What fails is replayed, shrunk, and written to found/ under
--out as a scenario of its own.`,
		Example: `  unsettle explore scenarios/lifecycle.yaml
  unsettle explore scenarios/lifecycle.yaml --budget 20m --shard 2/3`,
		Args: needPaths,
		RunE: func(cmd *cobra.Command, paths []string) error {
			return flags.explore(cmd.Context(), paths, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	flags.register(cmd, "", "end the whole command within this `time`, going on to pairs of faults (default: every single fault)", "faults", "the order in which pairs are tried")
	return cmd
}

func (f *searchFlags) explore(ctx context.Context, paths []string, stdout, stderr io.Writer) error {
	began := time.Now()
	options, err := f.loop(began)
	if err != nil {
		return err
	}
	s, err := f.open(paths, stdout, stderr)
	if err != nil {
		return err
	}
	end := options.Until
	if err := s.startWithin(ctx, end); err != nil {
		return err
	}
	defer s.pool.Close()
	s.skip(func(source *load.Source) string {
		if known := source.Sample.KnownFailure; known != nil {
			return "only a passing scenario can be explored, and this is a known failure: " + known.Link
		}
		return s.pool.Skips(source)
	})

	novel := len(s.sources)
	if !end.IsZero() && len(s.sources) > 1 {
		ranking, cancel := context.WithTimeout(ctx, time.Until(end)/noveltyWeight)
		ordered, repeats := search.ByNovelty(ranking, s.pool.Run, s.sources)
		cancel()
		s.sources, novel, s.report.Runs = ordered, len(ordered)-repeats, len(ordered)
	}

	var logged atomic.Int64
	options.Pool, options.LogDir = s.pool, func(source *load.Source) string { return s.output.RunDir(int(logged.Add(1)), source) }
	for i, source := range s.sources {
		if ctx.Err() != nil {
			break
		}
		if f.failFast && s.failed() {
			s.report.NotRun = len(s.sources) - i
			break
		}
		if !end.IsZero() {
			turn := turnOf(i, novel, len(s.sources), time.Until(end), options.Shard.Count > 0)
			if turn == 0 {
				s.add(report.NewRun(&finished.Run{Source: source, Skip: "no time is left, and it makes the controller do nothing that the others do not"}, ""))
				continue
			}
			options.Until = time.Now().Add(turn)
		}
		s.explore(ctx, options, source)
	}
	return s.finishSearch(ctx, began)
}

// turnOf is the time for the ith of n scenarios, of which the first are novel. It is 0 for one that is
// to be left out, which in a shard none is: the shards must explore the same scenarios.
func turnOf(i, novel, n int, left time.Duration, sharded bool) time.Duration {
	weight, novelLeft := 1, max(0, novel-i)
	if i < novel {
		weight = noveltyWeight
	}
	turn := left * time.Duration(weight) / time.Duration(novelLeft*noveltyWeight+n-i-novelLeft)
	switch {
	case sharded || turn >= shortestTurn:
	case i < novel:
		turn = min(shortestTurn, left/time.Duration(novelLeft))
	case left < shortestTurn:
		return 0
	default:
		turn = shortestTurn
	}
	return max(turn, 1)
}

// explore makes one search, and prints and saves what comes of it as it goes.
func (s *session) explore(ctx context.Context, options search.Options, source *load.Source) {
	began, progress := time.Now(), newProgress(s.stderr, source.ID())
	options.FoundFile = s.output.FoundFile
	options.Found = func(f *search.Finding) {
		progress.clear()
		s.addFinding(f)
	}
	r := search.Explore(ctx, options, source, progress.show)
	progress.clear()
	if s.report.Runs += r.Runs; r.Blocked != nil {
		fmt.Fprintln(s.stdout, "The scenario must pass before it can be explored:")
		r.Blocked.Source = source
		s.add(report.NewRun(r.Blocked, s.flags.replay(source)))
		return
	}

	e := report.Exploration{
		Scenario: source.Sample.Name, File: scenario.Display(source.File()),
		Plan: r.Plan, Coverage: r.Coverage, Points: r.Points, Grid: r.Grid, Masked: r.Masked, Notes: r.Notes,
	}
	if options.Shard.Count > 0 {
		e.Shards = []string{options.Shard.String()}
	}
	for _, f := range r.Findings {
		e.Findings = append(e.Findings, report.Finding(f.Finding))
	}
	e = e.Hiding(r.Secrets)
	s.report.Explorations = append(s.report.Explorations, e)

	// The scenario's own result says whether the search can be trusted.
	own := &finished.Run{Source: source, Err: r.Err, Took: time.Since(began)}
	for _, doubt := range r.Doubts {
		own.Doubts = append(own.Doubts, oracle.Doubt{Message: doubt})
	}
	if run := report.NewRunHiding(own, "", r.Secrets); run.FailsBuild() || len(r.Findings) == 0 {
		if s.report.Results = append(s.report.Results, run.Result); run.FailsBuild() {
			s.print(run)
		}
	}
	fmt.Fprint(s.stdout, e)
	s.checkpoint(nil)
}

func (s *session) addFinding(f *search.Finding) {
	run, err := campaign.SaveFinding(s.output, f, func(file string, uses func(string) bool) string { return s.flags.replayFile(file, uses) })
	if fmt.Fprint(s.stdout, report.Finding(f.Finding)); f.Replays == 0 {
		fmt.Fprintln(s.stdout, escape.Terminal("  Replay: "+run.Replay))
	} else {
		s.add(run)
	}
	s.checkpoint(err)
}
