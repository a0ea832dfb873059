//go:build unix && !linux

package launch

import (
	"os"
	"syscall"
)

// CanPin says whether this system can keep a command to certain CPUs.
const CanPin = false

// Here a descendant that leaves the command's process group is out of reach.
const adoptsOrphans = false

func executable() (string, error) { return os.Executable() }

func becomeKeeper() error { return nil }

func confine([]int, *syscall.SysProcAttr) error { return nil }

func children() []int { return nil }

func descendants() []int { return nil }
