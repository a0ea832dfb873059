package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	hugePage     = 2 << 20
	madvCollapse = 25 // since Linux 6.1; older kernels refuse it, and go by the other advice
)

// preferHugePages asks the kernel to back this process's heap with huge pages, as it grows,
// until the returned function is called. A simulation visits thousands of nodes at random,
// and with small pages spends much of its time translating addresses.
func preferHugePages() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for tick := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-tick {
			adviseHugePages()
		}
	}()
	return stop
}

func adviseHugePages() {
	maps, _ := os.ReadFile("/proc/self/maps") // without it, the run is only slower
	for line := range strings.Lines(string(maps)) {
		var from, to uintptr
		if !strings.Contains(line, "Go: heap") && len(strings.Fields(line)) != 5 {
			continue
		}
		if _, err := fmt.Sscanf(line, "%x-%x rw-p", &from, &to); err == nil && from%hugePage == 0 && to-from >= 2*hugePage {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, to-from, unix.MADV_HUGEPAGE)
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, (to-from)&^(hugePage-1), madvCollapse)
		}
	}
}
