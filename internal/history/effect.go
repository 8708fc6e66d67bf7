package history

import "net/http"

// Effects is the request once for each thing that it does, whatever it is called. A patch
// that makes its object is a create too, an eviction a delete, and deleting a collection is a
// delete of each object in it.
func (r *Request) Effects() []*Request {
	as := func(verb, name string) *Request {
		effect := *r
		effect.Verb, effect.Subresource, effect.Name = verb, "", name
		return &effect
	}
	switch {
	case r.Creates:
		return []*Request{r, as("create", r.Name)}
	case r.Subresource == "eviction" && r.ToAPI():
		return []*Request{r, as("delete", r.Name)}
	case len(r.Deletes) > 0:
		effects := make([]*Request, len(r.Deletes))
		for i, name := range r.Deletes {
			effects[i] = as("delete", name)
		}
		return effects
	}
	return []*Request{r}
}

// Learn replaces what was expected of a request when it arrived by what its true answer shows.
func (r *Request) Learn(a Answer) {
	if a.Code < 200 || a.Code >= 300 || r.Fake != "" || !r.IsWrite() {
		return
	}
	r.Creates = r.Verb != "create" && a.Code == http.StatusCreated
	if r.Verb == "delete" && r.Name == "" {
		r.Deletes = a.deleted()
	} else if r.Name == "" {
		r.Name = a.Name
	}
}

// deleted reads the reply to deleting a collection.
func (a *Answer) deleted() (names []string) {
	items, _ := a.Reply.([]any)
	for _, item := range items {
		if name, ok := item.(string); ok {
			names = append(names, name)
		}
	}
	return names
}
