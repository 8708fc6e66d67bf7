package search

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// spend makes trials of a second until the suspects need the time, and returns how many were confirmed by then, and in all.
func spend(e *effort, suspects int, confirming time.Duration) (meanwhile, all int64) {
	var confirmed atomic.Int64
	for range suspects {
		go func() {
			done := e.confirm(false, coverage.Stuck)
			time.Sleep(confirming)
			confirmed.Add(1)
			done()
		}()
	}
	for synctest.Wait(); !e.isOver() && time.Until(e.until) > 0; {
		e.awaitTurn()
		done := e.try()
		time.Sleep(time.Second)
		done()
	}
	meanwhile = confirmed.Load()
	e.endTrials()
	time.Sleep(time.Until(e.until))
	synctest.Wait()
	return meanwhile, confirmed.Load()
}

func TestConfirmingHasItsShareAndItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meanwhile, all := spend(newEffort(time.Now().Add(10*time.Minute), 4, false), 20, 20*time.Second)
		if meanwhile < 3 || meanwhile > 7 || all != 20 {
			t.Errorf("%d were confirmed beside the trials, and %d in time", meanwhile, all)
		}
	})
}

func TestTrialsWaitIfTheFirstFindingEndsTheSearch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEffort(time.Now().Add(100*time.Second), 4, true)
		if spend(e, 2, 20*time.Second); e.tried > 61*time.Second {
			t.Errorf("trials had %v", e.tried)
		}
	})
}

func TestTheWorstSuspectIsConfirmedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, order := newEffort(time.Time{}, 1, true), make(chan coverage.Harm, 3)
		done := e.confirm(false, coverage.Leak)
		for _, harm := range []coverage.Harm{coverage.Cosmetic, coverage.DataLoss, coverage.Stuck} {
			go func() {
				defer e.confirm(false, harm)()
				order <- harm
			}()
		}
		synctest.Wait()
		done()
		if got := [3]coverage.Harm{<-order, <-order, <-order}; got != [3]coverage.Harm{coverage.DataLoss, coverage.Stuck, coverage.Cosmetic} {
			t.Errorf("got %v", got)
		}
	})
}
