package hard

import (
	"sync/atomic"
	"time"

	"github.com/gohard/go-hard/overlay"
)

// A clock is Go's monotonic clock plus the time that the host has been suspended,
// which that clock leaves out. A holder that woke from sleep would otherwise believe
// in a lease that its owner had long since granted again.
type clock struct {
	began     time.Time
	before    atomic.Int64 // spent suspended before the clock began
	suspended atomic.Int64 // and since
	skew      atomic.Int64 // of the wall clock, when suspension was last checked
}

// suspendNoise is more than reading two clocks one after the other can get wrong.
const suspendNoise = 5 * time.Millisecond

func newClock() *clock {
	c := &clock{began: time.Now()}
	// Being interrupted between the two readings only ever makes the result smaller.
	c.before.Store(int64(max(timeSuspended(), timeSuspended(), timeSuspended())))
	return c
}

// now reads both clocks. Asking the kernel about suspension takes system calls, so it
// does that only when the wall clock has moved against the monotonic one.
func (c *clock) now() overlay.Time {
	t := time.Now()
	mono, wall := t.Sub(c.began), t.UnixNano()
	if skew := wall - c.began.UnixNano() - int64(mono); time.Duration(skew-c.skew.Load()).Abs() > suspendNoise {
		c.checkSuspend()
		c.skew.Store(skew)
	}
	return overlay.Time{Mono: mono + time.Duration(c.suspended.Load()), Wall: wall}
}

func (c *clock) checkSuspend() {
	since := int64(timeSuspended()) - c.before.Load()
	for known := c.suspended.Load(); since > known+int64(suspendNoise); known = c.suspended.Load() {
		c.suspended.CompareAndSwap(known, since)
	}
}
