package hard

import "time"

// Suspend makes it as if the host had slept, during which no timer ran.
func (n *Node) Suspend(d time.Duration) {
	n.clock.before.Add(-int64(d))
	n.clock.checkSuspend() // as the wall clock's jump would have it do
}
