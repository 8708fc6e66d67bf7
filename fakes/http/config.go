package httpfake

// Config describes a server. Routes are tried in order, and then collections.
type Config struct {
	Routes      []Route      `json:"routes,omitempty"`
	Collections []Collection `json:"collections,omitempty"`
}

// Route gives the same reply to every request that it matches.
type Route struct {
	// Name is required and unique. It is the op of the route's calls.
	Name string `json:"name"`
	// Method is in capitals. The default is any method.
	Method string `json:"method,omitempty"`
	// Path starts with a slash and matches the whole path, without the query.
	// In it {param} stands for one segment, and * for any text, slashes included.
	Path  string `json:"path"`
	Reply Reply  `json:"reply,omitzero"`
}

// Reply is the answer of a [Route].
type Reply struct {
	// Code defaults to 200.
	Code    int               `json:"code,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// Body is sent as it is if it is a string, and otherwise as JSON. Headers
	// may override the Content-Type, text/plain or application/json.
	Body any `json:"body,omitempty"`
}

// Collection is a REST resource whose items are JSON objects:
//
//	POST   PATH     create  201 and the item, with the id NAME-1, NAME-2, ...
//	GET    PATH     list    200 and an array, oldest item first
//	GET    PATH/ID  get     200 and the item
//	PUT    PATH/ID  update  200 and the item, replaced
//	PATCH  PATH/ID  update  200 and the item, after a JSON merge patch
//	DELETE PATH/ID  delete  204
//
// An unknown id gets 404, and a body that is not an object 400. The query is
// ignored, and so is an id in a request's body.
type Collection struct {
	// Name is required and unique.
	Name string `json:"name"`
	// Path is literal, such as /v1/volumes.
	Path string `json:"path"`
	// IDField is the field of an item that holds its id, a string. The default is "id".
	IDField string `json:"idField,omitempty"`
	// Items exist, and can be read, from the start. One without an id is given one.
	Items []map[string]any `json:"items,omitempty"`
	// Lag is how many reads of this collection, gets and lists alike, miss each
	// write before one shows it. Writes always act on the truth.
	Lag int `json:"lag,omitempty"`
}
