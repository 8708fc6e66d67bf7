package clock

import (
	"sync"
	"time"
)

const (
	// talkLimit is how long a request or an answer may be on its way. A process whose requests
	// keep not arriving is writing to a file, and gets the shorter time.
	talkLimit, briefTalkLimit = 250 * time.Millisecond, 10 * time.Millisecond
	lostAfter                 = 3
	// Go wakes its own threads with writes of up to wakeBytes, and an answer has at least answerBytes.
	wakeBytes, answerBytes = 8, 64
	// receiptBytes is what HTTP/2 sends over TLS for data that it has got. Nothing answers that.
	receiptBytes = 35 - wakeBytes
)

// traffic is the bytes that a process has sent and got, and the number of its writes.
type traffic struct{ sent, got, writes int64 }

// talk tells from a process's traffic whether a request or an answer is on its way, which
// a jump would make time out. The harness's log shows only what lies between the two.
type talk struct {
	mu sync.Mutex
	// settled is the count at the last answer, or when nothing was last on its way.
	settled *traffic
	// due is what the process will have got once it has read its answers.
	due int64
	// since is when something was first seen to be on its way.
	since time.Time
	lost  int
}

func (t *talk) answering(count traffic, bytes int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.settled, t.due, t.since, t.lost = &count, max(t.due, count.got)+max(bytes, answerBytes), time.Time{}, 0
}

func (t *talk) over(look func() traffic, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := look()
	if t.settled == nil { // the first look comes after a silence
		t.settled = &count
	}
	unread := t.due != 0 && count.got < t.due
	// A log line counts as sent until the harness has read it.
	if sent := count.sent - t.settled.sent; unread || sent > receiptBytes {
		// Receipts take a write each. A small request can look like a few of them, so even they get the shorter time.
		receipts := sent%receiptBytes == 0 && sent/receiptBytes <= count.writes-t.settled.writes
		if t.since.IsZero() {
			t.since = now
		}
		if waited := now.Sub(t.since); waited <= briefTalkLimit || waited <= talkLimit && (unread || !receipts && t.lost < lostAfter) {
			return false
		}
		if !receipts {
			t.lost++
		}
	}
	t.settled, t.due, t.since = &count, 0, time.Time{}
	return true
}
