//go:build !linux && !darwin

package hard

import "time"

// timeSuspended has no way to tell here. On Windows, Go's own clock counts it.
func timeSuspended() time.Duration { return 0 }
