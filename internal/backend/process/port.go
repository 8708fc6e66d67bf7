package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"

	"github.com/unsettle-k8s/unsettle/internal/lists"
)

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// Listen opens a free loopback port.
func Listen() (net.Listener, error) {
	l, err := net.Listen("tcp", loopback(0))
	if err != nil {
		return nil, fmt.Errorf("opening a loopback port: %w", err)
	}
	return l, nil
}

// ListenUnix opens a socket, whose file stays after Close. A socket's path is limited to about
// 100 bytes, so on Linux it is reached through a descriptor of its folder.
func ListenUnix(path string) (net.Listener, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	if runtime.GOOS == "linux" {
		path = fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path))
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, fmt.Errorf("opening a socket in %s: %w", dir.Name(), err)
	}
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// ReservePort returns a TCP port for a child to listen on, across its restarts. The
// kernel gives it to no other socket by chance, and no harness on this machine
// reserves it again until release is called or this process ends.
func ReservePort() (port int, release func(), err error) {
	return reserve(reservable())
}

func reserve(ports []int) (port int, release func(), err error) {
	first := rand.IntN(len(ports))
	for i := range ports {
		port := ports[(first+i)%len(ports)]
		release, err := claim(port)
		if err == nil {
			return port, release, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) && !errors.Is(err, syscall.EACCES) {
			return 0, nil, fmt.Errorf("reserving a loopback port: %w", err)
		}
	}
	return 0, nil, fmt.Errorf("reserving a loopback port: all from %d to %d are taken", ports[0], ports[len(ports)-1])
}

// claim holds the UDP port of the same number. That is a lock which all users
// share, which leaves no file, and which is not in the child's way.
func claim(port int) (release func(), err error) {
	syscall.ForkLock.RLock() // a child forked now would hold the TCP port for a moment
	defer syscall.ForkLock.RUnlock()
	held, err := bound(syscall.AF_INET, syscall.SOCK_DGRAM, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
	if err != nil {
		return nil, err
	}
	release = sync.OnceFunc(func() { syscall.Close(held) })
	// The child may listen on every address, so the port must be free on all.
	for family, address := range map[int]syscall.Sockaddr{
		syscall.AF_INET:  &syscall.SockaddrInet4{Port: port},
		syscall.AF_INET6: &syscall.SockaddrInet6{Port: port},
	} {
		if trial, err := bound(family, syscall.SOCK_STREAM, address); err == nil {
			syscall.Close(trial)
		} else if family == syscall.AF_INET || errors.Is(err, syscall.EADDRINUSE) { // IPv6 may be off
			release()
			return nil, err
		}
	}
	return release, nil
}

func bound(family, kind int, address syscall.Sockaddr) (int, error) {
	fd, err := syscall.Socket(family, kind, 0)
	if err != nil {
		return 0, err
	}
	syscall.CloseOnExec(fd)
	if err := syscall.Bind(fd, address); err != nil {
		syscall.Close(fd)
		return 0, err
	}
	return fd, nil
}

var reservable = sync.OnceValue(func() []int {
	low, high := 49152, 65535 // macOS and the BSDs
	setting, _ := os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range")
	_, _ = fmt.Sscan(string(setting), &low, &high)
	return portsOutside(low, high)
})

// portsOutside avoids the range from which the kernel picks, unless that leaves too
// few. It starts above the fixed ports of Kubernetes and skips its node ports.
func portsOutside(low, high int) []int {
	var all []int
	for port := 12000; port <= 65535; port++ {
		if port < 30000 || port > 32767 {
			all = append(all, port)
		}
	}
	const enough = 500
	if outside := lists.Drop(all, func(port int) bool { return low <= port && port <= high }); len(outside) >= enough {
		return outside
	}
	return all
}
