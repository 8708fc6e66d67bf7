package runner

import (
	"context"
	"errors"

	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// Backend says where runs are made. Its zero value is envtest.
type Backend struct{}

// lacks says what a scenario needs that the back end cannot do, or "".
func (b *Backend) lacks(*scenario.Scenario) string { return "" }

// adapt fits the bound scenario's timing to the back end.
func (r *run) adapt() {}

// afterJudging runs before anything is torn down.
func (r *run) afterJudging(context.Context) {}

func (r *run) connect(context.Context, *scenario.Connect) error { return errors.ErrUnsupported }

func (r *run) chaos(context.Context, *scenario.Chaos) error { return errors.ErrUnsupported }

func (r *run) heal(_ context.Context, name string) error {
	r.faults.Heal(name)
	return nil
}

func (r *run) healTransient(context.Context) error {
	r.faults.HealTransient()
	return nil
}
