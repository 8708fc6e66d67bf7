package history

import "time"

// maxDeliveries bounds the memory of a controller that lists and watches in a loop.
const maxDeliveries = 1_000_000

// A Delivery is a watch event leaving for a controller's process.
type Delivery struct {
	At      time.Duration `json:"at"`
	Process string        `json:"process"`
	// Version is that of the revision in the event.
	Version uint64 `json:"version"`
}
