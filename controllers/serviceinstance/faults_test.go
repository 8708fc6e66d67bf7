package serviceinstance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/unsettle-k8s/unsettle/fakes/broker"
)

var brokerBehaviors = map[string]ops{
	"sync":            {},
	"async":           allAsync,
	"provision fails": {Provision: broker.Fail},
	"update fails":    {Update: broker.Fail},
}

type writeFault func(w *world, write func() error) error

// crash ends the pass on the spot, and run starts a new controller.
func crash(*world) error { panic(errCrashed) }

// atWrite disturbs the controller's nth write, and returns whether that has happened yet.
func (w *world) atWrite(n int, fault writeFault) (fired func() bool) {
	w.onWrite = func(write func() error) error {
		if n--; n == 0 {
			return fault(w, write)
		}
		return write()
	}
	return func() bool { return n <= 0 }
}

// lifecycle returns all that is known after each of a create, a plan edit and a delete.
func (w *world) lifecycle() (states []string) {
	for _, act := range []func(){func() {}, func() { w.editPlan("large") }, w.delete} {
		act()
		w.run()
		var status []byte
		if instance := w.get(); instance != nil {
			for i := range instance.Status.Conditions {
				instance.Status.Conditions[i].LastTransitionTime = metav1.Time{}
			}
			status, _ = json.Marshal(instance.Status)
		}
		states = append(states, w.summary()+" "+string(status))
	}
	return states
}

func TestEveryFaultedWriteConverges(t *testing.T) {
	faults := map[string]writeFault{
		"reject":     func(*world, func() error) error { return errRefused },
		"lose reply": func(w *world, write func() error) error { w.must(write()); return errRefused },
		"conflict": func(w *world, write func() error) error {
			w.must(w.api.Update(w.t.Context(), w.get()))
			return write()
		},
		"crash before": func(w *world, _ func() error) error { return crash(w) },
		"crash after":  func(w *world, write func() error) error { w.must(write()); return crash(w) },
	}
	for behavior, operations := range brokerBehaviors {
		want := newWorld(t, "", operations).lifecycle()
		for name, fault := range faults {
			t.Run(behavior+"/"+name, func(t *testing.T) {
				for n := 1; ; n++ {
					w := newWorld(t, "", operations)
					fired := w.atWrite(n, fault)
					if got := w.lifecycle(); !slices.Equal(got, want) {
						t.Errorf("at write %d:\n got %s\nwant %s", n, strings.Join(got, "\n     "), strings.Join(want, "\n     "))
					}
					if !fired() {
						return
					}
				}
			})
		}
	}
}

func TestEveryDroppedCallConverges(t *testing.T) {
	for behavior, operations := range brokerBehaviors {
		want := newWorld(t, "", operations).lifecycle()
		for _, op := range []string{"catalog", "provision", "update", "deprovision", "poll"} {
			for _, applied := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/applied=%t", behavior, op, applied), func(t *testing.T) {
					w := newWorld(t, "", operations)
					if w.inject(op, 1, drop); applied {
						w.inject(op, 1, w.applied(drop))
					}
					if got := w.lifecycle(); !slices.Equal(got, want) {
						t.Errorf("\n got %s\nwant %s", strings.Join(got, "\n     "), strings.Join(want, "\n     "))
					}
				})
			}
		}
	}
}

func TestDeleteAtEveryWriteLeaksNothing(t *testing.T) {
	for behavior, operations := range brokerBehaviors {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/crash=%t", behavior, crashes), func(t *testing.T) {
				for n := 1; ; n++ {
					w := newWorld(t, "", operations)
					fired := w.atWrite(n, func(w *world, write func() error) error {
						if w.delete(); crashes {
							return crash(w)
						}
						return write()
					})
					if w.run(); !fired() {
						w.editPlan("large")
						w.run()
					}
					if !fired() {
						return
					}
					if got := w.summary(); got != "gone" {
						t.Errorf("at write %d: %s", n, got)
					}
				}
			})
		}
	}
}

func TestPlanEditAtEveryWriteKeepsTheOutcome(t *testing.T) {
	for behavior, operations := range map[string]ops{"sync": {}, "async": allAsync} {
		for n := 1; ; n++ {
			w := newWorld(t, "", operations)
			fired := w.atWrite(n, func(w *world, write func() error) error { w.editPlan("large"); return write() })
			if w.run(); !fired() {
				break
			}
			t.Run(fmt.Sprint(behavior, "/", n), func(t *testing.T) {
				w.t = t
				// The first two writes, the finalizer and the intent, come before the PUT.
				if n <= 2 {
					w.want(readyLarge, putLarge)
				} else {
					w.want(updated, putSmall, "update large")
				}
			})
		}
	}
}
