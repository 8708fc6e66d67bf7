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
func New() (config *rest.Config, stop func(), err error) {
	binaries, err := assets.Ensure(context.Background(), "", os.Stderr)
	if err != nil {
		return nil, nil, err
	}
	c, err := cluster.Start(context.Background(), binaries, nil, 1)
	if err != nil {
		return nil, nil, err
	}
	return c.Config, c.Stop, nil
}

// Start is New for one test.
func Start(tb testing.TB) *rest.Config {
	tb.Helper()
	config, stop, err := New()
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(stop)
	return config
}
