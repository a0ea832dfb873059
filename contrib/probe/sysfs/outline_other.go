//go:build !linux && !darwin && !windows

package sysfs

import (
	"runtime"

	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

func outline() machine.Outline { return machine.Outline{Cores: runtime.NumCPU()} }
