package tcp

import (
	"syscall"
	"unsafe"
)

// A socket never blocks, so the Go scheduler need not hear of calls on it. Telling it wakes
// its monitor thread, which costs a node that is mostly idle more than the call does.

func rawCall(trap, fd uintptr, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func rawRead(fd uintptr, b []byte) (int, error)  { return rawCall(syscall.SYS_READ, fd, b) }
func rawWrite(fd uintptr, b []byte) (int, error) { return rawCall(syscall.SYS_WRITE, fd, b) }
