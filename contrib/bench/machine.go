package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// A machine says where figures were measured. What the system does not tell is empty.
type machine struct {
	CPU        string `json:"cpu"`
	Cores      int    `json:"cores"`
	System     string `json:"system"`
	Go         string `json:"go"`
	FileSystem string `json:"file_system"`
}

func describeMachine(dir string) machine {
	m := machine{Cores: runtime.NumCPU(), System: runtime.GOOS + "/" + runtime.GOARCH, Go: runtime.Version(), FileSystem: fileSystemOf(dir)}
	info, _ := os.ReadFile("/proc/cpuinfo")
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			m.CPU = strings.TrimSpace(value)
		}
	}
	return m
}

func fileSystemOf(dir string) (kind string) {
	dir, _ = filepath.Abs(dir)
	dir, _ = filepath.EvalSymlinks(dir)
	mounts, _ := os.ReadFile("/proc/mounts")
	longest := 0
	for line := range strings.Lines(string(mounts)) {
		f := strings.Fields(line)
		if len(f) > 2 && len(f[1]) >= longest && strings.HasPrefix(dir+"/", strings.TrimSuffix(f[1], "/")+"/") {
			longest, kind = len(f[1]), f[2]
		}
	}
	return kind
}

func (m machine) inMemory() bool { return m.FileSystem == "tmpfs" || m.FileSystem == "ramfs" }

func (m machine) String() string {
	return fmt.Sprintf("%d cores of %s, %s, %s, data on %s", m.Cores, cmp.Or(m.CPU, "an unknown processor"), m.System, m.Go,
		cmp.Or(m.FileSystem, "an unknown file system"))
}
