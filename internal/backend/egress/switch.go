package egress

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
)

// A Switch leads the API server's calls to the present run. Its zero value reaches only loopback.
type Switch struct{ dials atomic.Pointer[[]Dial] }

// Lead offers each call beyond loopback to dials, until stop. One passes it to the next by ErrBlocked.
func (s *Switch) Lead(dials ...Dial) (stop func()) {
	s.dials.Store(&dials)
	return func() { s.dials.Store(nil) }
}

// Dial is the Dial to serve.
func (s *Switch) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := Loopback(ctx, address)
	if dials := s.dials.Load(); dials != nil {
		for _, dial := range *dials {
			if errors.Is(err, ErrBlocked) {
				conn, err = dial(ctx, address)
			}
		}
	}
	return conn, err
}
