package fault

import (
	"io"
	"net/http"
)

// A socket is the body of a response that has switched protocols.
type socket interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// onServerEnd has ended called once the server has no more to send on an upgraded connection. The caller's half may
// stay open long after that: the SPDY client of older client-go often leaves its socket to the garbage collector.
func onServerEnd(response *http.Response, ended func()) {
	if body, upgraded := response.Body.(socket); upgraded {
		response.Body = watchedSocket{body, ended}
	}
}

type watchedSocket struct {
	socket
	ended func()
}

func (w watchedSocket) Read(p []byte) (int, error) {
	n, err := w.socket.Read(p)
	if err != nil {
		w.ended()
	}
	return n, err
}
