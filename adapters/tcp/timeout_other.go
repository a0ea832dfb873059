//go:build !linux

package tcp

import "time"

// limitRetransmission leaves the system's own limit in place.
func limitRetransmission(uintptr, time.Duration) {}
