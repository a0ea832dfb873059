package bolt

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"

	"github.com/gohard/go-hard/store"
)

var systemErrors = []systemError{
	{windows.ERROR_DISK_FULL, store.ErrFull}, {windows.ERROR_HANDLE_DISK_FULL, store.ErrFull},
	{windows.ERROR_WRITE_PROTECT, store.ErrReadOnly}, {windows.ERROR_ACCESS_DENIED, store.ErrReadOnly},
}

// Locks here also bar reads and writes, so the locked byte is far past the witness.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1} }

func tryLock(file *os.File, exclusive bool) error {
	how := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if exclusive {
		how |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(windows.Handle(file.Fd()), how, 0, 1, 0, lockedByte())
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return store.ErrLocked
	}
	return err
}

func unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}

// syncDir does nothing: Windows cannot sync a directory.
func syncDir(string) error { return nil }
