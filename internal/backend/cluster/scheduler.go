package cluster

import (
	"context"
	"fmt"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// StartScheduler runs a kube-scheduler for one run, so that no other pays for it. It calls failed if that ends by itself.
func (c *Cluster) StartScheduler(path string, minor uint, failed func(error)) (p *process.Process, stop func(), err error) {
	command := []string{path, "--kubeconfig=kubeconfig", "--leader-elect=false", "--secure-port=0", "--bind-address=127.0.0.1", "--kube-api-qps=1000", "--kube-api-burst=2000"}
	if minor < 22 {
		command = append(command, "--port=0")
	}
	log := &process.Log{}
	if p, err = process.Start(process.Spec{Command: command, Dir: c.dir, Env: c.tuning, Output: log}); err != nil {
		return nil, nil, fmt.Errorf("kube-scheduler: %w", err)
	}
	wanted, cancel := context.WithCancel(context.Background())
	go func() {
		if <-p.Done(); wanted.Err() == nil {
			failed(fmt.Errorf("kube-scheduler ended (%s). %s", p.Exit(), log.Tail()))
		}
	}()
	return p, func() { cancel(); p.Kill() }, nil
}
