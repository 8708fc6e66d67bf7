package explore

import (
	"context"
	"fmt"
	"hash/crc32"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle/snapshot"
	"github.com/unsettle-k8s/unsettle/internal/runner"
)

// A Shard is one part of a search that is split between machines. The zero value is all of it.
type Shard struct{ Index, Count int }

// ParseShard reads I/N. I may count from 0 or from 1: shard N is shard 0.
func ParseShard(text string) (Shard, error) {
	i, n, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(i)
	count, countErr := strconv.Atoi(n)
	if indexErr != nil || countErr != nil || count < 1 || index < 0 || index > count {
		return Shard{}, fmt.Errorf("want I/N with I from 1 to N, such as 2/3, not %q", text)
	}
	return Shard{(index+count-1)%count + 1, count}, nil
}

func (s Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

func (s Shard) has(name string) bool {
	return s.Count == 0 || int(hash(name)%uint32(s.Count)) == s.Index-1
}

func hash(text string) uint32 { return crc32.ChecksumIEEE([]byte(text)) }

// maxErrors ends a search whose environment keeps failing.
const maxErrors = 10

// search tries the single faults, and then pairs of them while the budget lasts.
func (x *explorer) search(ctx context.Context, points []point) {
	var singles []trial
	var plan uint32
	for _, p := range points {
		plan += hash(p.name)
		if x.Shard.has(p.name) {
			singles = append(singles, trial{points: []point{p}})
			x.result.Points[p.name] = Left
		}
	}
	for _, p := range slices.SortedFunc(slices.Values(points), func(a, b point) int { return a.place - b.place }) {
		x.result.Grid = append(x.result.Grid, p.cell)
	}
	x.result.Plan = fmt.Sprintf("%08x", plan)
	x.update(func() {
		c := &x.result.Coverage
		x.stage, c.Found, c.Left, c.Elsewhere = "searching", len(points)+c.Pruned, len(singles), len(points)-len(singles)
	})
	x.tryAll(ctx, slices.Values(singles))
	if !x.Until.IsZero() {
		// A fault that breaks things alone, or never fires, adds nothing to a pair.
		x.tryAll(ctx, x.pairs(slices.DeleteFunc(points, func(p point) bool {
			outcome, mine := x.result.Points[p.name]
			return mine && outcome != Passed
		})))
	}
}

// pairs yields this shard's pairs of points, in an order that the seed decides.
func (x *explorer) pairs(points []point) iter.Seq[trial] {
	return func(yield func(trial) bool) {
		n := len(points)
		for _, i := range rand.New(rand.NewPCG(x.Seed, 0)).Perm(n * n) {
			a, b := points[i/n], points[i%n]
			t := trial{points: []point{a, b}}
			if a.name < b.name && compatible(a, b) && compatible(b, a) && x.Shard.has(t.name()) && !yield(t) {
				return
			}
		}
	}
}

// compatible reports whether b can still strike with a in the script.
func compatible(a, b point) bool {
	if a.hurry && (b.hurry || b.phase == a.phase+1 || b.restartAfter == a.phase+1) {
		return false // the steps that b belongs to have moved
	}
	return a.phase != b.phase || a.fault == "" || firstLine(a.fault) != firstLine(b.fault)
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

func (x *explorer) tryAll(ctx context.Context, trials iter.Seq[trial]) {
	var group errgroup.Group
	group.SetLimit(x.pool.Size())
	for t := range trials {
		if x.stopped(ctx) {
			break
		}
		group.Go(func() error {
			if !x.stopped(ctx) { // the wait for a worker may have used the time up
				x.try(ctx, t)
			}
			return nil
		})
	}
	_ = group.Wait() // the trials return no errors
}

func (x *explorer) stopped(ctx context.Context) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return ctx.Err() != nil || len(x.result.Errors) >= maxErrors || (!x.Until.IsZero() && time.Now().After(x.Until))
}

// try makes one run of the search. At each settle it waits for the references' state.
func (x *explorer) try(ctx context.Context, t trial) {
	steps := x.script.render(t)
	var differences []difference
	result := x.run(ctx, x.script.draft, steps, x.quick, runner.Job{Differs: func(i int, h *history.History) string {
		if differences = nil; x.expected[steps[i].base] != nil {
			differences = x.expected[steps[i].base].compare(snapshot.Take(h), t.hurried())
		}
		if len(differences) == 0 {
			return ""
		}
		return snapshot.Describe(differences[0].key, differences[0].have, differences[0].want)
	}}, false)
	if ctx.Err() != nil && result.Err != nil {
		return
	}

	outcome := x.outcomeOf(t, result)
	x.update(func() {
		c := &x.result.Coverage
		if outcome == Suspect {
			x.suspect(t, steps, result, differences)
		}
		if len(t.points) > 1 {
			c.Pairs++
			return
		}
		x.result.Points[t.name()], c.Tried, c.Left = outcome, c.Tried+1, c.Left-1
		if outcome == Unfired {
			c.Unfired++
		}
	})
}

func (x *explorer) outcomeOf(t trial, r *runner.Result) Outcome {
	injects := slices.ContainsFunc(t.points, func(p point) bool { return p.fault != "" })
	switch verdict := r.Verdict(); {
	case verdict == runner.Pass:
		return Passed
	case verdict == runner.Violation:
		return Suspect
	case verdict == runner.Inconclusive && injects && !slices.ContainsFunc(r.History.Entries, func(e history.Entry) bool {
		return e.Fault != nil && e.Fault.State == history.Fired && slices.Contains(x.script.faultNames, e.Fault.Name)
	}):
		return Unfired
	}
	return Undecided
}
