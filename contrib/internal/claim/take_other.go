//go:build !linux && !windows && !darwin && !dragonfly && !freebsd && !netbsd && !openbsd

package claim

import (
	"errors"
	"io"
)

func take(string) (io.Closer, error) { return nil, errors.ErrUnsupported }

func isTaken(string) bool { return false }
