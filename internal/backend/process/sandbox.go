package process

import (
	"errors"
	"os"
	"sync"
	"sync/atomic"
)

// A Sandbox gives a program a network and a view of the file system of its own.
// The program keeps its user, and may listen on any port.
type Sandbox struct {
	Mounts []Mount
	// ReadOnly has the targets of those that the program cannot write to.
	ReadOnly []string
	// Hostname, if set, takes the place of the machine's.
	Hostname string
	// Out lists the ports for which 127.0.0.1 inside leads to 127.0.0.1 outside.
	Out []int
	// World, if set, gets the calls to any address beyond loopback. See Tunnels. Nothing else is reachable.
	World World `json:"-"`
}

// Show adds a mount that is read-only.
func (s *Sandbox) Show(source, target string) {
	s.Mounts = append(s.Mounts, Mount{source, target})
	s.ReadOnly = append(s.ReadOnly, target)
}

// A Mount shows the host's file or folder Source at the absolute path Target, and
// hides what was there. Targets may nest, and need not exist: the nearest folder
// that does is then replaced with a private one that shows the same entries. Names
// added to that folder later, inside or outside, are not seen on the other side.
type Mount struct {
	Source, Target string
}

// Isolation returns nil if sandboxes work on this machine, or else the reason.
func Isolation() error {
	if value := os.Getenv("UNSETTLE_NO_NAMESPACES"); value != "" && value != "0" {
		return errors.New("UNSETTLE_NO_NAMESPACES is set")
	}
	return probed()
}

// Tunnels reports whether a sandbox can have a World on this machine.
func Tunnels() bool { return Isolation() == nil && tunnels.Load() }

// tunnels is set by the probe.
var tunnels atomic.Bool

var probed = sync.OnceValue(probe)
