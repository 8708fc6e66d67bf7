package outside

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

const (
	listenLimit = time.Minute
	// A port cannot be watched, so it is tried.
	tryEvery = 5 * time.Millisecond
	// mostRecorded is the length up to which the history has what was sent.
	mostRecorded = 1 << 10
)

// A program is the user's own server.
type program struct {
	*process.Process
	port int
}

func addProgram(all *Services, s *service) error {
	if s.Program == nil {
		return nil
	}
	port := s.Program.Port
	if port == 0 {
		reserved, release, err := process.ReservePort()
		if err != nil {
			return err
		}
		port = reserved
		context.AfterFunc(all.open, release)
	}
	home, output := filepath.Join(all.Home, s.Name), &process.Log{}
	if err := os.MkdirAll(home, 0o700); err != nil {
		return err
	}
	// As in a container's command.
	expand := strings.NewReplacer("$(PORT)", strconv.Itoa(port), "$(HOME)", home).Replace
	spec := process.Spec{Dir: all.Dir, Output: output}
	for _, word := range s.Program.Command {
		spec.Command = append(spec.Command, expand(word))
	}
	for name, value := range s.Program.Env {
		spec.Env = append(spec.Env, name+"="+expand(value))
	}
	// Of two values, the later counts.
	spec.Env = append([]string{"PORT=" + strconv.Itoa(port), "PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home}, spec.Env...)
	if process.Isolation() == nil {
		spec.Sandbox = &process.Sandbox{}
	}
	child, err := process.Start(spec)
	if err != nil {
		return err
	}
	s.program = &program{child, port}
	if err := s.program.awaitPort(all.open); err != nil {
		return fmt.Errorf("%w. %s", err, output.Tail())
	}
	go func() {
		if <-child.Done(); all.open.Err() == nil {
			all.Abort(fmt.Errorf("the program of the fake %s ended (%s). %s", s.Name, child.Exit(), output.Tail()))
		}
	}()
	return nil
}

func (p *program) awaitPort(ctx context.Context) error {
	err := wait.PollUntilContextTimeout(ctx, tryEvery, listenLimit, true, func(ctx context.Context) (bool, error) {
		if p.Ended() {
			return false, fmt.Errorf("its program ended (%s)", p.Exit())
		}
		conn, err := p.Dial(ctx, p.port)
		return err == nil && conn.Close() == nil, nil
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("its program did not listen on port %d in %v; it must read $PORT, or `port` must say where it listens", p.port, listenLimit)
	}
	return err
}

// relay makes a call of the connection, and of each piece that the controller sends on it.
func (all *Services) relay(c *caller) {
	// The connection is read all the time, so that a hold ends when its caller has gone.
	pieces := make(chan []byte, 16)
	go readPieces(c, pieces)
	var server net.Conn
	connected := all.pass(c, scenario.OpConnect, nil, func() (err error) {
		server, err = c.service.program.Dial(all.open, c.service.program.port)
		return err
	})
	// undecided keeps the reply to a piece back until it is known whether a fault loses it.
	var undecided sync.Mutex
	if connected {
		context.AfterFunc(all.open, func() { server.Close() })
		go func() {
			_, _ = io.Copy(gated{c, &undecided}, server) // either side may hang up
			c.Close()
			server.Close()
		}()
	} else if c.reset(); server != nil {
		server.Close()
	}
	for piece := range pieces {
		undecided.Lock()
		if connected && !all.pass(c, scenario.OpSend, piece, func() error { _, err := server.Write(piece); return err }) {
			connected = false
			c.reset()
		}
		undecided.Unlock()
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

type gated struct {
	to   io.Writer
	gate *sync.Mutex
}

func (g gated) Write(p []byte) (int, error) {
	g.gate.Lock()
	defer g.gate.Unlock()
	return g.to.Write(p)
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
