package step

import (
	"context"
	"fmt"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// settle waits for a quiet moment at which the state is right, if one is wanted. A patient one waits as the end of a run does.
func settle(ctx context.Context, w *wait.Waiter, log *history.Log, patient bool, unsettled func(*history.History) string) error {
	level, began := wait.Settled, w.Now()
	if patient {
		level = wait.Final
	}
	switch rest := w.Rest(ctx, level, began, func() string { return unsettled(log.History(history.Quiet)) }); {
	case rest.Restless:
		return restless(fmt.Sprintf("it was not quiet within %v", (rest.Limit.At - began).Round(time.Second)))
	case rest.Unmet == "":
		return nil
	case rest.Limit.Unfair != "":
		return missed(rest.Unmet, rest.Limit, began)
	default:
		return differs(rest.Unmet)
	}
}
