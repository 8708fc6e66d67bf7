package search

import "sync"

// closing stops a search once its time is up and nothing keeps it open.
type closing struct {
	stop func()

	mu      sync.Mutex
	keepers int
	overdue bool
}

func (c *closing) expire() {
	c.change(func() { c.overdue = true })
}

func (c *closing) keepOpen() (release func()) {
	c.change(func() { c.keepers++ })
	return func() { c.change(func() { c.keepers-- }) }
}

func (c *closing) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	if c.overdue && c.keepers == 0 {
		c.stop()
	}
}
