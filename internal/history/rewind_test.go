package history

import (
	"fmt"
	"testing"
)

func podAt(t *testing.T, name, uid string, version int, deleted bool) Entry {
	t.Helper()
	return Entry{Revision: &Revision{Object: object(t, fmt.Sprintf("metadata: {name: %s, uid: %s, resourceVersion: '%d'}", name, uid, version)), Deleted: deleted}}
}

func TestARewoundLogForgetsTheWayRound(t *testing.T) {
	log := NewLog("", pods)
	log.Add(podAt(t, "stays", "s", 1, false))
	earlier := log.History(Quiet)
	log.Add(podAt(t, "passes", "p", 2, false))
	log.Add(podAt(t, "passes", "p", 3, true))
	log.Rewind(earlier)
	log.Add(podAt(t, "next", "n", 4, false))
	wantEntries(t, log, "stays@1 by kubernetes, next@4 by kubernetes")
}

func TestAReplacementTakesThePartOfTheOriginal(t *testing.T) {
	log := NewLog("", pods)
	create := func(uid string, version int) {
		log.Answered(log.Arrived(Request{Actor: Controller, Verb: "create", Resource: "pods", Name: "a"}), Answer{Code: 201, Changed: true, Version: uint64(version)})
		log.Add(podAt(t, "a", uid, version, false))
	}
	create("first", 1)
	log.Add(Entry{Step: &Step{Text: "advance"}})
	earlier := log.History(Quiet)
	log.Add(podAt(t, "a", "first", 2, true))
	create("second", 3)
	log.Rewind(earlier)

	revisions := 0
	h := log.History(Quiet)
	for _, e := range h.Until(h.Start(0)).Entries {
		if r := e.Revision; r != nil {
			revisions++
			if r.Object.GetUID() != "second" || revisions == 1 && r.Author != Controller {
				t.Errorf("revision %d is of %s, by %s", revisions, r.Object.GetUID(), r.Author)
			}
		}
	}
	if revisions == 0 {
		t.Error("the pod is not there before the step")
	}
}
