package process

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func sandboxed(spec Spec, sandbox Sandbox) Spec {
	spec.Sandbox = &sandbox
	return spec
}

func outputOf(t *testing.T, spec Spec) string {
	t.Helper()
	_, output := start(t, spec)
	all, err := io.ReadAll(output)
	check(t, err)
	return strings.Join(strings.Fields(string(all)), " ")
}

// tree makes files that hold their own base name.
func tree(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for _, file := range files {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, file), []byte(filepath.Base(file)+"\n"), 0o644))
	}
	return dir
}

func listing(t *testing.T, dir string) string {
	out, err := exec.Command("find", dir).Output()
	check(t, err)
	return string(out)
}

func TestSandboxMounts(t *testing.T) {
	from := tree(t, "a/one", "b/two", "three")
	host := tree(t, "folder/old", "file", "real/kept")
	check(t, os.Symlink("real", host+"/link"))
	check(t, os.Symlink(host+"/not/yet", host+"/dangling"))
	a, b, three := from+"/a", from+"/b", from+"/three"
	for name, test := range map[string]struct {
		mounts       []Mount
		script, want string
	}{
		"where a pod has them": {
			[]Mount{{a, "/var/run/unsettle-test/account"}, {b, "/tmp/unsettle-test/certs"}, {a, "/etc/unsettle-test"}, {three, "/unsettle-test.yaml"}},
			"cat /var/run/unsettle-test/account/one /tmp/unsettle-test/certs/two /etc/unsettle-test/one /unsettle-test.yaml file; head -c 4 /etc/passwd",
			"one two one three file root",
		},
		"over what exists":     {[]Mount{{a, host + "/folder"}, {three, host + "/file"}}, "ls folder; cat file", "one three"},
		"over the other type":  {[]Mount{{three, host + "/folder"}, {a, host + "/file"}}, "cat folder file/one real/kept", "three one kept"},
		"below a file":         {[]Mount{{a, host + "/file/x"}}, "cat file/x/one", "one"},
		"through links":        {[]Mount{{a, host + "/link/x"}, {b, host + "/dangling/x"}}, "cat real/x/one link/kept not/yet/x/two; readlink link", "one kept two real"},
		"nested, inner first":  {[]Mount{{three, host + "/real/x/y/z"}, {b, host + "/real/x/y"}, {a, host + "/link/x"}}, "cat real/x/one real/x/y/two real/x/y/z", "one two three"},
		"swapped with sources": {[]Mount{{a, b}, {b, a}}, "ls " + a + "; ls " + b, "two one"},
	} {
		t.Run(name, func(t *testing.T) {
			before := listing(t, from) + listing(t, host)
			spec := sandboxed(shell(test.script), Sandbox{Mounts: test.mounts})
			spec.Dir = host
			if got := outputOf(t, spec); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
			if after := listing(t, from) + listing(t, host); after != before {
				t.Errorf("the host's files went from\n%sto\n%s", before, after)
			}
		})
	}
	for _, path := range []string{"/var/run/unsettle-test", "/tmp/unsettle-test", "/etc/unsettle-test", "/unsettle-test.yaml", "/unsettle-probe"} {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s is on the host", path)
		}
	}
}

func TestSandboxHasItsOwnNameAndCannotWriteWhatItIsShown(t *testing.T) {
	host, sandbox := tree(t, "kept"), Sandbox{Hostname: "pod"}
	sandbox.Show(host, host)
	spec := sandboxed(shell("uname -n; cat kept; rm kept 2>/dev/null || touch new 2>/dev/null || echo refused"), sandbox)
	spec.Dir = host
	if got := outputOf(t, spec); got != "pod kept refused" {
		t.Errorf("got %q", got)
	}
}

func TestSandboxSharesWritesBelowACoveredFolder(t *testing.T) {
	host := tree(t, "home/old", "source/old", "closed/old")
	check(t, os.Chmod(host+"/closed", 0))
	t.Cleanup(func() { _ = os.Chmod(host+"/closed", 0o700) })
	spec := sandboxed(shell("echo a > home/new; echo b > closed/x/new"), Sandbox{Mounts: []Mount{{host + "/source", host + "/y"}, {host + "/source", host + "/closed/x"}}})
	spec.Dir = host
	if got := outputOf(t, spec) + string(must(os.ReadFile(host+"/home/new"))) + string(must(os.ReadFile(host+"/source/new"))); got != "a\nb\n" {
		t.Errorf("got %q", got)
	}
}

