package outside

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// TestMain is also a fake's program, which numbers the lines that it gets.
// It keeps the count in its home, on "ask ADDRESS" gets another's, and takes its time over "slow".
func TestMain(m *testing.M) {
	if address := os.Getenv("COUNT_AT"); address != "" {
		for listener := must(net.Listen("tcp", address)); ; {
			go count(must(listener.Accept()))
		}
	}
	m.Run()
}

var counting sync.Mutex

func count(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		if lines.Text() == "quit" {
			fmt.Println("as asked")
			os.Exit(3)
		}
		if address, ok := strings.CutPrefix(lines.Text(), "ask "); ok {
			fmt.Fprintln(conn, strings.TrimSpace(talk(func() (net.Conn, error) { return net.Dial("tcp", address) }, "a")))
			continue
		}
		if lines.Text() == "slow" {
			time.Sleep(100 * time.Millisecond)
		}
		counting.Lock()
		file := filepath.Join(os.Getenv("HOME"), "tally")
		tally, _ := os.ReadFile(file)
		_ = os.WriteFile(file, append(tally, '|'), 0o600)
		counting.Unlock()
		fmt.Fprint(conn, os.Getenv("NAME"), len(tally)+1, "\n")
	}
}

func counter(t *testing.T) *rig {
	return must(rigOf(t, scenario.Fake{Name: "counter", Program: &scenario.FakeProgram{
		Command: []string{must(os.Executable())}, Env: map[string]string{"COUNT_AT": "127.0.0.1:$(PORT)"},
	}}))
}

// say sends lines on one connection, and returns the replies.
func (r *rig) say(lines ...string) string {
	return talk(func() (net.Conn, error) { return net.Dial("tcp", r.addresses["counter"]) }, lines...)
}

func (r *rig) sayTo(pod int, lines ...string) string {
	return talk(func() (net.Conn, error) { return r.dial(r.Context(), "", fmt.Sprintf("198.51.100.%d:7000", pod)) }, lines...)
}

func talk(dial func() (net.Conn, error), lines ...string) (replies string) {
	conn, err := dial()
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

func TestACallWhoseReplyIsLostHasTakenEffect(t *testing.T) {
	r := counter(t)
	r.Engine.Inject(&scenario.Fault{Match: scenario.Match{Fake: "counter", Op: "send"}, Do: scenario.LoseReply})
	if got := r.say("slow") + r.say("a"); got != "cut 2 " {
		t.Errorf("got %q", got)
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

func counters(t *testing.T, command ...string) *rig {
	if !process.Tunnels() {
		t.Skip("this system allows no private network with a tunnel")
	}
	return must(rigOf(t, scenario.Fake{Name: "counter", Pods: scenario.PodsNamed("db-*"), Program: &scenario.FakeProgram{
		Command: command, PerPod: true, Env: map[string]string{"COUNT_AT": ":7000", "NAME": "${{ self.metadata.name }}:"},
	}}))
}

func TestEachPodHasAProcessThatLivesAndDiesWithIt(t *testing.T) {
	r, kept, bare := counters(t, must(os.Executable())), dbPod(1, "a", claim), dbPod(2, "a", "")
	expect := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	r.place(kept, bare)
	expect(r.sayTo(1, "a", "b")+r.sayTo(2, "a", "ask 198.51.100.1:7000", "ask 198-51-100-1.ns.pod:7000"), "db-1:1 db-1:2 db-2:1 db-1:3 db-1:4 ")

	r.place(kept, r.lose(bare))
	expect(r.sayTo(2, "a")+r.sayTo(1, "ask 198.51.100.2:7000"), "cut cut ")
	r.place(kept, bare)
	expect(r.sayTo(2, "a"), "db-2:2 ")

	open := must(r.dial(t.Context(), "", "198.51.100.1:7000"))
	fmt.Fprintln(open, "a")
	replies := bufio.NewScanner(open)
	replies.Scan()
	r.place(replaced(kept), restarted(bare))
	if replies.Scan() {
		t.Error("a connection outlives its pod")
	}
	expect(r.sayTo(1, "a")+r.sayTo(2, "a"), "db-1:6 db-2:1 ")

	r.sayTo(2, "quit")
	<-r.crashes
	if r.Crashed("second") || !r.Crashed(bare.UID) || r.Crashed(bare.UID) {
		t.Error("the end of a process is not told once, and of its own pod")
	}
}

func TestAProgramForPodsThatNeverListensIsAnError(t *testing.T) {
	r := counters(t, "sh", "${{ ['-c', 'echo no licence for ' + self.metadata.name] }}")
	r.place(dbPod(1, "a", ""))
	if err := <-r.aborted; !strings.Contains(err.Error(), "no licence for db-1") {
		t.Errorf("got %v", err)
	}
}

func TestAProgramThatOwesAReplyIsWorking(t *testing.T) {
	all := &Services{}
	owed := &debt{all: all}
	owed.dueIn(time.Hour)
	owed.dueIn(time.Hour)
	if !all.Working() {
		t.Error("time could be skipped while a caller waits")
	}
	owed.dueIn(0)
	if err := wait.PollUntilContextTimeout(t.Context(), tryEvery, listenLimit, true, func(context.Context) (bool, error) { return !all.Working(), nil }); err != nil {
		t.Error("time cannot be skipped after the reply")
	}
}
