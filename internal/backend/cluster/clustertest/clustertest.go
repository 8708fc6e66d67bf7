// Package clustertest gives tests a real control plane.
package clustertest

import (
	"context"
	"os"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/backend/assets"
	"github.com/unsettle-k8s/unsettle/internal/backend/cluster"
)

// New starts a control plane, installing the binaries if need be.
func New() (*cluster.Cluster, error) {
	binaries, err := assets.Ensure(context.Background(), "", os.Stderr)
	if err != nil {
		return nil, err
	}
	return cluster.Start(context.Background(), binaries, nil, 1)
}

// Start is New for one test.
func Start(tb testing.TB) *rest.Config {
	tb.Helper()
	c, err := New()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(c.Stop)
	return c.Config
}