func TestSandboxExplains(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Symlink("loop", dir+"/loop"))
	for want, sandbox := range map[string]Sandbox{
		"absent: no such file":    {Mounts: []Mount{{dir + "/absent", "/x"}}},
		"not an absolute path":    {Mounts: []Mount{{dir, "x"}}},
		"is the root folder":      {Mounts: []Mount{{dir, "/etc/.."}}},
		"too many levels":         {Mounts: []Mount{{dir, dir + "/loop/x"}}},
		"cannot forward port 0":   {Out: []int{80, 0}},
		"./absent: no such file ": {},
	} {
		if _, err := Start(Spec{Command: []string{"./absent"}, Sandbox: &sandbox}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSandboxKeepsTheUser(t *testing.T) {
	script := "id -u; id -g; ls /proc/self/fd"
	if os.Geteuid() != 0 && !errors.Is(unix.Access("/proc/sys/net/ipv4/ip_unprivileged_port_start", unix.W_OK), unix.EROFS) {
		script += "; grep -E 'Cap(Inh|Prm|Eff|Amb)' /proc/self/status"
	}
	if inside, outside := outputOf(t, sandboxed(shell(script), Sandbox{})), outputOf(t, shell(script)); inside != outside {
		t.Errorf("inside: %s\noutside: %s", inside, outside)
	}
}

func TestSandboxesListenOnTheSamePort(t *testing.T) {
	listeners := [][2]string{{"tcp4", "127.0.0.1"}, {"tcp4", "0.0.0.0"}, {"tcp", ""}}
	if _, err := os.Stat("/proc/net/if_inet6"); err == nil {
		listeners = append(listeners, [2]string{"tcp6", "[::]"})
	}
	for _, port := range []int{9443, 443} {
		for _, on := range listeners {
			address := fmt.Sprint(on[1], ":", port)
			p, output := start(t, sandboxed(server(on[0], address, address), Sandbox{}))
			output.line()
			if got := greeting(t, p, port); got != address {
				t.Errorf("%s answered for %s", got, address)
			}
			if _, err := p.Dial(t.Context(), port+1); !errors.Is(err, syscall.ECONNREFUSED) {
				t.Errorf("a closed port gives %v", err)
			}
		}
	}
}

// outward starts a sandbox with one way out, to the listener. Dial connects from
// inside, so it can stand in for the program.
func outward(t testing.TB) (*Process, net.Listener, int) {
	listener := must(Listen())
	t.Cleanup(func() { listener.Close() })
	port := listener.Addr().(*net.TCPAddr).Port
	p, _ := start(t, sandboxed(shell("exec sleep 120"), Sandbox{Out: []int{port, port}}))
	return p, listener, port
}

func connected(t testing.TB) (inside, outside *net.TCPConn) {
	p, listener, port := outward(t)
	inside, outside = must(p.Dial(t.Context(), port)).(*net.TCPConn), must(listener.Accept()).(*net.TCPConn)
	for _, conn := range []net.Conn{inside, outside} {
		check(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		t.Cleanup(func() { conn.Close() })
	}
	return inside, outside
}

func TestSandboxRelaysEndings(t *testing.T) {
	for _, first := range []string{"inside", "outside"} {
		ends := func(t *testing.T) (*net.TCPConn, *net.TCPConn) {
			inside, outside := connected(t)
			if first == "inside" {
				return inside, outside
			}
			return outside, inside
		}
		t.Run("half-close from "+first, func(t *testing.T) {
			a, b := ends(t)
			sent := bytes.Repeat([]byte("0123456789"), 1<<20)
			for _, way := range [][2]*net.TCPConn{{a, b}, {b, a}} {
				go func() { _, _ = way[0].Write(sent); _ = way[0].CloseWrite() }()
				if got, err := io.ReadAll(way[1]); err != nil || !bytes.Equal(got, sent) {
					t.Fatalf("got %d of %d bytes: %v", len(got), len(sent), err)
				}
			}
		})
		t.Run("reset from "+first, func(t *testing.T) {
			a, b := ends(t)
			must(b.Write([]byte{0}))
			must(a.Read([]byte{0}))
			reset(a)
			if _, err := io.ReadAll(b); !errors.Is(err, syscall.ECONNRESET) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestSandboxReachesNothingElse(t *testing.T) {
	p, listener, port := outward(t)
	other := must(Listen())
	defer other.Close()
	if _, err := p.Dial(t.Context(), other.Addr().(*net.TCPAddr).Port); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a port that is not listed gives %v", err)
	}
	if routes := outputOf(t, sandboxed(shell("tail -n +2 /proc/net/route"), Sandbox{})); routes != "" {
		t.Errorf("there are routes: %s", routes)
	}

	listener.Close()
	conn, err := p.Dial(t.Context(), port)
	if err == nil {
		defer conn.Close()
		_, err = io.ReadAll(conn)
	}
	if !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a listed port that is closed outside gives %v", err)
	}
	p.Kill()
	if _, err := p.Dial(t.Context(), port); !strings.Contains(fmt.Sprint(err), "has ended") {
		t.Errorf("a dead process gives %v", err)
	}
}

// cycle goes through a start that fails, and one that is killed in mid-connection.
func cycle(t testing.TB, listener net.Listener) {
	port := listener.Addr().(*net.TCPAddr).Port
	sandbox := Sandbox{Out: []int{port}}
	if _, err := Start(Spec{Command: []string{"./absent"}, Sandbox: &sandbox}); err == nil {
		t.Fatal("started nothing")
	}
	p := must(Start(Spec{Command: []string{"sleep", "120"}, Output: &Log{}, Sandbox: &sandbox}))
	defer must(p.Dial(t.Context(), port)).Close()
	defer must(listener.Accept()).Close()
	p.Kill()
}

func expectNoLeak(t testing.TB, cycles int) {
	listener := must(Listen())
	defer listener.Close()
	cycle(t, listener)
	descriptors, goroutines := len(names("/proc/self/fd")), runtime.NumGoroutine()
	for range cycles {
		cycle(t, listener)
	}
	if now := len(names("/proc/self/fd")); now > descriptors {
		t.Errorf("%d descriptors became %d", descriptors, now)
	}
	await(t, "saw the goroutines end", func() bool { return runtime.NumGoroutine() <= goroutines })
	if left := children(os.Getpid()); len(left) > 0 {
		t.Errorf("the children %v are left", left)
	}
}

func TestSandboxLeaksNothing(t *testing.T) { expectNoLeak(t, 20) }

func BenchmarkSandboxLeaksNothing(b *testing.B) { expectNoLeak(b, b.N) }

// TestAsOrdinaryUser repeats the tests without root's rights, if they had them.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests have run as an ordinary user")
	}
	const nobody = 65534
	dir, remove, err := TempDir("test")
	check(t, err)
	defer remove()
	check(t, os.Chmod(dir, 0o755))
	copied := filepath.Join(dir, "test")
	check(t, exec.Command("cp", must(os.Executable()), copied).Run())
	cmd := exec.Command(copied, "-test.run=Sandbox|TempDir|Family")
	cmd.Dir, cmd.Env = "/", []string{"PATH=/usr/bin:/bin"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func BenchmarkStart(b *testing.B) {
	dir := b.TempDir()
	pod := &Sandbox{Out: []int{443}, Mounts: []Mount{{dir, "/var/run/secrets/x"}, {dir, "/tmp/x/y"}, {dir, "/etc/x"}, {dir, "/x"}}}
	for name, sandbox := range map[string]*Sandbox{"host": nil, "sandbox": pod} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				<-must(Start(Spec{Command: []string{"true"}, Sandbox: sandbox})).Done()
			}
		})
	}
}

func BenchmarkRoundTrip(b *testing.B) {
	inside, outside := connected(b)
	go func() { _, _ = io.Copy(outside, outside) }()
	for message := make([]byte, 1); b.Loop(); {
		must(inside.Write(message))
		must(inside.Read(message))
	}
}
