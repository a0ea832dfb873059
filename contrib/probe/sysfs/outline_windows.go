package sysfs

import (
	"encoding/binary"
	"runtime"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// Values of LOGICAL_PROCESSOR_RELATIONSHIP.
const (
	relationCore    = 0
	relationNUMA    = 1
	relationPackage = 3
)

func outline() machine.Outline {
	kernel := windows.NewLazySystemDLL("kernel32.dll")
	o := machine.Outline{
		Cores: countRelations(kernel, relationCore), Threads: int(windows.GetActiveProcessorCount(windows.ALL_PROCESSOR_GROUPS)),
		Packages: countRelations(kernel, relationPackage), NUMANodes: countRelations(kernel, relationNUMA),
	}
	if o.Cores == 0 {
		o.Cores = runtime.NumCPU()
	}
	status := struct { // MEMORYSTATUSEX
		length, load uint32
		physical     uint64
		_            [6]uint64
	}{length: 64}
	if call := kernel.NewProc("GlobalMemoryStatusEx"); call.Find() == nil {
		if ok, _, _ := call.Call(uintptr(unsafe.Pointer(&status))); ok != 0 {
			o.Memory = int64(status.physical)
		}
	}
	return o
}

// countRelations counts the records of one relationship. Each starts with the
// relationship and its own size, 32 bits each.
func countRelations(kernel *windows.LazyDLL, relation uintptr) int {
	call := kernel.NewProc("GetLogicalProcessorInformationEx")
	if call.Find() != nil {
		return 0
	}
	buffer := make([]byte, 1<<20)
	length := uint32(len(buffer))
	if ok, _, _ := call.Call(relation, uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&length))); ok == 0 {
		return 0
	}
	n := 0
	for at := uint32(0); at+8 <= length; n++ {
		at += max(binary.LittleEndian.Uint32(buffer[at+4:]), 8)
	}
	return n
}
