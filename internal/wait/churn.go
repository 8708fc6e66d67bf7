package wait

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/unsettle-k8s/unsettle/internal/history"
	"github.com/unsettle-k8s/unsettle/internal/oracle"
)

// churn tells a controller that goes round in circles from one that has much to do. Much work keeps coming
// to objects that it has not been at yet, or adds to their number. A loop comes back to the same ones.
type churn struct {
	// longestGap is the silence that ends a spell.
	longestGap time.Duration

	spell spell
	// underFault is the spell that the end of a fault interrupted.
	underFault spell

	// progressed is the last progress or disturbance.
	progressed time.Duration
	// left has, for each object met since the last disturbance, how many more of its changes are progress.
	left map[types.UID]int
	// grown is how many more objects there are than at that time, and peak the most that there have been.
	grown, peak int
	// striking has the faults that have fired and not ended.
	striking map[string]bool
}

// A spell is a series of changes by the controller, with no progress and no silence.
type spell struct {
	first, last time.Duration
	changes     map[history.ObjectID]int
	// busiest is the object with the most changes, and unaided how many of them came since the kubelet last wrote.
	busiest history.ObjectID
	unaided int
	// pods has how often each was made again, and rounds the most of those.
	pods   map[history.ObjectID]int
	rounds int
}

func newChurn(longestGap time.Duration) churn {
	return churn{longestGap: longestGap, left: map[types.UID]int{}, striking: map[string]bool{}}
}

// disturb notes that the controller has new grounds to act.
func (c *churn) disturb(at time.Duration) {
	clear(c.left)
	c.grown, c.peak = 0, 0
	c.progress(at)
}

func (c *churn) progress(at time.Duration) {
	c.progressed = at
	c.spell = spell{}
}

func (c *churn) fault(at time.Duration, f *history.Fault) {
	switch f.State {
	case history.Fired:
		c.striking[f.Name] = true
	case history.Ended:
		delete(c.striking, f.Name)
		if c.spell.changes != nil {
			c.underFault = c.spell
		}
		c.disturb(at)
	case history.Armed:
	}
}

func (c *churn) revision(at time.Duration, r *history.Revision, writer history.Actor, created bool) {
	switch {
	case writer == history.User:
		c.disturb(at)
	case c.isProgress(r, writer, created):
		c.progress(at)
	case writer == history.Kubelet:
		c.spell.unaided = 0
	case writer != history.Controller && created && history.Is(r.Object, "Pod"):
		c.madeAgain(r)
	case writer == history.Controller:
		if at-c.spell.last > c.longestGap || c.spell.changes == nil {
			c.spell = spell{first: at, changes: map[history.ObjectID]int{}, pods: map[history.ObjectID]int{}}
		}
		if created && history.Is(r.Object, "Pod") {
			c.madeAgain(r)
		}
		c.spell.add(at, oracle.LoopID(r.Object))
	}
}

// madeAgain counts a pod that replaces one of the same name, unless a fault may be why.
func (c *churn) madeAgain(pod *history.Revision) {
	if id := history.IDOf(pod.Object); c.spell.pods != nil && len(c.striking) == 0 {
		c.spell.pods[id]++
		c.spell.rounds = max(c.spell.rounds, c.spell.pods[id])
	}
}

// isProgress credits only pods, and what the controller writes. Kubernetes' other objects merely follow these.
func (c *churn) isProgress(r *history.Revision, writer history.Actor, created bool) bool {
	uid := r.Object.GetUID()
	left, met := c.left[uid]
	if !met && (!created || c.grow()) {
		if history.Is(r.Object, "Pod") {
			left = podChanges
		} else if writer == history.Controller {
			left = 1
		}
	}
	if r.Deleted {
		c.grown--
	}
	c.left[uid] = max(0, left-1)
	return left > 0
}

// grow counts a new object, and reports whether it is more than a replacement.
func (c *churn) grow() bool {
	c.grown++
	if c.grown <= c.peak || c.grown > mostGrowth {
		return false
	}
	c.peak = c.grown
	return true
}

// unaided is how often the controller has changed one object while no fault and no pod can have made it.
func (c *churn) unaided() int {
	if len(c.striking) > 0 {
		return 0
	}
	return c.spell.unaided
}

func (s *spell) add(at time.Duration, id history.ObjectID) {
	s.last = at
	s.changes[id]++
	if s.changes[id] > s.changes[s.busiest] {
		s.busiest = id
	}
	if id == s.busiest {
		s.unaided = min(s.unaided+1, s.changes[id])
	}
}
