package runner

import (
	"cmp"
	"context"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/clock"
	"github.com/unsettle-k8s/unsettle/internal/edge/outside"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A launcher knows how a run's controllers are started.
type launcher struct {
	pool     *Pool
	scenario *scenario.Scenario
	vars     *runVars
	fakes    *outside.Services
	// clock, if set, is the one that programs are to follow.
	clock *clock.Clock
	// dial connects to a port of the named controller.
	dial func(ctx context.Context, name string, port int) (net.Conn, error)
}

// of says how one replica of a config's controller is started.
func (l launcher) of(ctx context.Context, config *scenario.Config, spec scenario.Controller, replica int) (controller.Launcher, error) {
	name := history.ProcessName(spec.Name, replica)
	manager := config.Install.Managers[spec.Name]
	program := controller.Program{
		Command: []string{spec.Name}, Dir: cmp.Or(spec.BaseDir, config.Dir), Env: map[string]string{}, Home: filepath.Join(l.vars.dir, "home", name),
		Clock: l.clock, Namespace: l.vars.namespace, PodNamespace: cmp.Or(manager.Namespace, l.vars.namespace),
	}
	if run := l.pool.InProcess[spec.Name]; run != nil {
		return controller.Function{Run: run, Setting: controller.Setting{CertDir: program.Home}}, nil
	}
	var err error
	if spec.External {
		program.Home = filepath.Join(config.Dir, ".unsettle", "external", name) // the same each time, for a debugger's settings
	} else if program.Command, err = l.pool.command(ctx, spec.Program); err != nil {
		return nil, err
	}

	own := strings.NewReplacer(l.vars.get("KUBECONFIG"), controller.Kubeconfig(program.Home))
	args := slices.Clone(spec.Args)
	for _, words := range [][]string{program.Command, args} {
		for i := range words {
			words[i] = own.Replace(words[i])
		}
	}
	for name, value := range spec.Env {
		program.Env[name] = own.Replace(value)
	}
	if l.pool.Meter != nil {
		maps.Copy(program.Env, l.pool.Meter.Env(program.Command[0]))
	}
	// With `isolate: true`, a process that cannot be isolated fails to start.
	if l.pool.wantsIsolation(spec) && (spec.Isolate != nil || process.Isolation() == nil) {
		program.Sandbox = &process.Sandbox{Hostname: name}
		if dir := l.pool.ReadOnly; dir != "" {
			program.Sandbox.Show(dir, dir)
		}
		for target, file := range spec.Files {
			program.AddFile(file.Abs, target)
		}
		if program.Sandbox.Out, err = l.openPorts(spec); err != nil {
			return nil, err
		}
	}
	if err := l.leadToFakes(&program); err != nil {
		return nil, err
	}
	if err := program.Inherit(manager, name, args); err != nil {
		return nil, err
	}
	go program.FollowSecrets(ctx, l.fakes.Log, l.fakes.Abort)
	if spec.External {
		return controller.External{Name: spec.Name, Program: program, Prompt: l.pool.Progress}, l.vars.err
	}
	return program, l.vars.err
}

func (o *Options) wantsIsolation(spec scenario.Controller) bool {
	return (spec.Isolate == nil || *spec.Isolate) && !spec.External && o.InProcess[spec.Name] == nil
}

// cannotRun says what a scenario asks of its controllers that they cannot do as they are started here, or "".
func (o *Options) cannotRun(s *scenario.Scenario) string {
	upgrades := s.Switches() || s.StartsOn != nil
	kills := upgrades || slices.ContainsFunc(s.Steps, func(step scenario.Step) bool {
		return step.Controller != nil || (step.Inject != nil && (step.Inject.Do.Crashes() || step.Inject.Then.Crashes()))
	})
	for _, c := range s.Config.Controllers {
		switch inProcess := o.InProcess[c.Name] != nil; {
		case c.External && kills:
			return "it kills the controller, which is external"
		case inProcess && (upgrades || c.Replicas > 1):
			return "a controller in the test's own process has neither upgrades nor replicas"
		case replicasElect(s, c) && !o.wantsIsolation(c):
			return needsNamespaces
		}
	}
	return ""
}

const (
	needsNamespaces = "its replicas need private namespaces to elect a leader"
	machineHasNone  = ", and this machine allows none"
)

// machineLacks says what a scenario needs that this machine does not have, or "".
func machineLacks(s *scenario.Scenario) string {
	for _, c := range s.Config.Controllers {
		if replicasElect(s, c) && process.Isolation() != nil {
			return needsNamespaces + machineHasNone
		}
	}
	for _, f := range s.Fakes {
		if f.RunsPerPod() && process.Isolation() != nil {
			return "its fake " + f.Name + " needs private namespaces to run a process for each pod" + machineHasNone
		}
	}
	return ""
}

func replicasElect(s *scenario.Scenario, c scenario.Controller) bool {
	return c.Replicas > 1 && controller.Elects(s.Config.Install.Managers[c.Name])
}

// upgraded is the controller with another program, and any arguments and variables that come with it.
func upgraded(spec scenario.Controller, to scenario.Program) scenario.Controller {
	if to.Args == nil {
		to.Args = spec.Args
	}
	env := map[string]string{}
	maps.Copy(env, spec.Env)
	maps.Copy(env, to.Env)
	if to.Files == nil {
		to.Files = spec.Files
	}
	spec.Program, spec.Env = to, env
	return spec
}
