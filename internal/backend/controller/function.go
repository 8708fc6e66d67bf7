package controller

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime/debug"
	"strconv"
	"time"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/clock"
)

// A Setting is what a controller in this process is given for one start.
type Setting struct {
	Config *rest.Config
	Log    io.Writer
	// Webhooks, if it has any, must be served on this loopback port, with the tls.crt and tls.key in CertDir.
	WebhookPort int
	CertDir     string
}

// A Function is a controller that runs in this process, until its context ends.
type Function struct {
	Run func(context.Context, Setting) error
	// Setting lacks what differs between starts.
	Setting Setting
}

// abandonAfter is how long a function has to return. With its token revoked, one
// that lingers can do nothing more to the cluster.
const abandonAfter = 5 * time.Second

// Launch implements Launcher.
func (f Function) Launch(config *rest.Config, output io.Writer) (Instance, error) {
	if err := WriteCerts(f.Setting.CertDir); err != nil {
		return nil, err
	}
	port, release, err := process.ReservePort()
	if err != nil {
		return nil, err
	}
	f.Setting.Config, f.Setting.Log, f.Setting.WebhookPort = config, output, port
	ctx, cancel := context.WithCancel(context.Background())
	c := &call{unseen: unseen{done: make(chan struct{})}, cancel: cancel, port: port}
	go func() {
		defer close(c.done)
		defer release()
		defer func() {
			if value := recover(); value != nil {
				c.exit = fmt.Sprint("panic: ", value)
				fmt.Fprintf(output, "%s\n%s", c.exit, debug.Stack())
			}
		}()
		c.exit = fmt.Sprint("it returned ", f.Run(ctx, f.Setting))
	}()
	return c, nil
}

// A call is one start of a Function.
type call struct {
	unseen
	cancel context.CancelFunc
	port   int
}

func (c *call) Kill() {
	c.cancel()
	select {
	case <-c.done:
	case <-time.After(abandonAfter):
	}
}

func (c *call) Dial(ctx context.Context, _ int) (net.Conn, error) { return c.unseen.Dial(ctx, c.port) }

// unseen is an Instance that is no child of ours, and so cannot be frozen or measured.
type unseen struct {
	done chan struct{}
	exit string
}

func (u *unseen) Done() <-chan struct{} { return u.done }
func (u *unseen) Exit() string          { return u.exit }
func (*unseen) Pause()                  {}
func (*unseen) Resume()                 {}
func (*unseen) Working() bool           { return false }
func (*unseen) Usage() process.Usage    { return process.Usage{} }

func (*unseen) Clock() (*clock.Process, error) {
	return nil, errors.New("the harness did not start it as a program")
}

func (*unseen) Dial(ctx context.Context, port int) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
}
