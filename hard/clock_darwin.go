package hard

import "golang.org/x/sys/unix"

const (
	withSuspend    = unix.CLOCK_MONOTONIC_RAW
	withoutSuspend = unix.CLOCK_UPTIME_RAW
)
