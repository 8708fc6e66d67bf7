package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/yaml"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
)

// What cannot be decoded is forwarded all the same, for the server or the client to
// judge. So the decoders here return zero values, not errors.

var (
	protobufMagic = []byte("k8s\x00")
	protobufCodec = sync.OnceValue(func() *protobuf.Serializer { return protobuf.NewSerializer(kinds.Scheme(), kinds.Scheme()) })
	statusType    = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
)

// decodeBody returns a body in protobuf, JSON or YAML as an unstructured value.
func decodeBody(body []byte) (value any) {
	if bytes.HasPrefix(body, protobufMagic) {
		if object, _, err := protobufCodec().Decode(body, nil, nil); err == nil {
			value, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(object)
		}
	} else if len(body) > 0 && utiljson.Unmarshal(body, &value) != nil {
		if body, err := yaml.YAMLToJSON(body); err == nil {
			_ = utiljson.Unmarshal(body, &value)
		}
	}
	if fields, ok := value.(map[string]any); ok {
		unstructured.RemoveNestedField(fields, "metadata", "managedFields")
	}
	return value
}

// unwrap opens the envelope of an object in protobuf.
func unwrap(body []byte) (envelope runtime.Unknown, ok bool) {
	body, ok = bytes.CutPrefix(body, protobufMagic)
	return envelope, ok && envelope.Unmarshal(body) == nil
}

// decodeMetadata works for any kind, since metadata is always protobuf field 1.
func decodeMetadata(body []byte) (object metav1.PartialObjectMetadata) {
	envelope, ok := unwrap(body)
	if !ok {
		_ = json.Unmarshal(body, &object)
		return object
	}
	if envelope.Kind != statusType.Kind && !strings.HasSuffix(envelope.Kind, "List") {
		_ = object.Unmarshal(envelope.Raw)
	}
	object.Kind = envelope.Kind
	return object
}

func decodeStatus(body []byte) (status metav1.Status) {
	if envelope, ok := unwrap(body); ok {
		_ = status.Unmarshal(envelope.Raw)
	} else if json.Unmarshal(body, &status) != nil {
		status.Message = strings.TrimSpace(string(body))
	}
	return status
}

// failure is an error as the API server sends it. Clients accept JSON errors
// whatever they asked for. With Retry-After, client-go would hide it by retrying.
func failure(code int, message string) *fault.Reply { return failureOf("", code, message) }

// failureOf has the reason that the code stands for with an HTTP method, as AlreadyExists for a POST.
func failureOf(method string, code int, message string) *fault.Reply {
	status := apierrors.NewGenericServerResponse(code, method, schema.GroupResource{}, "", message, 0, false).ErrStatus
	status.TypeMeta, status.Message, status.Details = statusType, message, nil
	body, _ := json.Marshal(status)
	return &fault.Reply{Code: code, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Body: body}
}

// A frame is one watch event, with the bytes that carried it.
type frame struct {
	event metav1.WatchEvent
	wire  []byte
}

// A framing is how a watch stream separates and encodes its events.
type framing interface {
	read() (frame, error)
	errorFrame(*metav1.Status) []byte
}

func framingOf(response *http.Response, client io.Writer) framing {
	if response.StatusCode == http.StatusSwitchingProtocols {
		return &socketFraming{stream: bufio.NewReader(response.Body), client: client}
	}
	if strings.HasPrefix(response.Header.Get("Content-Type"), runtime.ContentTypeProtobuf) {
		return protobufFraming{bufio.NewReader(response.Body)}
	}
	return jsonFraming{json.NewDecoder(response.Body)}
}

type jsonFraming struct{ stream *json.Decoder }

func (j jsonFraming) read() (f frame, err error) {
	var wire json.RawMessage
	if err := j.stream.Decode(&wire); err != nil {
		return f, err
	}
	f.wire = append(wire, '\n')
	return f, json.Unmarshal(wire, &f.event)
}

func (jsonFraming) errorFrame(status *metav1.Status) []byte {
	wire, _ := json.Marshal(metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: status}})
	return append(wire, '\n')
}

// protobufFraming puts a four-byte length before each event.
type protobufFraming struct{ stream *bufio.Reader }

func (p protobufFraming) read() (f frame, err error) {
	length, err := p.stream.Peek(4)
	if err != nil {
		return f, err
	}
	f.wire = make([]byte, 4+binary.BigEndian.Uint32(length))
	if _, err := io.ReadFull(p.stream, f.wire); err != nil {
		return f, err
	}
	return f, f.event.Unmarshal(f.wire[4:])
}

func (protobufFraming) errorFrame(status *metav1.Status) []byte {
	object, _ := runtime.Encode(protobufCodec(), status)
	event, _ := (&metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Raw: object}}).Marshal()
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
}
