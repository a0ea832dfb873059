//go:build darwin || dragonfly || freebsd || netbsd || openbsd

package claim

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// take locks a file that every user can read, which is all that flock needs.
// It is in /tmp, since the usual temporary folder is one user's own.
func take(name string) (io.Closer, error) {
	path := "/tmp/." + name
	f, err := os.OpenFile(path, os.O_RDONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err == nil {
		_ = f.Chmod(0o444) // whatever the umask
	} else if errors.Is(err, fs.ErrExist) {
		f, err = os.OpenFile(path, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, err
	}
	if err = unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return f, nil
	}
	_ = f.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, ErrTaken
	}
	return nil, err
}

// isTaken asks with fcntl, which on these systems also sees flock's locks.
func isTaken(name string) bool {
	f, err := os.OpenFile("/tmp/."+name, os.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	held := unix.Flock_t{Type: unix.F_RDLCK}
	return unix.FcntlFlock(f.Fd(), unix.F_GETLK, &held) == nil && held.Type != unix.F_UNLCK
}
