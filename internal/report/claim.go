package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// The folders in an Output that hold reports of their own.
const (
	replayDir     = "replay"
	alongsideDir  = "alongside"
	lastSearchDir = "last-search"
)

// Dir is the folder's absolute path.
func (o *Output) Dir() string { return o.dir }

// ForRunning returns where the runs of some scenarios go. A replay of what a search has found here
// gets a folder of its own, as the user is still reading that search's report.
func (o *Output) ForRunning(sources []*load.Source) (*Output, error) {
	for _, source := range sources {
		dir := filepath.Dir(source.File())
		if dir != filepath.Join(o.dir, foundDir) && dir != filepath.Join(o.dir, notesDir) {
			return o, nil
		}
	}
	return NewOutput(filepath.Join(o.dir, replayDir))
}

// Claim makes the folder this command's until Release, unless it is already. If another command has it, the
// Output moves to a folder within it. The report of a search, which is dear to make again, is kept aside.
func (o *Output) Claim(notices io.Writer) error {
	if o.lock != nil {
		return nil
	}
	wanted := o.dir
	for n := 1; ; n++ {
		err := o.tryLock()
		if err == nil {
			break
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return err
		}
		other, err := NewOutput(filepath.Join(wanted, fmt.Sprint(alongsideDir, "-", n)))
		if err != nil {
			return err
		}
		o.dir = other.dir
	}
	if o.dir != wanted {
		fmt.Fprintf(notices, "Another command is writing to %s, so these results go to %s\n", scenario.Display(wanted), scenario.Display(o.dir))
	}
	if err := o.keepSearch(notices); err != nil {
		o.Release()
		return err
	}
	return nil
}

// claimInPlace takes the folder itself, to change the report that it has.
func (o *Output) claimInPlace() error {
	if err := o.tryLock(); err != nil {
		return fmt.Errorf("another command may be writing to %s: %w", scenario.Display(o.dir), err)
	}
	return nil
}

// Redraw renders the folder's own report again.
func (o *Output) Redraw(r Report) error {
	if err := o.claimInPlace(); err != nil {
		return err
	}
	defer o.Release()
	return o.Render(r)
}

// resumed has the folders in which this process has begun a report.
var resumed sync.Map

// Resume returns the report that this process last left in the claimed folder, if any, and keeps its runs from being replaced.
func (o *Output) Resume() Report {
	if _, again := resumed.LoadOrStore(o.dir, true); !again {
		return Report{}
	}
	r, err := Read(o.dir)
	if err != nil {
		return Report{} // as when the folder was removed
	}
	o.keepRuns(r)
	return r
}

// tryLock takes a lock that ends with the process, however that ends. A file system that has no locks goes without.
func (o *Output) tryLock() error {
	dir, err := os.Open(o.dir)
	if err != nil {
		return err
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		dir.Close()
		return err
	}
	o.lock = dir
	return nil
}

// Release lets other commands have the folder.
func (o *Output) Release() {
	if o.lock == nil {
		return
	}
	_ = syscall.Flock(int(o.lock.Fd()), syscall.LOCK_UN) // closing is not enough while a child that is being started has a copy
	o.lock.Close()
	o.lock = nil
}

// keepSearch copies a hunt's or an exploration's report to lastSearchDir, and notes the runs of the report that is there.
func (o *Output) keepSearch(notices io.Writer) error {
	dir := filepath.Join(o.dir, lastSearchDir)
	if r, err := Read(o.dir); err == nil && (r.Hunt != nil || len(r.Explorations) > 0) {
		aside, err := NewOutput(dir)
		if err == nil {
			err = aside.SaveReport(r)
		}
		if err != nil {
			return fmt.Errorf("keeping the last search's report: %w", err)
		}
		fmt.Fprintln(notices, "The last search's report is kept in", scenario.Display(dir))
	}
	o.kept = map[string]bool{}
	if r, err := Read(dir); err == nil {
		o.keepRuns(r)
	}
	return nil
}

func (o *Output) keepRuns(r Report) {
	r.withPaths(func(path string) string {
		o.kept[path] = true
		return path
	})
}
