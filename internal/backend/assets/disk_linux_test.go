package assets

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestFullDisk(t *testing.T) {
	newMirror(t, "large")
	fakeMicromamba(t, `head -c 4000000 /dev/zero > "$bin/large" 2> /dev/null`)
	self, err := os.Executable()
	check(t, err)
	// The small disk exists only in the command's own mount namespace.
	cmd := exec.Command("/bin/sh", "-ec", `PATH=$PATH:/usr/bin:/bin
		mount -t tmpfs -o size=1m small "$UNSETTLE_CACHE"
		"$0" || echo "left: [$(ls -A "$UNSETTLE_CACHE")]"`, self)
	cmd.Env = append(os.Environ(), installVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"no space left on device", "has 1 MB free", "set UNSETTLE_CACHE", "left: []"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the output lacks %q (%v):\n%s", want, err, out)
		}
	}
}
