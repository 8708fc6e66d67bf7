package process

import (
	"fmt"
	"net"
	"strconv"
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

// FreePort returns a loopback port for a child to listen on.
func FreePort() (string, error) {
	l, err := Listen()
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}
