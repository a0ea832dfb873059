//go:build !linux

package sysfs

import (
	"os"
	"runtime"
)

func thisSystem() *system {
	name, _ := os.Hostname()
	return &system{name: name, isa: runtime.GOARCH, live: true, outline: outline}
}
