package fault

import (
	"hash/fnv"
	"math/rand/v2"
	"sync"
	"time"
)

// The most that jitter adds. Both are ordinary on a busy cluster.
const (
	requestJitter = 50 * time.Millisecond
	watchJitter   = 300 * time.Millisecond
)

// A Jitter draws small legal delays from a seed. Each depends only on what it is
// for and how often that has come up, so goroutine order does not reshuffle them.
// A nil Jitter draws none.
type Jitter struct {
	seed uint64

	mu    sync.Mutex
	drawn map[string]uint64
}

// NewJitter returns the delays of one run.
func NewJitter(seed uint64) *Jitter { return &Jitter{seed: seed, drawn: map[string]uint64{}} }

// Draw returns no delay half of the time, and otherwise one of up to limit.
func (j *Jitter) Draw(what string, limit time.Duration) time.Duration {
	if j == nil || limit <= 0 {
		return 0
	}
	j.mu.Lock()
	j.drawn[what]++
	occurrence := j.drawn[what]
	j.mu.Unlock()
	hash := fnv.New64a()
	hash.Write([]byte(what))
	return max(0, time.Duration(rand.New(rand.NewPCG(j.seed, hash.Sum64()+occurrence)).Int64N(int64(2*limit)))-limit)
}
