package process

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func expectTaken(t *testing.T, port int) {
	t.Helper()
	if _, _, err := reserve([]int{port}); !strings.Contains(fmt.Sprint(err), "are taken") {
		t.Errorf("reserving %d gives %v", port, err)
	}
}

func TestReservedPortsDiffer(t *testing.T) {
	seen := map[int]bool{}
	for range 800 { // by chance alone, some would repeat
		port, release, err := ReservePort()
		check(t, err)
		defer release()
		if seen[port] {
			t.Fatalf("got %d twice", port)
		}
		seen[port] = true
	}
}

func TestReservationLastsAsLongAsItsHolder(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	holder := startStranger(t, "holder")
	line := holder.output.line()
	port := must(strconv.Atoi(line[strings.LastIndexByte(line, ' ')+1:]))
	expectTaken(t, port)
	holder.kill()

	_, release, err := reserve([]int{port})
	check(t, err)
	listener, err := net.Listen("tcp", loopback(port))
	check(t, err)
	release()
	expectTaken(t, port)
	listener.Close()

	_, release, err = reserve([]int{port})
	check(t, err)
	release()
}

func TestReservablePorts(t *testing.T) {
	for _, ephemeral := range [][2]int{{32768, 60999}, {49152, 65535}, {1024, 60999}} {
		ports := portsOutside(ephemeral[0], ephemeral[1])
		if len(ports) < 4000 || slices.ContainsFunc(ports, func(port int) bool { return ephemeral[0] <= port && port <= ephemeral[1] }) {
			t.Errorf("outside %v there are %d ports, from %d to %d", ephemeral, len(ports), ports[0], ports[len(ports)-1])
		}
	}
	if len(portsOutside(1024, 65535)) == 0 {
		t.Error("no port is left when the kernel picks from all")
	}
}
