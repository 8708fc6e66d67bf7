package search

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unsettle-k8s/unsettle/internal/history/coverage"
)

// spend makes trials of a second to the end, and returns how many suspects were confirmed by half time, and in all.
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
	halfTime := time.Now().Add(time.Until(e.until) / 2)
	for synctest.Wait(); time.Until(e.until) > 0; {
		if time.Now().Before(halfTime) {
			meanwhile = confirmed.Load()
		}
		e.awaitTurn()
		done := e.try()
		time.Sleep(time.Second)
		done()
	}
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

func TestTrialsGoOnOnceTheSuspectsThatStoppedThemAreConfirmed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := newEffort(time.Now().Add(10*time.Minute), 4, false)
		e.longest = 5 * time.Minute
		if _, all := spend(e, 3, 20*time.Second); all != 3 || e.tried < 9*time.Minute {
			t.Errorf("%d were confirmed, and trials had %v", all, e.tried)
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
