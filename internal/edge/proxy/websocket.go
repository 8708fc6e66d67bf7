package proxy

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The first byte of an unfragmented WebSocket frame (RFC 6455, section 5.2).
const (
	textFrame   = 0x81
	binaryFrame = 0x82
	closeFrame  = 0x88
	pingFrame   = 0x89
	pongFrame   = 0x8a
)

// A second byte of these values says that the length follows, in 16 or 64 bits.
const (
	length16 = 126
	length64 = 127
)

// socketFraming is a watch over a WebSocket, which is fabric8's way. The API server
// sends each event as one frame, unmasked and uncompressed: JSON as text, protobuf as binary.
type socketFraming struct {
	stream *bufio.Reader
	// client gets pings and pongs at once: a lagging watch is not a dead connection.
	client   io.Writer
	protobuf atomic.Bool
}

func (s *socketFraming) read() (f frame, err error) {
	for {
		var payload []byte
		if f.wire, payload, err = s.next(); err != nil {
			return f, err
		}
		switch f.wire[0] {
		case textFrame:
			return f, json.Unmarshal(payload, &f.event)
		case binaryFrame:
			s.protobuf.Store(true)
			return f, f.event.Unmarshal(payload)
		case pingFrame, pongFrame:
			if _, err := s.client.Write(f.wire); err != nil {
				return f, err
			}
		default:
			return f, nil
		}
	}
}

// next returns a whole frame, and the part of it that is the payload.
func (s *socketFraming) next() (wire, payload []byte, err error) {
	var whole bytes.Buffer
	stream := io.TeeReader(s.stream, &whole)
	var header [2]byte
	if _, err := io.ReadFull(stream, header[:]); err != nil {
		return nil, nil, err
	}
	length := int64(header[1])
	switch length {
	case length16:
		var short uint16
		err = binary.Read(stream, binary.BigEndian, &short)
		length = int64(short)
	case length64:
		err = binary.Read(stream, binary.BigEndian, &length)
	}
	if err != nil {
		return nil, nil, err
	}
	start := whole.Len()
	_, err = io.CopyN(&whole, s.stream, length)
	return whole.Bytes(), whole.Bytes()[start:], err
}

// errorFrame also closes the socket, as the server does after an error.
func (s *socketFraming) errorFrame(status *metav1.Status) []byte {
	kind, event := byte(textFrame), jsonFraming{}.errorFrame(status)
	if s.protobuf.Load() {
		kind, event = binaryFrame, protobufFraming{}.errorFrame(status)[4:]
	}
	wire := []byte{kind, byte(len(event))}
	if len(event) >= length16 {
		wire = binary.BigEndian.AppendUint16([]byte{kind, length16}, uint16(len(event)))
	}
	const normalClosure = 1000
	return binary.BigEndian.AppendUint16(append(append(wire, event...), closeFrame, 2), normalClosure)
}
