//go:build linux || darwin

package hard

import (
	"time"

	"golang.org/x/sys/unix"
)

// timeSuspended returns how long the host has been suspended since it started.
func timeSuspended() time.Duration {
	var with, without unix.Timespec
	if unix.ClockGettime(withSuspend, &with) != nil || unix.ClockGettime(withoutSuspend, &without) != nil {
		return 0
	}
	return time.Duration(with.Nano() - without.Nano())
}
