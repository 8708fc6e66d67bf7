package process

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// probe takes every step of a sandbox, as some systems allow the namespaces and
// then refuse what is done in them.
func probe() error {
	k, err := startSupervisor(&Sandbox{Mounts: []Mount{{os.DevNull, "/unsettle-probe"}}, Out: []int{443}}, nil)
	if err == nil {
		if device, err := k.network.tunnelDevice(); err == nil {
			tunnels.Store(true)
			go device.Close()
		}
		k.close()
	}
	return err
}

func supervisorAttributes(sandboxed bool) *syscall.SysProcAttr {
	// A group of its own keeps the terminal's Ctrl-C away.
	attributes := &syscall.SysProcAttr{Setpgid: true}
	if sandboxed {
		attributes.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWUTS
		attributes.UidMappings = sameIDs(os.Geteuid(), "/proc/self/uid_map")
		attributes.GidMappings = sameIDs(os.Getegid(), "/proc/self/gid_map")
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN, unix.CAP_NET_BIND_SERVICE}
	}
	return attributes
}

// sameIDs maps our id to itself. Root maps all ids, or it would lose its access to
// other users' files.
func sameIDs(own int, table string) (ids []syscall.SysProcIDMap) {
	if os.Geteuid() != 0 {
		return []syscall.SysProcIDMap{{ContainerID: own, HostID: own, Size: 1}}
	}
	for line := range strings.Lines(string(readProc(table))) {
		var first, outer, size int
		if _, err := fmt.Sscan(line, &first, &outer, &size); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
		}
	}
	return ids
}

// enter runs in the supervisor, and furnishes the namespaces that it was started in.
func (s *Sandbox) enter(program *syscall.SysProcAttr) error {
	syscall.CloseOnExec(socketsFD)
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return fmt.Errorf("mounting in a user namespace: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("setting up a private network: %w", err)
	}
	// The setting belongs to the new network. Containers often make it read-only.
	if os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0) != nil {
		program.AmbientCaps = []uintptr{unix.CAP_NET_BIND_SERVICE}
	}
	if s.Hostname != "" {
		_ = unix.Sethostname([]byte(s.Hostname)) // some containers forbid it, and few programs ask
	}
	if err := mountAll(s.Mounts); err != nil {
		return err
	}
	for _, target := range s.ReadOnly {
		if err := unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return fmt.Errorf("making %s read-only, which needs Linux 5.12: %w", target, err)
		}
	}
	go supplySockets()
	return withholdCapabilities()
}

// withholdCapabilities keeps the supervisor's capabilities from the program. Emptying
// the inheritable set empties the ambient one too.
func withholdCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
