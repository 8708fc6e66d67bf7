package runner

import "github.com/unsettle-k8s/unsettle/internal/history"

// A cursor is the steps' own place in the log. It moves an entry at a time, so
// that an assertion sees a state that lasted only a moment.
type cursor struct {
	log   *history.Log
	read  int
	state *history.State
}

func newCursor(log *history.Log) *cursor {
	c := &cursor{log: log}
	log.View(func(live *history.State) { c.state = history.NewState(live.Namespace, live.Kinds) })
	return c
}

// advance moves on until stop accepts an entry. If the log runs out first, it
// returns a channel that closes when there is more.
func (c *cursor) advance(stop func(history.Entry) bool) (stopped bool, grew <-chan struct{}) {
	c.log.View(func(live *history.State) { c.state.Kinds = live.Kinds })
	entries, grew := c.log.Since(c.read)
	for _, e := range entries {
		c.read++
		if c.state.Apply(e); stop(e) {
			return true, nil
		}
	}
	return false, grew
}

// skip moves to the present.
func (c *cursor) skip() { c.advance(func(history.Entry) bool { return false }) }
