package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission fails a connection whose data goes unacknowledged. The
// kernel would otherwise retry ever more rarely, and leave it silent for
// minutes after a partition has healed.
func limitRetransmission(fd uintptr, timeout time.Duration) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
}
