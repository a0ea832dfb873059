package hard

import "golang.org/x/sys/unix"

const (
	withSuspend    = unix.CLOCK_BOOTTIME
	withoutSuspend = unix.CLOCK_MONOTONIC
)
