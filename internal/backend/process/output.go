package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Output runs one of the user's tools, such as a compiler, in their own environment, and
// returns what it prints. Like any child it ends with ctx or with the harness. A failure
// has the last lines of its standard error.
func Output(ctx context.Context, dir string, command ...string) ([]byte, error) {
	if _, err := exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	temp, remove, err := TempDir("tool")
	if err != nil {
		return nil, err
	}
	defer remove()
	// A supervisor has one stream for both, so the shell takes standard output apart.
	printed, log := filepath.Join(temp, "stdout"), &Log{}
	p, err := Start(Spec{Command: append([]string{"/bin/sh", "-c", `exec "$@" >"$0"`, printed}, command...), Dir: dir, Env: os.Environ(), Output: log})
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, p.Kill)()
	if <-p.Done(); p.Exit() != "exit status 0" {
		return nil, errors.Join(context.Cause(ctx), fmt.Errorf("%s. %s", p.Exit(), log.Tail()))
	}
	return os.ReadFile(printed)
}
