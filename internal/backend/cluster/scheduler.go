package cluster

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/backend/process"
)

// StartScheduler returns once a kube-scheduler is at work. It is for one run, so that no other pays
// for it, and the caller kills it, also after an error. ended is told when it ends, and must end ctx.
func (c *Cluster) StartScheduler(ctx context.Context, path string, minor uint, ended func(error)) (*process.Process, error) {
	client, err := kubernetes.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	command := []string{path, "--kubeconfig=kubeconfig", "--secure-port=0", "--bind-address=127.0.0.1", "--kube-api-qps=1000", "--kube-api-burst=2000"}
	if minor < 22 {
		command = append(command, "--port=0") // or it listens on every interface without TLS
	}
	log := &process.Log{}
	p, err := process.Start(process.Spec{Command: command, Dir: c.dir, Env: c.tuning, Output: log})
	if err != nil {
		return nil, fmt.Errorf("kube-scheduler: %w", err)
	}
	go func() {
		<-p.Done()
		ended(fmt.Errorf("kube-scheduler ended (%s). %s", p.Exit(), log.Tail()))
	}()
	// It takes its lease when its caches are full.
	starting, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	return p, Poll(starting, func(ctx context.Context) (bool, error) {
		_, err := client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "kube-scheduler", metav1.GetOptions{})
		return err == nil, nil
	})
}
