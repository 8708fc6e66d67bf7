package fault

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// MaxBodyBytes is well above the API server's own limit of 3 MiB.
const MaxBodyBytes = 16 << 20

// Serve is Handle for an edge that is an HTTP server. describe may pass req on, as its body can be read again.
func (e *Engine) Serve(w http.ResponseWriter, req *http.Request, describe func(body []byte) Call) {
	body, err := io.ReadAll(http.MaxBytesReader(w, req.Body, MaxBodyBytes))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	req.Body = io.NopCloser(bytes.NewReader(body))
	e.Handle(req.Context(), describe(body)).Write(w)
}

// Write sends the reply, or for nil drops the connection.
func (r *Reply) Write(w http.ResponseWriter) {
	if r == nil {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), r.Header)
	w.WriteHeader(r.Code)
	_, _ = w.Write(r.Body) // the caller may have hung up
}

// ReadReply returns nil if the response was cut short.
func ReadReply(response *http.Response) *Reply {
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil
	}
	return &Reply{Code: response.StatusCode, Header: response.Header, Body: body}
}

// Text is a reply in plain text.
func Text(code int, text string) *Reply {
	return &Reply{Code: code, Header: http.Header{"Content-Type": {"text/plain; charset=utf-8"}}, Body: []byte(text)}
}

// MakeUpText is a MakeUp that names the fault.
func MakeUpText(code int, f *scenario.Fault) *Reply {
	return Text(code, "unsettle: the fault "+f.Name+" struck this call")
}

// MakeUpJSON is a MakeUp that sends the fault's body. Text goes as it is, so that a scenario can send malformed JSON.
func MakeUpJSON(code int, f *scenario.Fault) *Reply {
	reply := &Reply{Code: code, Header: http.Header{"Content-Type": {"application/json"}}}
	switch body := f.Body.(type) {
	case nil:
		reply.Body = []byte("{}")
	case string:
		reply.Body = []byte(body)
	default:
		reply.Body, _ = json.Marshal(body) // unstructured values always marshal
	}
	for name, value := range f.Headers {
		reply.Header.Set(name, value)
	}
	return reply
}

// Decode returns a JSON body as an unstructured value, and any other as text.
func Decode(body []byte) (value any) {
	if len(body) > 0 && utiljson.Unmarshal(body, &value) != nil {
		return string(body)
	}
	return value
}
