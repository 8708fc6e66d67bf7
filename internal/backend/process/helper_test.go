package process

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const roleVariable = "UNSETTLE_TEST_ROLE"

// TestMain lets the test binary play the programs and harnesses that tests need.
func TestMain(m *testing.M) {
	role, args := os.Getenv(roleVariable), os.Args[1:]
	switch role {
	case "":
		os.Exit(m.Run())
	case "harness": // runs a script, and panics when its input ends
		spec := Spec{Command: []string{"sh", "-c", args[0]}, Env: []string{path()}, Output: os.Stdout}
		if args[1] == "sandboxed" {
			spec.Sandbox = &Sandbox{}
		}
		p := must(Start(spec))
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			p.Pause()
			fmt.Println("paused")
		}
		panic("on purpose")
	case "holder": // of a folder and a port
		dir, _, err := TempDir("test")
		port, _, err2 := ReservePort()
		fmt.Println(must(dir, err), must(port, err2))
		_, _ = io.Copy(io.Discard, os.Stdin)
	case "sleeper": // prints the hours that have passed since its start, and its time of day, at each hour
		for began := time.Now(); ; time.Sleep(time.Hour) {
			_ = must(net.Listen("tcp", "127.0.0.1:0")) // so that it sleeps in epoll, as a controller does
			fmt.Println(int(time.Since(began).Hours()), time.Now().Unix())
		}
	case "server": // greets, then echoes
		listener := must(net.Listen(args[0], args[1]))
		fmt.Println("listening")
		for {
			conn := must(listener.Accept())
			fmt.Fprintln(conn, args[2])
			go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func path() string { return "PATH=" + os.Getenv("PATH") }

// A transcript is the output of some processes. It ends only when all are dead.
type transcript struct {
	testing.TB
	*bufio.Reader
}

// newTranscript returns the writing end too. Close it once a process has it.
func newTranscript(t testing.TB) (transcript, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { reader.Close() })
	check(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	return transcript{t, bufio.NewReader(reader)}, writer
}

func (t transcript) line() string {
	t.Helper()
	line, err := t.ReadString('\n')
	check(t, err)
	return strings.TrimSpace(line)
}

func (t transcript) expectEnd() {
	t.Helper()
	if _, err := io.ReadAll(t); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB, spec Spec) (*Process, transcript) {
	t.Helper()
	output, writer := newTranscript(t)
	if spec.Ahead == nil {
		defer writer.Close()
	} else { // the process does not get the file itself
		t.Cleanup(func() { writer.Close() })
	}
	spec.Output, spec.Env = writer, append(spec.Env, path())
	p, err := Start(spec)
	check(t, err)
	t.Cleanup(p.Kill)
	return p, output
}

func shell(script string) Spec { return Spec{Command: []string{"sh", "-c", script}} }

func server(protocol, address, greeting string) Spec {
	return Spec{Command: []string{must(os.Executable()), protocol, address, greeting}, Env: []string{roleVariable + "=server"}}
}

// A stranger is another harness.
type stranger struct {
	*exec.Cmd
	input  io.WriteCloser
	output transcript
}

func startStranger(t *testing.T, role string, args ...string) stranger {
	t.Helper()
	output, writer := newTranscript(t)
	defer writer.Close()
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stdout = writer
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	s := stranger{cmd, must(cmd.StdinPipe()), output}
	check(t, cmd.Start())
	t.Cleanup(s.kill)
	return s
}

func (s stranger) kill() {
	_ = s.Process.Kill()
	_ = s.Wait()
}

// signalGroup acts as a terminal or a CI runner does.
func (s stranger) signalGroup(signal syscall.Signal) { _ = syscall.Kill(-s.Process.Pid, signal) }
