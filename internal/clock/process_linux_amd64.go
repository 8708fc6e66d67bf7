package clock

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// restLimit bounds the wait for a process that keeps working.
const restLimit = 3 * time.Second

// A Process is a child whose clock can be moved. It is not safe for concurrent use.
type Process struct {
	pid     int
	memory  *os.File
	address int64
	place   byte
	// printed is how many bytes of its output have been read.
	printed func() int64
	talk    talk
	cWaits  cWaits
	jumping atomic.Bool
}

// Open takes over a child that Prepare has let go.
func Open(pid int, address int64, printed func() int64) (*Process, error) {
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	p := &Process{pid: pid, memory: memory, address: address, place: firstPlace, printed: printed}
	if _, err = os.ReadFile(p.path("io")); err == nil {
		err = p.Check()
	}
	if err != nil {
		memory.Close()
		return nil, err
	}
	return p, nil
}

// Close may be called at any time.
func (p *Process) Close() { p.memory.Close() }

// Check fails if the clock can no longer be moved, as after an exec.
func (p *Process) Check() error {
	_, err := p.memory.WriteAt([]byte{p.place}, p.address)
	return err
}

// Set puts the time of day, and the clock of the timers, ahead of the real ones. The second must never go back.
func (p *Process) Set(wall, timers time.Duration) {
	p.place = firstPlace + secondPlace - p.place
	// It fails for a process that has ended, or that Check tells of.
	if _, err := p.memory.WriteAt(offsets(wall, timers), p.address+int64(p.place)); err == nil {
		_ = p.Check()
	}
}

// Jump is Set, after which the timers that are due fire. It returns once the process is at
// rest again. serving reports whether the harness is at work on a request.
func (p *Process) Jump(ctx context.Context, wall, timers time.Duration, serving func() bool) {
	p.jumping.Store(true)
	defer p.jumping.Store(false)
	p.Wake(ctx, wall, timers, func() bool { return serving() || p.Talking() })
}

// Answering says that the harness is about to answer a request of the process's. It may be called from any goroutine.
func (p *Process) Answering(bytes int) {
	// A jump fires several timers at once. If another of them read a file after this, that would be taken for the answer.
	for began := time.Now(); p.jumping.Load() && time.Since(began) < talkLimit; nap(began) {
		if _, asleep := p.rests(func() bool { return false }); asleep {
			break
		}
	}
	p.talk.answering(p.traffic(), int64(bytes))
}

// Talking reports whether a request of the process's, or an answer to it, is on its way.
func (p *Process) Talking() bool { return !p.talk.over(p.traffic, time.Now()) }

// Wake is Jump for a process whose answers busy knows all about.
func (p *Process) Wake(ctx context.Context, wall, timers time.Duration, busy func() bool) {
	p.Set(wall, timers)
	if _, sleeper, _ := p.look(); sleeper != 0 {
		_ = syscall.Tgkill(p.pid, sleeper, syscall.SIGURG) // Go takes it for a nudge from its own scheduler
	}
	for began := time.Now(); ctx.Err() == nil && time.Since(began) < restLimit && p.Check() == nil; {
		nap(began)
		if _, atRest := p.rests(busy); atRest {
			return
		}
	}
}

// nap is at first shorter than Go's timers can be. It grows with the wait, as looking takes a core from the process that is waited for.
func nap(began time.Time) {
	if length := time.Since(began) / 2; length < time.Millisecond {
		_ = syscall.Nanosleep(new(syscall.NsecToTimespec(max(length, 50*time.Microsecond).Nanoseconds())), nil)
	} else {
		time.Sleep(min(length/2, 4*time.Millisecond))
	}
}

// Next is the time until the process's next timer, and whether it is at rest: asleep, and not waiting for an answer.
func (p *Process) Next() (next time.Duration, atRest bool) {
	return p.rests(p.Talking)
}

func (p *Process) rests(busy func() bool) (next time.Duration, atRest bool) {
	// Threads are looked at one by one, and may wake each other meanwhile. None has if the process has used no more of a core.
	used := p.used()
	if busy() {
		return 0, false
	}
	next, _, asleep := p.look()
	return next, asleep && p.used() == used
}

// used reads the process's CPU clock, whose number is made as clock_getcpuclockid(3) makes it.
func (p *Process) used() (t unix.Timespec) {
	_ = unix.ClockGettime(int32(^p.pid<<3|2), &t) // one that has ended is not asleep either
	return t
}

// look finds the thread that sleeps in epoll until the next timer.
func (p *Process) look() (next time.Duration, sleeper int, asleep bool) {
	threads, _ := os.ReadDir(p.path("task")) // one that has ended has none
	var buffer [256]byte
	asleep = len(threads) > 0
	for _, thread := range threads {
		call := bytes.Fields(readInto(buffer[:], p.path("task/"+thread.Name()+"/syscall")))
		switch {
		case len(call) <= 4: // running, or held up by a page fault
			asleep = false
		case p.cWaits.holdsUp(thread.Name(), call, time.Now()):
			asleep = false
		case string(call[0]) == strconv.Itoa(syscall.SYS_EPOLL_PWAIT):
			timeout, _ := strconv.ParseUint(string(call[4]), 0, 64)
			if next = time.Duration(int32(timeout)) * time.Millisecond; next < 0 {
				next = Never
			}
			sleeper, _ = strconv.Atoi(thread.Name())
		}
	}
	return next, sleeper, asleep
}

// traffic counts the bytes that the process has sent and got, other than its log and its own wake-ups.
func (p *Process) traffic() traffic {
	var buffer [256]byte
	var sent, got, reads, writes int64
	_, _ = fmt.Sscanf(string(readInto(buffer[:], p.path("io"))), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d", &got, &sent, &reads, &writes)
	return traffic{sent - p.printed() - wakeBytes*writes, got - wakeBytes*writes, writes}
}

func (p *Process) path(name string) string { return "/proc/" + strconv.Itoa(p.pid) + "/" + name }

// readInto needs a third of the system calls of os.ReadFile, and a skip reads thousands of files.
func readInto(buffer []byte, path string) []byte {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer syscall.Close(fd)
	n, _ := syscall.Read(fd, buffer)
	return buffer[:max(n, 0)]
}
