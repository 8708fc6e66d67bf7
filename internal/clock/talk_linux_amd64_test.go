package clock

import (
	"testing"
	"time"
)

func TestTalk(t *testing.T) {
	const onItsWay, over, answering = "on its way", "over", "answering"
	type moment struct {
		ms, sent, got int64
		is            string
	}
	for name, moments := range map[string][]moment{
		"a watch event":            {{1, 0, 500, over}},
		"a request and its answer": {{0, 300, 0, onItsWay}, {5, 300, 0, answering}, {200, 300, 100, onItsWay}, {201, 300, 500, over}},
		"a file read meanwhile":    {{0, 300, 900, onItsWay}, {5, 300, 900, answering}, {6, 300, 900, onItsWay}, {7, 300, 1400, over}},
		"a second request":         {{0, 300, 0, answering}, {1, 600, 500, onItsWay}, {2, 600, 500, answering}, {3, 600, 1000, over}},
		"receipts":                 {{0, 300, 0, answering}, {1, 354, 500, onItsWay}, {12, 354, 500, over}},
		"one receipt":              {{0, 300, 0, answering}, {1, 327, 500, over}},
		"a request of their size":  {{0, 17 * receiptBytes, 0, onItsWay}, {200, 17 * receiptBytes, 0, onItsWay}},
		"a log line":               {{0, 80, 0, onItsWay}, {1, -8, 0, over}},
		"an answer that is lost":   {{0, 300, 0, answering}, {1, 300, 0, onItsWay}, {252, 300, 0, over}},
		"writes to a file": {
			{0, 80, 0, onItsWay}, {251, 80, 0, over}, {300, 160, 0, onItsWay}, {551, 160, 0, over}, {600, 240, 0, onItsWay}, {851, 240, 0, over},
			{900, 320, 0, onItsWay}, {911, 320, 0, over},
		},
	} {
		talk := talk{settled: &traffic{}}
		for i, m := range moments {
			if count := (traffic{m.sent, m.got, int64(2 * (i + 1))}); m.is == answering {
				talk.answering(count, 400)
			} else if talk.over(func() traffic { return count }, time.UnixMilli(m.ms)) != (m.is == over) {
				t.Errorf("%s: at %d ms it should be %s", name, m.ms, m.is)
			}
		}
	}
}
