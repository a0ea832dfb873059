package claim

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// take binds a socket to an abstract name, which needs no folder that every
// user can write, cannot be swept away as a file can, and goes with its process.
// The socket is shut for reading, so nothing can be sent to it.
func take(name string) (io.Closer, error) {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err = unix.Shutdown(fd, unix.SHUT_RD); err == nil || errors.Is(err, unix.ENOTCONN) {
		err = unix.Bind(fd, &unix.SockaddrUnix{Name: "@" + name})
	}
	if err == nil {
		return os.NewFile(uintptr(fd), name), nil
	}
	_ = unix.Close(fd)
	if errors.Is(err, unix.EADDRINUSE) {
		return nil, ErrTaken
	}
	return nil, err
}

func isTaken(name string) bool {
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Connect(fd, &unix.SockaddrUnix{Name: "@" + name}) == nil
}
