package proxy

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/scenario"
)

// A holder has renewed its Lease once, after a skip.
type holder struct {
	*rig
	lease *coordinationv1.Lease
	own   typedv1.LeaseInterface
}

func newHolder(r *rig) *holder {
	r.proxy.AnswerRenewals()
	h := &holder{rig: r}
	h.own = h.leases(r.config)
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "lock"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("me")}}
	h.lease = must(h.own.Create(r.ctx, lease, metav1.CreateOptions{}))
	h.renew()
	return h
}

func (h *holder) leases(config *rest.Config) typedv1.LeaseInterface {
	return must(kubernetes.NewForConfig(config)).CoordinationV1().Leases(h.namespace)
}

// renew reports whether the server has the renewal.
func (h *holder) renew() (stored bool) {
	h.log.Skip(time.Minute, false)
	now := metav1.NewMicroTime(h.log.Wall().Truncate(time.Microsecond))
	h.lease.Spec.RenewTime = &now
	h.lease = must(h.own.Update(h.ctx, h.lease, metav1.UpdateOptions{}))
	if read := must(h.own.Get(h.ctx, "lock", metav1.GetOptions{})); !read.Spec.RenewTime.Equal(&now) {
		h.Errorf("the holder reads %v after it wrote %v", read.Spec.RenewTime, now)
	}
	return must(h.leases(apiServer).Get(h.ctx, "lock", metav1.GetOptions{})).Spec.RenewTime.Equal(&now)
}

func TestIdleRenewalsAreAnswered(t *testing.T) {
	onEachWire(t, func(r *rig) {
		h := newHolder(r)
		for range 2 {
			if h.renew() {
				r.Error("an idle renewal went to the server")
			}
		}
		must(r.proxied.Create(r.ctx, configMap("news", "a"), metav1.CreateOptions{}))
		if !h.renew() {
			r.Error("the first renewal after a write did not go to the server")
		}
		if h.renew() {
			r.Error("the second renewal after a write went to the server")
		}
	})
}

func TestRenewalsThatMatterGoToTheServer(t *testing.T) {
	readAs := func(client Client) func(*holder) {
		return func(h *holder) {
			config, _ := h.proxy.Admit(client)
			must(h.leases(config).Get(h.ctx, "lock", metav1.GetOptions{}))
		}
	}
	for name, event := range map[string]func(*holder){
		"it steps down":               func(h *holder) { h.lease.Spec.HolderIdentity = new("") },
		"a replica stands by":         readAs(Client{Controller: "operator", Replica: 2}),
		"another controller reads it": readAs(Client{Controller: "other"}),
		"it is watched":               func(h *holder) { must(h.own.Watch(h.ctx, metav1.ListOptions{})).Stop() },
		"a fault may strike it": func(h *holder) {
			h.engine.Inject(&scenario.Fault{Name: "later", Match: scenario.Match{Resource: "leases"}, Do: scenario.Reject, Skip: 10})
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHolder(newRig(t, wires[1]))
			event(h)
			if !h.renew() {
				t.Error("the server does not have the renewal")
			}
		})
	}
}

func TestAHolderLearnsThatItsLeaseWasTaken(t *testing.T) {
	h := newHolder(newRig(t, wires[0]))
	h.renew()
	taken := h.lease.DeepCopy()
	taken.Spec.HolderIdentity = new("another")
	must(h.leases(h.proxy.As(history.User)).Update(h.ctx, taken, metav1.UpdateOptions{}))
	if _, err := h.own.Update(h.ctx, h.lease, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("the renewal got %v, want a conflict", err)
	}
}
