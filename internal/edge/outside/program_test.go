package outside

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// TestMain is also a fake's program, which numbers the lines that it gets.
func TestMain(m *testing.M) {
	if address := os.Getenv("COUNT_AT"); address != "" {
		for listener, total := must(net.Listen("tcp", address)), 0; ; {
			conn := must(listener.Accept())
			for lines := bufio.NewScanner(conn); lines.Scan(); fmt.Fprintln(conn, total) {
				if total++; lines.Text() == "quit" {
					fmt.Println("as asked")
					os.Exit(3)
				}
			}
			conn.Close()
		}
	}
	m.Run()
}

func counter(t *testing.T) *rig {
	return must(rigOf(t, scenario.Fake{Name: "counter", Program: &scenario.FakeProgram{
		Command: []string{must(os.Executable())}, Env: map[string]string{"COUNT_AT": "127.0.0.1:$(PORT)"},
	}}))
}

// say sends lines on one connection, and returns the replies.
func (r *rig) say(lines ...string) (replies string) {
	conn, err := net.Dial("tcp", r.addresses["counter"])
	if err != nil {
		return "cut "
	}
	defer conn.Close()
	for _, line := range lines {
		fmt.Fprintln(conn, line)
		reply, err := bufio.NewReader(conn).ReadString('\n')
		if err != nil {
			return replies + "cut "
		}
		replies += strings.TrimSpace(reply) + " "
	}
	return replies
}

func TestFaultsOnAProgram(t *testing.T) {
	for _, test := range []struct {
		op   string
		do   scenario.Action
		skip int
		want string
	}{
		{"connect", scenario.Reject, 0, "cut 1 "},
		{"connect", scenario.Delay, 0, "1 2 3 "},
		{"send", scenario.Reject, 1, "1 cut 2 "},
		{"send", scenario.LoseReply, 1, "1 cut 3 "},
		{"send", scenario.CrashAfter, 0, "cut 2 "},
	} {
		r := counter(t)
		r.Engine.Inject(&scenario.Fault{Match: scenario.Match{Fake: "counter", Op: test.op}, Do: test.do, Skip: test.skip, By: 1})
		if got := r.say("a", "b") + r.say("c"); got != test.want || r.last().Object != "c\n" {
			t.Errorf("%+v: got %q, and the history has %+v", test, got, r.last())
		}
	}
}

func TestAProgramThatEndsIsAnError(t *testing.T) {
	r := counter(t)
	r.say("quit")
	if err := <-r.aborted; !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "as asked") {
		t.Errorf("got %v", err)
	}
	_, err := rigOf(t, scenario.Fake{Name: "broken", Program: &scenario.FakeProgram{Command: []string{"sh", "-c", "echo no licence"}}})
	if err == nil || !strings.Contains(err.Error(), "the fake broken") || !strings.Contains(err.Error(), "no licence") {
		t.Errorf("got %v", err)
	}
}
