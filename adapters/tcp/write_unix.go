//go:build unix

package tcp

import (
	"errors"
	"os"
	"syscall"
)

// writeNow writes as much as the kernel takes without waiting.
func writeNow(fd uintptr, b []byte) (int, error) {
	n, err := syscall.Write(int(fd), b)
	if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EINTR) {
		return 0, nil
	}
	return max(n, 0), os.NewSyscallError("write", err)
}
