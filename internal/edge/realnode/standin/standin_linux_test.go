package standin

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

func TestTheProgramObeys(t *testing.T) {
	built, err := Build(t.Context(), runtime.GOARCH)
	path := filepath.Join(t.TempDir(), "stand-in")
	if err == nil {
		err = os.WriteFile(path, built, 0o700)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		first Order
		probe int
		then  Order
		exit  int
	}{
		{"", http.StatusOK, "", 0},
		{Unready, http.StatusServiceUnavailable, "", 0},
		{IgnoreTerm, http.StatusOK, Crash, 1},
		{IgnoreTerm, http.StatusOK, "", 0},
	} {
		port, release, err := process.ReservePort()
		if err != nil {
			t.Fatal(err)
		}
		defer release()
		command := exec.CommandContext(t.Context(), path, "-probes", strconv.Itoa(port), "--", "-the", "real", "command")
		orders, _ := command.StdinPipe()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		fmt.Fprintln(orders, c.first)
		code := probeCode(t, port)
		_ = command.Process.Signal(syscall.SIGTERM)
		fmt.Fprintln(orders, c.then)
		_ = command.Wait() // its code is looked at below
		if exit := command.ProcessState.ExitCode(); code != c.probe || exit != c.exit {
			t.Errorf("told %q and then %q, it answered %d and exited with %d", c.first, c.then, code, exit)
		}
	}
}

// probeCode waits for the program to listen.
func probeCode(t *testing.T, port int) (code int) {
	err := cluster.Poll(t.Context(), func(context.Context) (bool, error) {
		response, refused := http.Get(fmt.Sprintf("http://127.0.0.1:%d/%s", port, Unready))
		if refused == nil {
			code = response.StatusCode
			response.Body.Close()
		}
		return refused == nil, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return code
}
