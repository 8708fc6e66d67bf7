package process

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// wantTunnel asks the supervisor for the tunnel's device, in place of a socket of some family.
const wantTunnel = unix.AF_UNSPEC

func (n *network) tunnelDevice() (*os.File, error) {
	fd, err := n.socket(wantTunnel)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), "tunnel"), nil
}

// openTunnel runs in the supervisor.
func openTunnel() (int, error) {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := setUpTunnel(fd); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

func setUpTunnel(device int) error {
	control, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(control)
	request, err := unix.NewIfreq("eth0")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	if err := errors.Join(unix.IoctlIfreq(device, unix.TUNSETIFF, request),
		request.SetInet4Addr(ownAddress.AsSlice()), unix.IoctlIfreq(control, unix.SIOCSIFADDR, request)); err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	if err := errors.Join(unix.IoctlIfreq(control, unix.SIOCSIFFLAGS, request), unix.IoctlIfreq(control, unix.SIOCGIFINDEX, request)); err != nil {
		return err
	}
	return routeAllTo(request.Uint32())
}

func routeAllTo(device uint32) error {
	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer unix.Close(kernel)
	route := struct {
		unix.NlMsghdr
		unix.RtMsg
		unix.RtAttr
		Device uint32
	}{
		unix.NlMsghdr{Type: unix.RTM_NEWROUTE, Flags: unix.NLM_F_REQUEST | unix.NLM_F_CREATE | unix.NLM_F_ACK},
		unix.RtMsg{Family: unix.AF_INET, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_BOOT, Scope: unix.RT_SCOPE_LINK, Type: unix.RTN_UNICAST},
		unix.RtAttr{Len: unix.SizeofRtAttr + 4, Type: unix.RTA_OIF}, device,
	}
	route.NlMsghdr.Len = uint32(binary.Size(route))
	message, _ := binary.Append(nil, binary.NativeEndian, route) // its size is fixed
	if _, err := unix.Write(kernel, message); err != nil {
		return err
	}
	if _, err := unix.Read(kernel, message); err != nil {
		return err
	}
	if failure := int32(binary.NativeEndian.Uint32(message[unix.SizeofNlMsghdr:])); failure != 0 {
		return syscall.Errno(-failure)
	}
	return nil
}
