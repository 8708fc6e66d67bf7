package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"

	"github.com/unsettle-k8s/unsettle/internal/history"
)

// Providers are the container engines that kind can use, in order of preference.
var Providers = []string{"docker", "podman", "nerdctl", "finch", "nerdctl.lima"}

const answerLimit = 30 * time.Second

// findEngine asks each engine, as kind itself takes any client that is installed for a running engine.
func findEngine(ctx context.Context, chosen string) (string, error) {
	candidates := Providers
	// The kind command follows this variable, so that is where the user's clusters are. It too ignores an unknown value.
	if usual := os.Getenv("KIND_EXPERIMENTAL_PROVIDER"); slices.Contains(Providers, usual) {
		chosen = cmp.Or(chosen, usual)
	}
	if chosen != "" {
		candidates = []string{chosen}
	}
	var reasons []string
	for _, engine := range candidates {
		err := ask(ctx, engine)
		if err == nil {
			return engine, nil
		}
		reasons = append(reasons, fmt.Sprintf("  %s: %v", engine, err))
	}
	return "", fmt.Errorf("kind needs a container engine: install and start Docker or podman\n%s", strings.Join(reasons, "\n"))
}

func ask(ctx context.Context, engine string) error {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	out, err := exec.CommandContext(ctx, engine, "version").CombinedOutput()
	switch text := strings.TrimSpace(string(out)); {
	case errors.Is(err, exec.ErrNotFound):
		return errors.New("not installed")
	case err != nil:
		return fmt.Errorf("does not answer (%w) %s", err, history.Shorten(text[strings.LastIndex(text, "\n")+1:], 200))
	case engine == "docker" && strings.Contains(text, "Podman Engine"):
		// Through this door podman may drop --cgroupns=private, and a node then alters the host's cgroups.
		return errors.New("it is podman in disguise; use --kind-provider podman")
	}
	return nil
}

func newProvider(engine string) *cluster.Provider {
	switch engine {
	case "podman":
		return cluster.NewProvider(cluster.ProviderWithPodman())
	case "nerdctl", "finch", "nerdctl.lima":
		return cluster.NewProvider(cluster.ProviderWithNerdctl(engine))
	}
	return cluster.NewProvider(cluster.ProviderWithDocker())
}
