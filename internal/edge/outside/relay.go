package outside

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	// mostRecorded is the length up to which the history has what was sent.
	mostRecorded = 1 << 10
	// replyLimit is how long a program is taken to be about to answer, and deliveryTakes how long its answer is on its way.
	replyLimit, deliveryTakes = time.Second, 2 * time.Millisecond
)

// relay makes a call of the connection, and of each piece that the controller sends on it.
func (all *Services) relay(c *caller) {
	// The connection is read all the time, so that a hold ends when its caller has gone.
	pieces := make(chan []byte, 16)
	go readPieces(c, pieces)
	var server net.Conn
	var reachable context.Context
	connected := all.pass(c, scenario.OpConnect, nil, func() (err error) {
		server, reachable, err = all.dialProgram(c.service, c.to)
		return err
	})
	owed := &debt{all: all}
	replies := &gate{to: c, owed: owed, arrived: make(chan struct{}, 1)}
	if connected {
		release := context.AfterFunc(reachable, func() { server.Close() })
		go func() {
			_, _ = io.Copy(replies, server) // either side may hang up
			release()
			owed.dueIn(0)
			c.Close()
			server.Close()
		}()
	} else if c.reset(); server != nil {
		server.Close()
	}
	for piece := range pieces {
		delivered := false
		deliver := func() error {
			owed.dueIn(replyLimit)
			_, err := server.Write(piece)
			delivered = err == nil
			return err
		}
		replies.shut()
		if connected && !all.pass(c, scenario.OpSend, piece, deliver) {
			connected = false
			// A lost reply is of a call that took effect, so the caller's next one must not overtake it.
			if delivered {
				replies.await()
			}
			c.reset()
		}
		replies.open()
	}
	if tcp, ok := server.(*net.TCPConn); ok {
		_ = tcp.CloseWrite() // the program may still be reading, or may have hung up
	}
}

func readPieces(from io.Reader, pieces chan<- []byte) {
	defer close(pieces)
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		pieces <- append([]byte(nil), buffer[:n]...)
	}
}

// pass reports whether the connection goes on.
func (all *Services) pass(c *caller, op string, piece []byte, deliver func() error) bool {
	r := c.call(history.TCP)
	if pod := c.to.pod(); pod != nil && c.service.RunsPerPod() {
		r.Name = pod.Name
	}
	if r.Op = op; len(piece) > 0 && len(piece) <= mostRecorded {
		r.Object = strings.ToValidUTF8(string(piece), "\uFFFD")
	}
	return nil != all.Engine.Handle(c.there, fault.Call{
		Request: r,
		MakeUp:  func(int, *scenario.Fault) *fault.Reply { return nil },
		Send: func() (*fault.Reply, history.Answer) {
			if err := deliver(); err != nil {
				return nil, history.Answer{Message: err.Error()}
			}
			return &fault.Reply{}, history.Answer{Code: http.StatusOK}
		},
	})
}

// A gate keeps the reply to a piece back until it is known whether a fault loses it.
type gate struct {
	to      io.Writer
	owed    *debt
	arrived chan struct{}
	mu      sync.Mutex
}

func (g *gate) shut() {
	g.mu.Lock()
	select {
	case <-g.arrived: // a reply to an earlier piece
	default:
	}
}

func (g *gate) open() { g.mu.Unlock() }

// await returns when a reply stands at the shut gate. Not every piece gets one.
func (g *gate) await() {
	select {
	case <-g.arrived:
	case <-time.After(replyLimit):
	}
}

func (g *gate) Write(p []byte) (int, error) {
	select {
	case g.arrived <- struct{}{}:
	default:
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	defer g.owed.dueIn(deliveryTakes)
	return g.to.Write(p)
}

// A debt is a reply that a caller may be waiting for. Time must not be skipped meanwhile, or the call would time out.
type debt struct {
	all *Services

	mu    sync.Mutex
	timer *time.Timer
}

// dueIn keeps the caller waiting for so long, in place of any earlier time.
func (d *debt) dueIn(limit time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.timer != nil && d.timer.Stop() {
		d.timer.Reset(limit)
		return
	}
	d.timer = time.AfterFunc(limit, d.all.keepWaiting())
}

// relayProxied gives a request that came by HTTP_PROXY a connection to the program.
func (all *Services) relayProxied(to target, s *service, w http.ResponseWriter, req *http.Request) {
	(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {},
		Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
			theirs, ours := net.Pipe()
			go all.accept(ours, to, s)
			return theirs, nil
		}},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}).ServeHTTP(w, req)
}
