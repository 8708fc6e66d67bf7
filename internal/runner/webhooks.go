package runner

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/edge/webhook"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
)

// A port cannot be watched, so it is tried.
const (
	knockEvery = 10 * time.Millisecond
	knockLimit = 10 * time.Second
)

func (r *run) dialWebhook(ctx context.Context, route project.Route) (net.Conn, error) {
	return r.dial(ctx, route.Controller, route.Port)
}

// knock finishes the handshake, or the controller would log an error.
func (r *run) knock(ctx context.Context, route project.Route) (answered bool) {
	conn, err := r.dialWebhook(ctx, route)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, knockLimit)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) // it is our own child
	defer secure.Close()
	return secure.HandshakeContext(ctx) == nil
}

// awaitWebhooks waits for every webhook whose controller is meant to be up. It
// returns the first that has not come by the limit, or nil.
func (r *run) awaitWebhooks(ctx context.Context, limit func() time.Duration) *project.Route {
	for _, route := range r.scenario.Config.Install.Routes {
		meantToBeUp := slices.ContainsFunc(r.named(route.Controller, 0), func(c *controller.Controller) bool { return !c.Stopped() })
		for meantToBeUp && !r.knock(ctx, route) {
			if ctx.Err() != nil || r.log.Now() >= limit() {
				return &route
			}
			r.sleep(ctx, nil, r.log.Now()+knockEvery)
		}
	}
	return nil
}

// throughWebhooks makes a user's write. A patient user waits for a controller that
// has crashed, and writes again if a crash cuts the call to its webhook short.
func (r *run) throughWebhooks(ctx context.Context, kind kinds.Kind, deletes bool, write func() error) error {
	install := r.scenario.Config.Install
	if len(install.Routes) == 0 || !webhook.MayCall(install.Objects, kind.GroupResource(), deletes) {
		return write()
	}
	began := r.log.Now()
	for {
		if down := r.awaitWebhooks(ctx, func() time.Duration { return r.deadline(began).at }); down != nil {
			return unmet(fmt.Sprintf("the webhooks of %s did not come back", down.Controller))
		}
		missed, lives := r.worker.webhooks.Missed(), r.lives.Load()
		err := write()
		cutShort := err != nil && r.worker.webhooks.Missed() > missed
		if crashed := cutShort && (r.lives.Load() > lives || r.awaitWebhooks(ctx, r.log.Now) != nil); !crashed {
			return err
		}
	}
}
