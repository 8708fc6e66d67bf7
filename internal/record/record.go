// Package record runs a command as the user of a run, and keeps what it did as scenarios.
package record

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/record/convert"
	"github.com/unsettle-k8s/unsettle/internal/runner"
)

// A Recording is one run of a command.
type Recording struct {
	convert.Session
	// Result judges the whole session by the invariants.
	Result *finished.Run
	// Ran is set if the command was started, and Code is then its exit code.
	Ran  bool
	Code int
	// Stopped is set if the run ended before the command did.
	Stopped bool
}

// Run makes the job's run with the command in place of its steps. ready is called just before the command starts.
func Run(ctx context.Context, pool *runner.Pool, job runner.Job, command process.Attached, ready func(namespace string)) *Recording {
	r := &Recording{Session: convert.Session{Program: filepath.Base(command.Command[0]), Vars: map[string]string{}}}
	job.Drive = func(ctx context.Context, stage runner.Stage) error {
		dir, remove, err := process.TempDir("record")
		if err != nil {
			return err
		}
		defer remove()
		t := &tap{now: stage.Log.Now}
		config, revoke := stage.API.AdmitUser(func(next http.RoundTripper) http.RoundTripper {
			t.next = next
			return t
		})
		defer revoke()
		kubeconfig, namespace := filepath.Join(dir, "kubeconfig"), stage.Log.Namespace()
		if err := cluster.WriteKubeconfig(kubeconfig, config, namespace); err != nil {
			return err
		}
		// kubectl would otherwise leave a cache for each port in the user's home.
		own := map[string]string{"KUBECONFIG": kubeconfig, "KUBECACHEDIR": filepath.Join(dir, "cache"), "UNSETTLE_NAMESPACE": namespace}
		for _, fake := range stage.Scenario.Fakes {
			name := "FAKE_" + fake.Name
			own[name], r.Vars[name] = stage.Var(name), stage.Var(name)
		}
		command.Env = environment(own)

		ready(namespace)
		stage.Log.Add(history.Entry{Step: &history.Step{Text: "run " + r.Program}})
		if r.Code, err = command.Run(ctx); err != nil {
			return fmt.Errorf("running %s: %w", r.Program, err)
		}
		r.Ran, r.Stopped, r.Calls, r.Deadline = true, ctx.Err() != nil, t.taken(), time.Duration(stage.Scenario.Deadline)
		return ctx.Err()
	}
	r.Result = pool.Run(ctx, job)
	r.History = r.Result.History
	return r
}

// environment is the harness's own with some variables set. Of two values, os/exec takes the later.
func environment(own map[string]string) []string {
	env := os.Environ()
	for name, value := range own {
		env = append(env, name+"="+value)
	}
	return env
}
