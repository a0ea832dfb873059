package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// CanPin says whether this system can keep a command to certain CPUs.
const CanPin = true

const adoptsOrphans = true

// maxCPUs is more than any kernel is built for.
const maxCPUs = 1 << 16

// executable works even if the program's file has been replaced since it started.
func executable() (string, error) { return "/proc/self/exe", nil }

// becomeKeeper has orphaned descendants become this process's children. It also takes a
// name that killing hard by name leaves alone, so that it is there to clean up.
func becomeKeeper() error {
	_ = os.WriteFile("/proc/self/comm", []byte("keeper"), 0)
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// confine pins the calling thread, and has its child die with it.
func confine(cpus []int, child *syscall.SysProcAttr) error {
	if child.Pdeathsig = unix.SIGKILL; len(cpus) == 0 {
		return nil
	}
	want, got := unix.NewCPUSet(maxCPUs), unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		want.Set(cpu)
	}
	// The kernel silently leaves out the CPUs that this process may not use.
	err := unix.SchedSetaffinityDynamic(0, want)
	if err == nil {
		err = unix.SchedGetaffinityDynamic(0, got)
	}
	if err != nil && !errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("cannot pin the command: %w", err)
	}
	if missing := slices.DeleteFunc(slices.Clone(cpus), got.IsSet); len(missing) > 0 {
		return fmt.Errorf("cannot pin the command: the lease has CPUs %v, which are offline, outside this process's cpuset, or not this machine's", missing)
	}
	return nil
}

// children lists this process's children.
func children() []int { return byParent()[os.Getpid()] }

// descendants lists them, their children, and so on.
func descendants() []int {
	tree := byParent()
	pids := []int{os.Getpid()}
	for i := 0; i < len(pids); i++ {
		pids = append(pids, tree[pids[i]]...)
		delete(tree, pids[i]) // a pid that was used again meanwhile could make a loop
	}
	return pids[1:]
}

// byParent lists the children of every process.
func byParent() map[int][]int {
	entries, _ := os.ReadDir("/proc")
	tree := map[int][]int{}
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which may hold anything.
		stat, _ := os.ReadFile("/proc/" + e.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			parent, _ := strconv.Atoi(string(fields[1]))
			tree[parent] = append(tree[parent], pid)
		}
	}
	return tree
}
