package sim

import (
	"time"

	"github.com/gohard/go-hard/overlay"
)

// maxDrift bounds a clock's drift, so that it always runs forward.
const maxDrift = 0.5

// A clock belongs to a node's host, and so outlives the node's restarts.
type clock struct {
	since, read time.Duration // a true time, and what the clock read then
	drift       float64
	jumped      time.Duration
}

func (c *clock) readAt(t time.Duration) time.Duration {
	return c.read + t - c.since + time.Duration(float64(t-c.since)*c.drift)
}

// trueTime returns when the clock first reads at least mono, if it keeps its rate.
func (c *clock) trueTime(mono time.Duration) time.Duration {
	if mono > overlay.Never/4 {
		return overlay.Never
	}
	if c.drift == 0 {
		return c.since + mono - c.read
	}
	t := c.since + time.Duration(float64(mono-c.read)/(1+c.drift))
	for c.readAt(t) < mono {
		t++
	}
	return t
}

// Now reads the node's clocks.
func (n *Node) Now() overlay.Time {
	mono := n.readAt(n.w.now)
	return overlay.Time{Mono: mono, Wall: epoch + int64(mono+n.jumped)}
}

// SetDrift sets how fast the node's clocks run from now on: 0.01 gains a hundredth,
// and -0.01 loses one. It is kept within a half.
func (n *Node) SetDrift(drift float64) {
	n.read, n.since, n.drift = n.readAt(n.w.now), n.w.now, min(max(drift, -maxDrift), maxDrift)
	n.setAlarm()
}

// JumpWall moves the node's wall clock forward, or back if d is negative.
func (n *Node) JumpWall(d time.Duration) { n.jumped += d }
