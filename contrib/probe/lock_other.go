//go:build !linux && !windows && !darwin && !dragonfly && !freebsd && !netbsd && !openbsd

package probe

import (
	"errors"
	"io"
)

func claim(string) (io.Closer, error) { return nil, errors.ErrUnsupported }

func isClaimed(string) bool { return false }
