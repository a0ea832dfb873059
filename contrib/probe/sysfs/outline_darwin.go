package sysfs

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// outline asks sysctl. A name that it does not know reads as zero, which is unknown.
func outline() machine.Outline {
	count := func(name string) int {
		n, _ := unix.SysctlUint32(name)
		return int(n)
	}
	memory, _ := unix.SysctlUint64("hw.memsize")
	o := machine.Outline{Cores: count("hw.physicalcpu"), Threads: count("hw.logicalcpu"), Packages: count("hw.packages"), Memory: int64(memory)}
	o.CPU.Model, _ = unix.Sysctl("machdep.cpu.brand_string")
	o.CPU.Vendor, _ = unix.Sysctl("machdep.cpu.vendor")
	o.CPU.Clock, _ = unix.SysctlUint64("hw.cpufrequency_max")
	if o.Cores == 0 {
		o.Cores = runtime.NumCPU()
	}
	return o
}
