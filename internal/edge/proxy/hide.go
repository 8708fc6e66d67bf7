package proxy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
)

// read keeps others' objects out of what a controller gets and lists. A watch asks [Guard.shows] for each event.
func (p passage) read() (*http.Response, error) {
	if p.info.Verb != "get" {
		p.mu.Lock()
		p.listed.Insert(p.to.resource.GroupResource())
		p.mu.Unlock()
	}
	if p.inOpenNamespace(p.to) || !p.hides(p.to) {
		return p.send(p.req)
	}
	others, err := p.othersObject()
	if err != nil {
		return nil, p.undecided(p.to, err)
	}
	if others != nil {
		p.hinder("was not shown")
	}
	switch {
	case p.info.Verb == "list":
		return p.list()
	case p.info.Verb == "get" && others != nil:
		return respond(p.req, failure(http.StatusNotFound, fmt.Sprintf("%s %q not found", p.to.resource.GroupResource(), p.to.name))), nil
	}
	return p.send(decodable(p.req))
}

// hides reports whether a controller is kept from seeing a target that is another's. Its kinds are taken to be the custom
// ones, and those that it lists or watches. Nodes, StorageClasses and the like describe the cluster, and are shown.
func (g *Guard) hides(t target) bool {
	kind, known := t.kind(g.log.Kinds())
	if !known || !kind.BuiltIn() {
		return true
	}
	isManifest := slices.ContainsFunc(g.manifests, func(m *unstructured.Unstructured) bool {
		return m.GetName() == t.name && m.GroupVersionKind().GroupKind() == kind.GroupKind() &&
			(!kind.Namespaced || cmp.Or(m.GetNamespace(), metav1.NamespaceDefault) == t.namespace)
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.listed.Has(kind.GroupResource()) && (kind.Namespaced || t.isNamespace()) && !isManifest
}

// shows reports whether a controller may see an object of a collection.
func (g *Guard) shows(collection target, object *metav1.PartialObjectMetadata) bool {
	t := collection.at(object)
	if g.inOpenNamespace(t) || !g.hides(t) {
		return true
	}
	may, err := g.mayChange(t, object)
	if err != nil {
		_ = g.undecided(t, err) // the run has it
	}
	return may
}

func (p passage) list() (*http.Response, error) {
	req := decodable(p.req)
	query := req.URL.Query()
	query.Del("limit") // a server may ignore it, and a page of others' objects would come out empty
	req.URL.RawQuery = query.Encode()
	response, err := p.send(req)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	reply := fault.ReadReply(response)
	if reply == nil {
		return nil, errDropped
	}
	reply.Body, err = filterList(reply.Body, func(object *metav1.PartialObjectMetadata) bool { return p.shows(p.to, object) })
	if err != nil {
		return nil, p.undecided(p.to, err)
	}
	reply.Header.Del("Content-Length")
	return respond(p.req, reply), nil
}

// decodable asks only for the forms of a reply that the proxy can read. kubectl does without its tables.
func decodable(req *http.Request) *http.Request {
	accepted := slices.DeleteFunc(strings.Split(req.Header.Get("Accept"), ","), func(form string) bool {
		return strings.Contains(form, "as=Table") || !strings.Contains(form, runtime.ContentTypeJSON) && !strings.Contains(form, runtime.ContentTypeProtobuf)
	})
	req = req.Clone(req.Context())
	req.Header.Set("Accept", strings.Join(append(accepted, runtime.ContentTypeJSON), ","))
	return req
}

// filterList leaves the items that it keeps as the server wrote them.
func filterList(body []byte, keep func(*metav1.PartialObjectMetadata) bool) ([]byte, error) {
	if envelope, ok := unwrap(body); ok {
		return filterProtobufList(envelope, keep)
	}
	var list map[string]json.RawMessage
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	var items []json.RawMessage
	if err := json.Unmarshal(list["items"], &items); err != nil {
		return nil, err
	}
	items = slices.DeleteFunc(items, func(item json.RawMessage) bool { return !keep(new(decodeMetadata(item))) })
	list["items"], _ = json.Marshal(items) // it has just been read
	return json.Marshal(list)
}

func filterProtobufList(envelope runtime.Unknown, keep func(*metav1.PartialObjectMetadata) bool) ([]byte, error) {
	const itemsField = 2 // in a list of any kind
	var kept []byte
	for rest := envelope.Raw; len(rest) > 0; {
		number, _, length := protowire.ConsumeField(rest)
		if length < 0 {
			return nil, protowire.ParseError(length)
		}
		field := rest[:length]
		rest = rest[length:]
		if number == itemsField {
			var one metav1.PartialObjectMetadataList
			if err := one.Unmarshal(field); err != nil {
				return nil, err
			}
			if !keep(&one.Items[0]) {
				continue
			}
		}
		kept = append(kept, field...)
	}
	envelope.Raw = kept
	body, err := envelope.Marshal()
	return slices.Concat(protobufMagic, body), err
}
