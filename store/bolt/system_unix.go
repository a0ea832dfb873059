//go:build unix

package bolt

import (
	"errors"
	"os"
	"syscall"

	"github.com/gohard/go-hard/store"
)

var systemErrors = []systemError{
	{syscall.ENOSPC, store.ErrFull}, {syscall.EDQUOT, store.ErrFull}, {syscall.EFBIG, store.ErrFull},
	{syscall.EROFS, store.ErrReadOnly}, {syscall.EACCES, store.ErrReadOnly}, {syscall.EPERM, store.ErrReadOnly},
}

func tryLock(file *os.File, exclusive bool) error {
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return store.ErrLocked
	}
	return err
}

func unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.Sync(); !errors.Is(err, syscall.EINVAL) { // some file systems have no such sync
		return err
	}
	return nil
}
