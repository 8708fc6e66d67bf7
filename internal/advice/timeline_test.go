package advice

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// A timeline is the entries of a history, one second apart.
type timeline []history.Entry

func (l timeline) times(n int) timeline { return slices.Repeat(l, n) }

func (l timeline) then(more ...history.Entry) timeline { return slices.Concat(l, more) }

func (l timeline) history() *history.History {
	catalog, _ := kinds.Known(nil)
	h := &history.History{Kinds: append(catalog, kinds.Kind{Group: "example.com", Version: "v1", Name: "App", Resource: "apps"}), Ending: history.Quiet, End: time.Duration(len(l)) * time.Second}
	for i, e := range l {
		e.At = time.Duration(i+1) * time.Second
		if e.Request != nil {
			e.Request = new(*e.Request)
			e.Request.Answer = new(*e.Request.Answer)
			e.Request.Answer.At = e.At
		}
		h.Entries = append(h.Entries, e)
	}
	return h
}

var (
	accepted      = history.Answer{Code: 200}
	pause, action = history.Entry{Step: &history.Step{}}, history.Entry{Step: &history.Step{Acts: true}}
)

func stored(fields string) history.Entry {
	r := &history.Revision{Object: &unstructured.Unstructured{}, Author: history.Controller}
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), &r.Object.Object); err != nil {
		panic(err)
	}
	return history.Entry{Revision: r}
}

func app(status string) history.Entry {
	return stored("apiVersion: example.com/v1, kind: App, metadata: {name: a, uid: a}, status: {" + status + "}")
}

func byUser(e history.Entry) history.Entry {
	e.Revision.Author = history.User
	return e
}

func gone(e history.Entry) history.Entry {
	e.Revision.Deleted = true
	return e
}

// sent is a request by the controller, written as in "get pods a".
func sent(text string, answer history.Answer) history.Entry {
	words := strings.Fields(text)
	return history.Entry{Request: &history.Request{Actor: history.Controller, Verb: words[0], Resource: words[1], Name: words[2], Answer: &answer}}
}
