package process

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// families are scripts that start a process, which says when it is in place.
func families() map[string]string {
	const child = `sh -c 'echo; exec sleep 120'`
	scripts := map[string]string{"wrapper": child + " &"}
	if runtime.GOOS == "linux" {
		scripts["setsid"] = "setsid " + child + " &"
		scripts["daemon"] = `(setsid env -i sh -c 'trap "" HUP TERM; sleep 120 & echo; wait' &);`
	}
	return scripts
}

func TestFamilyEndsWithTheProgram(t *testing.T) {
	for name, test := range map[string]struct {
		end  func(*Process)
		exit string
	}{
		"killed":                {(*Process).Kill, "signal: killed"},
		"killed while paused":   {func(p *Process) { p.Pause(); p.Kill() }, "signal: killed"},
		"ended by itself":       {func(p *Process) { _ = syscall.Kill(p.pid, syscall.SIGUSR1) }, "exit status 3"},
		"supervisor terminated": {func(p *Process) { _ = syscall.Kill(p.supervisor.pid(), syscall.SIGTERM) }, "signal: killed"},
	} {
		for family, script := range families() {
			t.Run(name+"/"+family, func(t *testing.T) {
				p, output := start(t, shell("trap 'exit 3' USR1; "+script+" sleep 120 & wait"))
				output.line()
				test.end(p)
				output.expectEnd()
				if <-p.Done(); !p.Ended() || p.Working() || p.Exit() != test.exit {
					t.Errorf("ended %v, working %v, exit %q", p.Ended(), p.Working(), p.Exit())
				}
			})
		}
	}
}

func TestFamilyEndsWithTheHarness(t *testing.T) {
	places := []string{"on the host"}
	if runtime.GOOS == "linux" {
		places = append(places, "sandboxed")
	}
	for name, end := range map[string]func(stranger){
		"Ctrl-C":  func(s stranger) { s.signalGroup(syscall.SIGINT) },
		"SIGTERM": func(s stranger) { s.signalGroup(syscall.SIGTERM) },
		"SIGKILL": func(s stranger) { s.signalGroup(syscall.SIGKILL) },
		"panic":   func(s stranger) { s.input.Close() },
		"SIGKILL while paused": func(s stranger) {
			fmt.Fprintln(s.input)
			s.output.line()
			s.kill()
		},
	} {
		for family, script := range families() {
			for _, place := range places {
				t.Run(name+"/"+family+"/"+place, func(t *testing.T) {
					harness := startStranger(t, "harness", script+" sleep 120", place)
					harness.output.line()
					end(harness)
					harness.output.expectEnd()
				})
			}
		}
	}
}

func TestGroupEndsWithTheSupervisor(t *testing.T) {
	p, output := start(t, shell("sleep 120 & echo; wait"))
	output.line()
	check(t, p.supervisor.cmd.Process.Kill())
	output.expectEnd()
	if <-p.Done(); p.Exit() != "signal: killed" {
		t.Errorf("the exit is %q", p.Exit())
	}
}

func TestNoEnvironmentIsInherited(t *testing.T) {
	var output strings.Builder
	p, err := Start(Spec{Command: []string{"env"}, Output: &output})
	check(t, err)
	if <-p.Done(); output.Len() > 0 {
		t.Errorf("inherited %d variables", strings.Count(output.String(), "\n"))
	}
}

func TestStartExplains(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o644))
	check(t, os.WriteFile(filepath.Join(dir, "script"), []byte("#!/no/such/shell\n"), 0o755))
	for want, spec := range map[string]Spec{
		"no command":                       {},
		`"no-such-program": executable`:    {Command: []string{"no-such-program"}},
		"./absent: no such file":           {Command: []string{"./absent"}, Dir: dir},
		"./text: permission denied":        {Command: []string{"./text"}, Dir: dir},
		"its interpreter is not":           {Command: []string{"./script"}, Dir: dir},
		"chdir " + dir + "/gone: no such ": {Command: []string{"true"}, Dir: dir + "/gone"},
	} {
		if _, err := Start(spec); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDialOnTheHost(t *testing.T) {
	port, release, err := ReservePort()
	check(t, err)
	defer release()
	p, output := start(t, server("tcp4", loopback(port), "hello"))
	output.line()
	if got := greeting(t, p, port); got != "hello" {
		t.Errorf("got %q", got)
	}
}

func greeting(t testing.TB, p *Process, port int) (word string) {
	t.Helper()
	conn, err := p.Dial(t.Context(), port)
	check(t, err)
	defer conn.Close()
	_, err = fmt.Fscanln(conn, &word)
	check(t, err)
	return word
}

func TestIsolationCanBeTurnedOff(t *testing.T) {
	t.Setenv("UNSETTLE_NO_NAMESPACES", "1")
	_, err := Start(Spec{Command: []string{"true"}, Sandbox: &Sandbox{}})
	if Isolation() == nil || !strings.Contains(fmt.Sprint(err), "UNSETTLE_NO_NAMESPACES") {
		t.Errorf("Isolation gives %v and Start %v", Isolation(), err)
	}
}
