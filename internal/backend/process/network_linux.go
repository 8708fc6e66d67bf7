package process

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request)
}

// supplySockets runs in the supervisor. It answers each byte, an address family, with
// a new socket, or with an error number.
func supplySockets() {
	harness := os.NewFile(socketsFD, "sockets")
	defer harness.Close()
	for family := make([]byte, 1); ; {
		if _, err := harness.Read(family); err != nil {
			return
		}
		fd, err := open(int(family[0]))
		if errno := syscall.Errno(0); errors.As(err, &errno) {
			_, err = harness.Write([]byte{byte(errno)})
		} else {
			err = unix.Sendmsg(socketsFD, []byte{0}, unix.UnixRights(fd), nil, unix.MSG_NOSIGNAL)
			unix.Close(fd)
		}
		if err != nil {
			return
		}
	}
}

func open(family int) (fd int, err error) {
	if family == wantTunnel {
		return openTunnel()
	}
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
}

// moveInside is the Control function of a dialer or a listener. It swaps their
// fresh socket for one from the supervisor: a socket stays in the network where it was
// made, whoever holds it.
func (n *network) moveInside(protocol, _ string, conn syscall.RawConn) error {
	family := byte(unix.AF_INET)
	if protocol == "tcp6" {
		family = unix.AF_INET6
	}
	inside, err := n.socket(family)
	if err != nil {
		return fmt.Errorf("reaching into the sandbox: %w", err)
	}
	defer unix.Close(inside)
	if failed := conn.Control(func(fd uintptr) { err = unix.Dup3(inside, int(fd), unix.O_CLOEXEC) }); failed != nil {
		return failed
	}
	return err
}

func (n *network) socket(family byte) (int, error) {
	n.asking.Lock()
	defer n.asking.Unlock()
	_, _ = n.sockets.Write([]byte{family}) // if this fails, so does the read
	errno, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4))
	read, size, _, _, err := n.sockets.ReadMsgUnix(errno, rights)
	if err != nil || read == 0 {
		return 0, errors.New("the process has ended")
	}
	if errno[0] != 0 {
		return 0, syscall.Errno(errno[0])
	}
	messages, err := unix.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) == 0 {
		return 0, syscall.EMFILE // the kernel drops a descriptor that we have no room for
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return 0, err
	}
	return fds[0], nil
}
