package egress

import (
	"context"
	"errors"
	"net"
	"sync"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

// A Switch leads the API server's calls to whoever stands in for their addresses. Its zero value reaches only loopback.
type Switch struct {
	mu    sync.Mutex
	dials []*Dial
}

// Lead offers dial each call beyond loopback, until stop. It passes one on by ErrBlocked.
func (s *Switch) Lead(dial Dial) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dials = append([]*Dial{&dial}, s.dials...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.dials = lists.Drop(s.dials, func(other *Dial) bool { return other == &dial })
	}
}

// Dial is the Dial to serve. It asks the latest to be led to first.
func (s *Switch) Dial(ctx context.Context, address string) (net.Conn, error) {
	s.mu.Lock()
	dials := s.dials
	s.mu.Unlock()
	conn, err := Loopback(ctx, address)
	for _, dial := range dials {
		if errors.Is(err, ErrBlocked) {
			conn, err = (*dial)(ctx, address)
		}
	}
	return conn, err
}
