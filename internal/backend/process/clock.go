package process

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/clock"
)

// NoPings, set to 0, keeps client-go from pinging the server. A skip could make a ping time out, and break every watch.
const NoPings = "HTTP2_READ_IDLE_TIMEOUT_SECONDS"

// Clock returns the program's clock, or why that cannot be moved. One that has ended is never at rest.
func (p *Process) Clock() (*clock.Process, error) {
	if p.clock == nil {
		return nil, p.fixed
	}
	if p.clock.Check() != nil {
		// Its memory goes a moment before Done closes. If it is still there after that, it has another.
		select {
		case <-p.done:
			return p.clock, nil
		case <-time.After(time.Second):
			return nil, errors.New("it has replaced itself by another program")
		}
	}
	if len(children(p.pid)) > 0 {
		return nil, errors.New("it has started another program")
	}
	return p.clock, nil
}

// launchMovable is launch for a program whose clock is to be moved. If it cannot be, the program runs all the same.
func launchMovable(o order, attributes *syscall.SysProcAttr) (program *os.Process, started report, err error) {
	clock.Trace(attributes, true)
	if program, err = launch(o, attributes); err != nil {
		clock.Trace(attributes, false)
		program, err = launch(o, attributes)
		return program, report{Fixed: "tracing is not allowed here"}, err
	}
	if started.Clock, err = clock.Prepare(program.Pid, *o.Ahead); err != nil {
		started.Fixed = err.Error()
	}
	return program, started, nil
}

type countingWriter struct {
	to    io.Writer
	count atomic.Int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	defer w.count.Add(int64(len(p)))
	return w.to.Write(p)
}
