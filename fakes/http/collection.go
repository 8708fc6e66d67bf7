package httpfake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/untyped"
)

// item is never changed once stored, so the truth and the lagging view can share it.
// Its whole numbers are int64, as a float64 would round a large one.
type item = map[string]any

type collection struct {
	name, path, idField string
	lag                 int

	truth, visible []item
	pending        []write
	reads, lastID  int
}

// write waits to become visible. Its item is nil for a delete.
type write struct {
	id   string
	item item
	// due is the count of reads after which it shows.
	due int
}

// addCollection returns an error that starts with the key at fault.
func (s *Server) addCollection(config Collection) error {
	c := &collection{
		name: config.Name, path: strings.TrimSuffix(config.Path, "/"), idField: cmp.Or(config.IDField, "id"), lag: config.Lag,
	}
	switch {
	case c.name == "":
		return errors.New("name: required")
	case slices.ContainsFunc(c.ops(), func(op string) bool { return slices.Contains(s.Ops(), op) }):
		return fmt.Errorf("name: %q is used twice", c.name)
	case !strings.HasPrefix(config.Path, "/") || strings.ContainsAny(config.Path, "*{}?"):
		return fmt.Errorf("path: %q is not a literal path that starts with a slash", config.Path)
	case slices.ContainsFunc(s.collections, func(other *collection) bool { return other.path == c.path }):
		return fmt.Errorf("path: %q is used twice", config.Path)
	case c.lag < 0:
		return fmt.Errorf("lag: %d is negative", c.lag)
	}
	for i, given := range config.Items {
		id, it, err := c.adopt(given)
		if err == nil && c.find(c.truth, id) >= 0 {
			err = fmt.Errorf("the id %q is used twice", id)
		}
		if err != nil {
			return fmt.Errorf("items[%d]: %w", i, err)
		}
		c.truth = append(c.truth, it)
	}
	c.visible = slices.Clone(c.truth)
	s.collections = append(s.collections, c)
	return nil
}

func (c *collection) ops() []string {
	return []string{c.name + ".create", c.name + ".list", c.name + ".get", c.name + ".update", c.name + ".delete"}
}

func (c *collection) matchList(r *http.Request) (match, bool) {
	switch {
	case strings.TrimSuffix(r.URL.Path, "/") != c.path:
	case r.Method == http.MethodPost:
		return match{op: c.name + ".create", serve: c.create}, true
	case r.Method == http.MethodGet:
		return match{op: c.name + ".list", serve: func([]byte) response { return c.list() }}, true
	}
	return match{}, false
}

func (c *collection) matchItem(r *http.Request) (match, bool) {
	id, ok := strings.CutPrefix(r.URL.Path, c.path+"/")
	if !ok || id == "" || strings.Contains(id, "/") {
		return match{}, false
	}
	switch r.Method {
	case http.MethodGet:
		return match{c.name + ".get", id, func([]byte) response { return c.get(id) }}, true
	case http.MethodPut, http.MethodPatch:
		return match{c.name + ".update", id, func(body []byte) response { return c.update(r.Method, id, body) }}, true
	case http.MethodDelete:
		return match{c.name + ".delete", id, func([]byte) response { return c.remove(id) }}, true
	}
	return match{}, false
}

func (c *collection) create(body []byte) response {
	var it item
	if utiljson.Unmarshal(body, &it) != nil || it == nil {
		return notAnObject()
	}
	id := c.nextID()
	it[c.idField] = id
	c.store(id, it)
	created := jsonResponse(http.StatusCreated, it)
	created.header.Set("Location", c.path+"/"+url.PathEscape(id))
	return created
}

func (c *collection) list() response {
	return jsonResponse(http.StatusOK, append([]item{}, c.read()...))
}

func (c *collection) get(id string) response {
	items := c.read()
	i := c.find(items, id)
	if i < 0 {
		return c.notFound(id)
	}
	return jsonResponse(http.StatusOK, items[i])
}

func (c *collection) update(method, id string, body []byte) response {
	i := c.find(c.truth, id)
	if i < 0 {
		return c.notFound(id)
	}
	var it item
	if utiljson.Unmarshal(body, &it) != nil || it == nil {
		return notAnObject()
	}
	if method == http.MethodPatch {
		it = untyped.Merged(c.truth[i], it)
	}
	it[c.idField] = id
	c.store(id, it)
	return jsonResponse(http.StatusOK, it)
}

func (c *collection) remove(id string) response {
	if c.find(c.truth, id) < 0 {
		return c.notFound(id)
	}
	c.store(id, nil)
	return response{code: http.StatusNoContent}
}

func (c *collection) notFound(id string) response {
	return failure(http.StatusNotFound, "%s has no item %q", c.name, id)
}

func notAnObject() response { return failure(http.StatusBadRequest, "the body is not a JSON object") }

// store changes the truth at once, and what reads see after the lag.
func (c *collection) store(id string, it item) {
	w := write{id: id, item: it, due: c.reads + c.lag}
	c.truth = c.apply(c.truth, w)
	c.pending = append(c.pending, w)
}

// read counts one read and returns what it sees.
func (c *collection) read() []item {
	for len(c.pending) > 0 && c.pending[0].due <= c.reads {
		c.visible, c.pending = c.apply(c.visible, c.pending[0]), c.pending[1:]
	}
	c.reads++
	return c.visible
}

func (c *collection) apply(items []item, w write) []item {
	switch i := c.find(items, w.id); {
	case i < 0:
		return append(items, w.item)
	case w.item == nil:
		return slices.Delete(items, i, i+1)
	default:
		items[i] = w.item
		return items
	}
}

func (c *collection) find(items []item, id string) int {
	return slices.IndexFunc(items, func(it item) bool { return it[c.idField] == id })
}

func (c *collection) nextID() string {
	for {
		c.lastID++
		if id := fmt.Sprintf("%s-%d", c.name, c.lastID); c.find(c.truth, id) < 0 {
			return id
		}
	}
}

// adopt copies an item from a config or a change, and gives it an id if it has none.
func (c *collection) adopt(given item) (id string, it item, err error) {
	if it, err = copyJSON(given); err != nil {
		return "", nil, err
	}
	if _, ok := it[c.idField]; !ok {
		it[c.idField] = c.nextID()
	}
	if id, _ = it[c.idField].(string); id == "" || strings.Contains(id, "/") {
		return "", nil, fmt.Errorf("%s must be a string that can be a path segment, not %#v", c.idField, it[c.idField])
	}
	return id, it, nil
}

// copyJSON returns a deep copy, never nil, with the types that a request's body would have.
func copyJSON(from item) (item, error) {
	to := item{}
	if len(from) == 0 {
		return to, nil
	}
	data, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	return to, utiljson.Unmarshal(data, &to)
}
