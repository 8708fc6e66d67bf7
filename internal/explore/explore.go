// Package explore searches for faults that break a passing scenario, and hands each
// finding back as a small scenario of its own.
package explore

import (
	"context"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/runner"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// A Pool makes runs, several at a time.
type Pool interface {
	Run(context.Context, runner.Job) *runner.Result
	Size() int
}

// Options steer one exploration.
type Options struct {
	// Until ends the search, and lets it go on to pairs of faults. If it is zero,
	// the search is every single fault.
	Until time.Time
	// Seed orders the pairs.
	Seed  uint64
	Shard Shard
	// Masks are paths not to compare, beside the scenario's own.
	Masks history.Ignored
	// FoundFile returns the path for the finding of a given name.
	FoundFile func(name string) string
	// LogDir returns a new folder for the logs of a run that will be shown.
	LogDir func(*load.Source) string
	// Progress is told of every run, one at a time.
	Progress func(Progress)
}

// Progress is how far an exploration has got.
type Progress struct {
	Stage string
	Coverage
	Suspects int
}

// An Exploration is what came of exploring one scenario.
type Exploration struct {
	Source *load.Source
	// Blocked is the reference run that did not pass, if that is no finding.
	Blocked  *runner.Result
	Coverage Coverage
	// Points has the outcome of each single fault that was this shard's to try.
	Points map[string]Outcome
	// Grid places the points of every shard.
	Grid []Cell
	// Secrets are those of the scenario and of a reference run. Names and notes may quote them.
	Secrets *redact.Secrets
	// Plan is a digest of the names of every shard's points. Shards that learned the same ones agree on it.
	Plan string
	// Masked lists what differs between the reference runs, and so was not compared.
	Masked   []string
	Notes    []string
	Findings []*Finding
	// Errors are runs that the harness or its environment failed.
	Errors []error
	Runs   int
}

// A Cell places a single fault in a grid of sites against sorts of fault.
type Cell struct {
	// Point is its name among an exploration's Points.
	Point string `json:"point"`
	// Phase is the step that it follows.
	Phase string `json:"phase"`
	Site  string `json:"site"`
	Fault string `json:"fault"`
}

// Coverage counts single faults, apart from Pairs. Found is Pruned + Tried + Left + Elsewhere.
type Coverage struct {
	Found int `json:"found"`
	// Pruned faults cannot happen there, or would only repeat another.
	Pruned int `json:"pruned"`
	Tried  int `json:"tried"`
	// Unfired faults were tried, but what they waited for did not come.
	Unfired int `json:"unfired"`
	// Left faults were not tried, for lack of time.
	Left int `json:"left"`
	// Elsewhere is what other shards try.
	Elsewhere int `json:"elsewhere"`
	Pairs     int `json:"pairs"`
}

// An Outcome is what came of trying a fault.
type Outcome string

// The outcomes of a fault.
const (
	Passed  Outcome = "passed"
	Suspect Outcome = "suspect"
	Unfired Outcome = "unfired"
	// Undecided: the run was inconclusive for another reason, or an error.
	Undecided Outcome = "undecided"
	Left      Outcome = "left"
)

// An explorer carries one exploration through its stages.
type explorer struct {
	Options
	pool   Pool
	script *script
	// expected has what the references agree on, by the index of each settle.
	expected map[int]*expectation
	// quick is the timing of the search; only confirmation uses the scenario's own.
	quick load.Timing

	mu       sync.Mutex
	result   *Exploration
	stage    string
	suspects []*suspect
}

// Explore learns a scenario, searches, and confirms and shrinks what it suspects.
// When ctx ends it returns what it has, unconfirmed suspects included.
func Explore(ctx context.Context, pool Pool, source *load.Source, options Options) (*Exploration, error) {
	x := &explorer{Options: options, pool: pool, result: &Exploration{Source: source, Points: map[string]Outcome{}, Secrets: redact.In(source.Sample, nil)}}
	var err error
	if x.script, err = newScript(source, x.FoundFile(source.Sample.Name)); err != nil {
		return nil, err
	}
	if points, ok := x.learn(ctx); ok {
		x.search(ctx, points)
		x.confirmAll(ctx)
	}
	return x.result, nil
}

// update changes the shared state, and shows it.
func (x *explorer) update(change func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change()
	x.Progress(Progress{x.stage, x.result.Coverage, len(x.suspects)})
}

// run makes one run of some steps, as the scenario in a given file.
func (x *explorer) run(ctx context.Context, draft load.Draft, steps []step, timing load.Timing, job runner.Job, keepLogs bool) *runner.Result {
	var err error
	if job.Source, err = withSteps(draft, steps).Load(x.FoundFile(draft.Name), timing); err != nil {
		job.Source = x.result.Source
		return x.note(ctx, &runner.Result{Job: job, Err: err})
	}
	if keepLogs {
		job.Dir = x.LogDir(job.Source)
	}
	return x.note(ctx, x.pool.Run(ctx, job))
}

func (x *explorer) note(ctx context.Context, result *runner.Result) *runner.Result {
	if result.Err == nil || ctx.Err() == nil {
		x.update(func() {
			// A step that the server refuses only because it came early is no one's mistake.
			if x.result.Runs++; result.Err != nil && !result.BadFile() {
				x.result.Errors = append(x.result.Errors, result.Err)
			}
		})
	}
	return result
}

func withSteps(draft load.Draft, steps []step) load.Draft {
	draft.Steps = make([]string, len(steps))
	for i, s := range steps {
		draft.Steps[i] = s.text
	}
	return draft
}

// together calls do with 0 to n-1 at the same time, and returns the results in order.
func together[T any](n int, do func(i int) T) []T {
	results := make([]T, n)
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { results[i] = do(i) })
	}
	group.Wait()
	return results
}
