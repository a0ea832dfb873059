package sysfs

import (
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/contrib/internal/cpuset"
)

const (
	cpuDir  = "sys/devices/system/cpu"
	nodeDir = "sys/devices/system/node"
	pciDir  = "sys/bus/pci/devices"

	maxFile = 32 << 20 // cpuinfo takes about 3 KiB a CPU
)

// A tree reads the kernel's files. One that is missing or makes no sense reads
// as empty, since kernels differ in what they have.
type tree struct{ fs fs.FS }

func (t tree) text(path string) string {
	if t.fs == nil {
		return ""
	}
	f, err := t.fs.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, maxFile))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(strings.ReplaceAll(string(b), "\x00", ""))
}

// number returns -1 unless the file holds a number, in decimal or with 0x.
func (t tree) number(path string) int64 { return parseNumber(t.text(path)) }

func parseNumber(text string) int64 {
	base := 10
	if hex, ok := strings.CutPrefix(text, "0x"); ok {
		text, base = hex, 16
	}
	n, err := strconv.ParseInt(text, base, 64)
	if err != nil || n < 0 {
		return -1
	}
	return n
}

// parseSize reads the kernel's "32K" and "1024 kB", and nvidia-smi's "81920
// MiB", which are all powers of 1024. It returns 0 for anything else.
func parseSize(text string) int64 {
	digits := strings.TrimRight(text, " kKMGiB")
	n, shift := parseNumber(digits), 0
	if unit := strings.ToUpper(strings.TrimSpace(text[len(digits):])); unit != "" {
		shift = 10 * (strings.IndexByte("KMG", unit[0]) + 1)
	}
	if n < 0 || n > 1<<50>>shift {
		return 0
	}
	return n << shift
}

// set returns the first set that any of the files holds. The file online, and
// those whose names end in list, are lists; the others are masks.
func (t tree) set(dir string, files ...string) cpuset.Set {
	for _, file := range files {
		parse := cpuset.ParseMask
		if strings.HasSuffix(file, "list") || file == "online" {
			parse = cpuset.ParseList
		}
		if s, err := parse(t.text(dir + "/" + file)); err == nil && !s.Empty() {
			return s
		}
	}
	return cpuset.Set{}
}

func parseList(text string) cpuset.Set {
	s, _ := cpuset.ParseList(text)
	return s
}

// names lists a folder in order.
func (t tree) names(dir string) []string {
	if t.fs == nil {
		return nil
	}
	entries, _ := fs.ReadDir(t.fs, dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names
}

// numbered returns, in order, the numbers of a folder's entries such as cpu12.
func (t tree) numbered(dir, prefix string) []int {
	var numbers []int
	for _, name := range t.names(dir) {
		if digits, ok := strings.CutPrefix(name, prefix); ok {
			if n, err := strconv.ParseUint(digits, 10, 16); err == nil {
				numbers = append(numbers, int(n))
			}
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// fields reads lines of "Key: value", with the keys in lower case.
func (t tree) fields(path string) map[string]string {
	fields := make(map[string]string)
	for line := range strings.Lines(t.text(path)) {
		if key, value, ok := cutField(line); ok {
			fields[key] = value
		}
	}
	return fields
}

func cutField(line string) (key, value string, ok bool) {
	key, value, ok = strings.Cut(line, ":")
	return strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value), ok
}
