package claim

import (
	"errors"
	"io"

	"golang.org/x/sys/windows"
)

type handle windows.Handle

func (h handle) Close() error { return windows.CloseHandle(windows.Handle(h)) }

// take creates a named object, which lasts while a handle to it is open.
// Another user's may not be opened, which also shows that it is there.
func take(name string) (io.Closer, error) {
	global, err := windows.UTF16PtrFromString(`Global\` + name)
	if err != nil {
		return nil, err
	}
	h, err := windows.CreateMutex(nil, false, global)
	if err == nil {
		return handle(h), nil
	}
	if h != 0 {
		_ = windows.CloseHandle(h)
	}
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return nil, ErrTaken
	}
	return nil, err
}

func isTaken(name string) bool {
	global, err := windows.UTF16PtrFromString(`Global\` + name)
	if err != nil {
		return false
	}
	h, err := windows.OpenMutex(windows.SYNCHRONIZE, false, global)
	if err == nil {
		_ = windows.CloseHandle(h)
	}
	return err == nil || errors.Is(err, windows.ERROR_ACCESS_DENIED)
}
