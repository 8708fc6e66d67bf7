package runner

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/unsettle-k8s/unsettle/internal/backend/controller"
	"github.com/unsettle-k8s/unsettle/internal/edge/fault"
	"github.com/unsettle-k8s/unsettle/internal/edge/webhook"
	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/kinds"
	"github.com/unsettle-k8s/unsettle/internal/scenario/project"
	"github.com/unsettle-k8s/unsettle/internal/wait"
)

// A port cannot be watched, so it is tried.
const (
	tryEvery       = 10 * time.Millisecond
	handshakeLimit = 10 * time.Second
)

// dial connects to the first replica that listens on a port, as a Service would.
func (f *fleet) dial(ctx context.Context, name string, port int) (conn net.Conn, err error) {
	err = errors.New("it is down")
	for _, c := range f.named(name, 0) {
		if instance := c.Running(); instance != nil {
			if conn, err = instance.Dial(ctx, port); err == nil {
				break
			}
		}
	}
	return conn, err
}

// takeWebhooks leads the API server's calls to these controllers, until stop.
func (f *fleet) takeWebhooks(faults *fault.Engine) (stop func()) {
	var controllers []project.Controller
	for _, c := range f.scenario.Config.Controllers {
		controllers = append(controllers, project.Controller{Name: c.Name, WebhookPort: c.WebhookPort})
	}
	return f.gateway.Lead(webhook.Run{
		Engine: faults, Dial: f.dialWebhook, Files: f.launcher.vars.dir,
		Route: func(service *corev1.Service, port int) (project.Route, bool) {
			return f.config.Load().Install.RouteTo(service, port, controllers)
		},
	})
}

func (f *fleet) dialWebhook(ctx context.Context, route project.Route) (net.Conn, error) {
	return f.dial(ctx, route.Controller, route.Port)
}

// listens finishes the handshake, or the controller would log an error.
func (f *fleet) listens(ctx context.Context, route project.Route) (answered bool) {
	conn, err := f.dialWebhook(ctx, route)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true}) // it is our own child
	defer secure.Close()
	return secure.HandshakeContext(ctx) == nil
}

// awaitWebhooks waits for every webhook whose controller is meant to be up. It
// returns the first that has not come by the limit, or nil.
func (f *fleet) awaitWebhooks(ctx context.Context, limit func() wait.Limit) *project.Route {
	for _, route := range f.gateway.Routes() {
		meantToBeUp := slices.ContainsFunc(f.named(route.Controller, 0), func(c *controller.Controller) bool { return !c.Stopped() })
		if up, _ := f.wait.Poll(ctx, tryEvery, limit, func() bool { return !meantToBeUp || f.listens(ctx, route) }); !up {
			return &route
		}
	}
	return nil
}

// startWebhooks returns once they all listen.
func (f *fleet) startWebhooks(ctx context.Context) error {
	down := f.awaitWebhooks(ctx, f.wait.StartLimit(f.log.Now()))
	if down == nil {
		return nil
	}
	return cmp.Or(ctx.Err(), fmt.Errorf("the manifests send webhook calls to port %d of the controller %s, which does not listen there; see `webhookPort`. %s",
		down.Port, down.Controller, f.named(down.Controller, 0)[0].Tail()))
}

// allowSilence lets one of several controllers do nothing but serve webhooks. It has started when those listen.
func (f *fleet) allowSilence(ctx context.Context) error {
	if len(f.scenario.Config.Controllers) == 1 {
		return nil
	}
	if err := f.startWebhooks(ctx); err != nil {
		return err
	}
	for _, route := range f.gateway.Routes() {
		f.wait.AllowSilence(route.Controller)
	}
	return nil
}

// ThroughWebhooks implements step.Controllers. A patient user waits for a controller
// that has crashed, and writes again if a crash cuts the call to its webhook short.
func (f *fleet) ThroughWebhooks(ctx context.Context, kind kinds.Kind, deletes bool, write func() error) (down string, err error) {
	mayCall := len(f.gateway.Routes()) > 0 && webhook.MayCall(f.registrations(), kind.GroupResource(), deletes)
	for limit := f.wait.Deadline(f.log.Now(), 0); ; mayCall = true {
		if mayCall {
			if down := f.awaitWebhooks(ctx, limit); down != nil {
				return down.Controller, nil
			}
		}
		missed, starts := f.gateway.Missed(), f.starts.Load()
		err := write()
		cutShort := err != nil && f.gateway.Missed() > missed
		if crashed := cutShort && (f.starts.Load() > starts || f.awaitWebhooks(ctx, wait.At(0)) != nil); !crashed {
			return "", err
		}
	}
}

// registrations has the objects that may name webhooks: the manifests, and those that were written during the run.
func (f *fleet) registrations() []*unstructured.Unstructured {
	objects := slices.Clone(f.config.Load().Install.Objects)
	for _, e := range f.log.Entries() {
		if e.Revision != nil && webhook.IsRegistration(e.Revision.Object) {
			objects = append(objects, e.Revision.Object)
		}
	}
	return objects
}

// Mutates implements step.Controllers.
func (f *fleet) Mutates() bool {
	return slices.ContainsFunc(f.log.Entries(), func(e history.Entry) bool {
		return e.Request != nil && e.Request.Resource == "mutatingwebhookconfigurations" && e.Request.IsWrite()
	}) || slices.ContainsFunc(f.config.Load().Install.Objects, func(o *unstructured.Unstructured) bool { return o.GetKind() == "MutatingWebhookConfiguration" })
}
