package oracle

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A plot is a run as the checks see it: cut at its steps, with the runs that it is compared with.
type plot struct {
	h      *history.History
	s      *scenario.Scenario
	others Comparisons
	end    *Scene
	// starts has the index of the entry at which each step that was taken began.
	starts []int
	writes []userWrite
}

// A userWrite is a revision that one of the steps made.
type userWrite struct {
	step int
	// before is nil if it made the object.
	before, after *unstructured.Unstructured
	deletes       bool
	// own is set if the user made the object.
	own bool
}

func newPlot(h *history.History, s *scenario.Scenario, others Comparisons) *plot {
	p := &plot{h: h, s: s, others: others, end: SceneOf(h)}
	i := 0
	for e, state := range h.Replay() {
		if e.Step != nil && !e.Step.Failed() && len(p.starts) < len(s.Steps) {
			p.starts = append(p.starts, i)
		}
		if r := e.Revision; r != nil && r.Author == history.User && len(p.starts) > 0 {
			p.writes = append(p.writes, userWrite{
				step: len(p.starts) - 1, before: state.Previous(r.Object), after: r.Object,
				deletes: r.Deleted || r.Object.GetDeletionTimestamp() != nil, own: p.end.maker[r.Object.GetUID()] == history.User,
			})
		}
		i++
	}
	return p
}

func (w userWrite) creates() bool { return w.before == nil && !w.deletes }

// changed lists what the write changed, apart from a status.
func (w userWrite) changed() []history.Change {
	if w.before == nil || w.deletes {
		return nil
	}
	return history.Changes(w.before, w.after, history.Ignored{"status"})
}

// start is the index of a step's first entry, or the end for a step that was not taken.
func (p *plot) start(step int) int {
	if step >= len(p.starts) {
		return len(p.h.Entries)
	}
	return p.starts[step]
}

// before is the scene just before a step.
func (p *plot) before(step int) *Scene { return SceneOf(upTo(p.h, p.start(step))) }

func upTo(h *history.History, entries int) *history.History {
	part := *h
	if part.Entries = h.Entries[:entries]; entries < len(h.Entries) {
		part.End = h.Entries[entries].At
	}
	return &part
}

// settledAt reports whether the step before a given one waited for the controller.
func (p *plot) settledAt(step int) bool {
	return step > 0 && (p.s.Steps[step-1].Settle != nil || p.s.Steps[step-1].Advance > 0)
}

// lastWrite returns the latest of the user's writes that fits.
func (p *plot) lastWrite(fits func(userWrite) bool) (userWrite, bool) {
	for _, w := range slices.Backward(p.writes) {
		if fits(w) {
			return w, true
		}
	}
	return userWrite{}, false
}

// ignored reports whether the user has said that a field is not to be compared.
func (p *plot) ignored(kind, path string) bool {
	masks := slices.Concat(p.s.Ignore, p.s.Mask)
	return masks.Covers(path) || masks.Covers(kind+"."+path)
}

// fresh returns the ends of the fresh runs, if they are fit to compare with.
func (p *plot) fresh() (scenes []*Scene, err error) {
	for _, h := range p.others.Fresh {
		if h == nil || h.Ending != history.Quiet {
			return nil, errors.New("a fresh run of the same objects did not come to rest")
		}
		scene := SceneOf(h)
		if trouble := scene.Trouble(); trouble != "" {
			return nil, unhealthy{fmt.Errorf("in a fresh run of the same objects, %s", trouble)}
		}
		scenes = append(scenes, scene)
	}
	if len(scenes) == 0 {
		return nil, errors.New("there is no fresh run to compare with")
	}
	return scenes, nil
}

// unhealthy says that the objects do not work even when they are fresh.
type unhealthy struct{ error }

// unlessUnhealthy drops the error for objects that the controller rejects, as rejecting them is one way to fix a bug.
func unlessUnhealthy(err error) error {
	if _, ok := errors.AsType[unhealthy](err); ok {
		return nil
	}
	return err
}
