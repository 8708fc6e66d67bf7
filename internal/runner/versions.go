package runner

import (
	"context"
	"encoding/json"
	"runtime"

	"k8s.io/client-go/kubernetes"

	"github.com/unsettle-k8s/unsettle/internal/version"
)

// versions has a line for each controller whose build is known, for Kubernetes and for the harness.
func (r *run) versions(ctx context.Context) (lines []string) {
	for _, spec := range r.scenario.Config.Controllers {
		if spec.External || r.pool.InProcess[spec.Name] != nil {
			continue
		}
		if command, err := r.pool.command(ctx, spec.Program); err == nil {
			if build := version.OfProgram(command[0]); build != "" {
				lines = append(lines, spec.Name+": "+build)
			}
		}
	}
	if r.worker.release != "" {
		lines = append(lines, "Kubernetes "+r.worker.release)
	}
	return append(lines, "unsettle "+version.Own()+" on "+runtime.GOOS+"/"+runtime.GOARCH)
}

// releaseOf is "" for a server that does not tell.
func releaseOf(ctx context.Context, client kubernetes.Interface) string {
	var info struct{ GitVersion string }
	if text, err := client.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx); err == nil {
		_ = json.Unmarshal(text, &info)
	}
	return info.GitVersion
}
