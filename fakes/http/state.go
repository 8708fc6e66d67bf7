package httpfake

import (
	"errors"
	"fmt"
	"slices"
)

// State is the truth about what exists, whatever lagging reads show. Its maps
// and lists are never nil.
type State struct {
	// Collections holds the items by collection name and then by id. A number in
	// an item is an int64 if it is whole, and otherwise a float64.
	Collections map[string]map[string]map[string]any `json:"collections"`
	// Unmatched lists each refused call once, oldest first.
	Unmatched []Unmatched `json:"unmatched"`
}

// Unmatched is a call that no route or collection matched.
type Unmatched struct {
	Method string `json:"method"`
	Path   string `json:"path"`
}

// Change is what a test does to a running server. It is Route with Reply, or
// Collection with one of Put and Remove.
type Change struct {
	// Route names the route that gives Reply from now on.
	Route string `json:"route,omitempty"`
	Reply *Reply `json:"reply,omitempty"`

	// Collection names the collection to write to. The write lags like any other.
	Collection string `json:"collection,omitempty"`
	// Put adds an item, or replaces the one with its id. One without an id is given one.
	Put map[string]any `json:"put,omitzero"`
	// Remove is the id of an item, which must exist.
	Remove string `json:"remove,omitempty"`
}

// State returns a snapshot that shares no memory with the server.
func (s *Server) State() State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := State{Collections: map[string]map[string]item{}, Unmatched: append([]Unmatched{}, s.unmatched...)}
	for _, c := range s.collections {
		items := map[string]item{}
		for _, it := range c.truth {
			id, _ := it[c.idField].(string)
			items[id], _ = copyJSON(it) // it came from JSON
		}
		state.Collections[c.name] = items
	}
	return state
}

// Change applies a change. On an error it changes nothing.
func (s *Server) Change(change Change) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	put, remove := change.Put != nil, change.Remove != ""
	switch {
	case change.Route != "" && change.Reply != nil && change.Collection == "" && !put && !remove:
		return s.changeRoute(change)
	case change.Route == "" && change.Reply == nil && change.Collection != "" && put != remove:
		return s.changeCollection(change)
	}
	return errors.New("give route with reply, or collection with one of put and remove")
}

func (s *Server) changeRoute(change Change) error {
	i := slices.IndexFunc(s.routes, func(r *route) bool { return r.name == change.Route })
	if i < 0 {
		return fmt.Errorf("route: there is no route %q", change.Route)
	}
	response, err := change.Reply.render()
	if err != nil {
		return err
	}
	s.routes[i].response = response
	return nil
}

func (s *Server) changeCollection(change Change) error {
	i := slices.IndexFunc(s.collections, func(c *collection) bool { return c.name == change.Collection })
	if i < 0 {
		return fmt.Errorf("collection: there is no collection %q", change.Collection)
	}
	c := s.collections[i]
	if change.Remove != "" {
		if c.find(c.truth, change.Remove) < 0 {
			return fmt.Errorf("remove: %s has no item %q", c.name, change.Remove)
		}
		c.store(change.Remove, nil)
		return nil
	}
	id, it, err := c.adopt(change.Put)
	if err != nil {
		return fmt.Errorf("put: %w", err)
	}
	c.store(id, it)
	return nil
}
