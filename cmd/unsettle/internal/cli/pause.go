package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
	"github.com/unsettle-k8s/unsettle/internal/backend/process"
	"github.com/unsettle-k8s/unsettle/internal/finished"
	"github.com/unsettle-k8s/unsettle/internal/redact"
	"github.com/unsettle-k8s/unsettle/internal/report"
	"github.com/unsettle-k8s/unsettle/internal/scenario/load"
)

// onFailure saves kind's logs, once for each scenario, and pauses if asked to.
func (b *backend) onFailure(ctx context.Context, secrets *redact.Secrets, progress io.Writer) func(*finished.Run, *rest.Config) {
	var exported []*load.Source
	lines := sync.OnceValue(func() <-chan struct{} { return linesOf(b.command.InOrStdin()) })
	return func(result *finished.Run, config *rest.Config) {
		if b.started != nil && result.Dir != "" && !slices.Contains(exported, result.Source) {
			exported = append(exported, result.Source)
			if dir, err := saveNodeLogs(b.started.ExportLogs, result.Dir, secrets); err != nil {
				fmt.Fprintf(progress, "Some of kind's logs are in %s\n", dir)
			} else {
				fmt.Fprintf(progress, "kind's logs are in %s\n", dir)
			}
		}
		if !b.pause {
			return
		}
		access, done, err := b.access(config, result.History.Namespace)
		if err != nil {
			fmt.Fprintln(progress, "Cannot pause:", err)
			return
		}
		defer done()
		fmt.Fprintf(progress, "%sPaused. Look around with\n  kubectl %s --namespace %s get all\nEnter goes on; Ctrl-C cleans up and stops.\n",
			report.Brief(result), shellescape.QuoteCommand(access), result.History.Namespace)
		select {
		case <-lines():
		case <-ctx.Done():
		}
	}
}

// saveNodeLogs has the logs exported to a private folder, so that only copies without the secrets reach --out.
func saveNodeLogs(export func(dir string) error, runDir string, secrets *redact.Secrets) (dir string, err error) {
	raw, remove, err := process.TempDir("logs")
	if err != nil {
		return runDir, err
	}
	defer remove()
	raw = filepath.Join(raw, "kind")
	unexported := export(raw)
	dir, err = report.CopyLogs(raw, runDir, secrets)
	return dir, errors.Join(unexported, err)
}

// access returns kubectl's flags for the cluster, which are good until done.
func (b *backend) access(config *rest.Config, namespace string) (flags []string, done func(), err error) {
	if b.cluster == onExisting {
		flags = []string{"--context", b.kubeContext}
		if b.kubeconfig != "" {
			flags = append(flags, "--kubeconfig", b.kubeconfig)
		}
		return flags, func() {}, nil
	}
	dir, done, err := process.TempDir("paused")
	if err != nil {
		return nil, nil, err
	}
	path := filepath.Join(dir, "kubeconfig")
	if b.started != nil {
		err = b.started.WriteKubeconfig(path)
	} else {
		err = cluster.WriteKubeconfig(path, config, namespace)
	}
	if err != nil {
		done()
	}
	return []string{"--kubeconfig", path}, done, err
}

// linesOf signals each line. With no more input, only an interrupt ends a pause.
func linesOf(input io.Reader) <-chan struct{} {
	lines := make(chan struct{})
	go func() {
		for scanner := bufio.NewScanner(input); scanner.Scan(); {
			lines <- struct{}{}
		}
	}()
	return lines
}
