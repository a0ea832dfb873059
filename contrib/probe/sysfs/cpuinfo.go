package sysfs

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// cpuinfo holds /proc/cpuinfo, whose keys differ by architecture.
type cpuinfo struct {
	cpus   map[int]map[string]string
	shared map[string]string // lines outside any processor's block
}

func (s *system) cpuinfo() cpuinfo {
	info := cpuinfo{cpus: make(map[int]map[string]string), shared: make(map[string]string)}
	block := info.shared
	for line := range strings.Lines(s.text("proc/cpuinfo")) {
		key, value, ok := cutField(line)
		switch n := parseNumber(value); {
		case strings.TrimSpace(line) == "":
			block = info.shared
		case (key == "processor" || key == "cpu number") && n >= 0 && n < cpuset.Limit:
			block = make(map[string]string)
			info.cpus[int(n)] = block
		case ok:
			block[key] = value
		}
	}
	return info
}

func (info cpuinfo) numbers() []int { return slices.Sorted(maps.Keys(info.cpus)) }

// get returns the first of the keys that a CPU has a value for.
func (info cpuinfo) get(cpu int, keys ...string) string {
	for _, key := range keys {
		if value := cmp.Or(info.cpus[cpu][key], info.shared[key]); value != "" {
			return value
		}
	}
	return ""
}

func (info cpuinfo) traits(cpu int) machine.Traits {
	t := machine.Traits{
		Vendor:   info.get(cpu, "vendor_id"),
		Model:    info.get(cpu, "model name", "cpu model", "uarch"),
		Features: info.get(cpu, "flags", "features"),
	}
	if power := info.get(cpu, "cpu"); t.Model == "" {
		model, altivec := strings.CutSuffix(power, ", altivec supported")
		if t.Model = model; altivec {
			t.Features = "altivec"
		}
	}
	if implementer := parseNumber(info.get(cpu, "cpu implementer")); implementer >= 0 {
		t.Vendor = armImplementers[implementer]
		t.Model = cmp.Or(armParts[implementer<<12|parseNumber(info.get(cpu, "cpu part"))], t.Model)
	}
	if isa := info.get(cpu, "isa"); strings.HasPrefix(isa, "rv") {
		t.Features = riscvExtensions(isa)
	}
	return t
}

// riscvExtensions spells out a string such as rv64imafdc_zicsr.
func riscvExtensions(isa string) string {
	letters, named, _ := strings.Cut(strings.TrimLeft(isa[len("rv"):], "0123456789"), "_")
	return strings.Join(append(strings.Split(letters, ""), strings.Split(named, "_")...), " ")
}

// fixedClock returns the clock rate in hertz if every CPU shows the same one.
// Rates that differ are readings of the moment, and say nothing of the top rate.
func (info cpuinfo) fixedClock() uint64 {
	var clock uint64
	for _, cpu := range info.numbers() {
		text := strings.TrimSuffix(info.get(cpu, "cpu mhz", "clock", "cpu mhz static"), "MHz")
		megahertz, err := strconv.ParseFloat(text, 64)
		if err != nil || !(megahertz >= 1 && megahertz < 1e6) {
			return 0
		}
		hertz := uint64(math.Round(megahertz)) * 1e6
		if clock != 0 && hertz != clock {
			return 0
		}
		clock = hertz
	}
	return clock
}

// pairsCores reports whether the kernel shows pairs of cores as threads of one,
// as it does for the compute units of AMD's families 15h and 16h.
func (info cpuinfo) pairsCores(cpu int) bool {
	family := info.get(cpu, "cpu family")
	return info.get(cpu, "vendor_id") == "AuthenticAMD" && (family == "21" || family == "22")
}

func (s *system) instructionSet(info cpuinfo) string {
	if isa := cmp.Or(s.isa, s.text("proc/sys/kernel/arch"), s.fields(captureNotes)["architecture"]); isa != "" {
		return isa
	}
	cpu := 0
	if numbers := info.numbers(); len(numbers) > 0 {
		cpu = numbers[0]
	}
	features := strings.Fields(info.get(cpu, "flags", "features"))
	switch {
	case slices.Contains(features, "lm"):
		return "x86_64"
	case slices.Contains(features, "asimd"):
		return "arm64"
	case slices.Contains(features, "zarch"):
		return "s390x"
	case strings.HasPrefix(info.get(cpu, "isa"), "rv64"):
		return "riscv64"
	}
	return ""
}

// Arm processors show only the codes of their main ID register.
var (
	armImplementers = map[int64]string{
		0x41: "Arm", 0x42: "Broadcom", 0x43: "Cavium", 0x46: "Fujitsu", 0x48: "HiSilicon", 0x4e: "NVIDIA",
		0x50: "APM", 0x51: "Qualcomm", 0x53: "Samsung", 0x61: "Apple", 0x6d: "Microsoft", 0xc0: "Ampere",
	}
	armParts = map[int64]string{
		0x41d03: "Cortex-A53", 0x41d05: "Cortex-A55", 0x41d07: "Cortex-A57", 0x41d08: "Cortex-A72",
		0x41d09: "Cortex-A73", 0x41d0a: "Cortex-A75", 0x41d0b: "Cortex-A76", 0x41d0c: "Neoverse-N1",
		0x41d40: "Neoverse-V1", 0x41d41: "Cortex-A78", 0x41d42: "Cortex-A78AE", 0x41d44: "Cortex-X1",
		0x41d49: "Neoverse-N2", 0x41d4f: "Neoverse-V2", 0x41d84: "Neoverse-V3", 0x41d8e: "Neoverse-N3",
		0x430a1: "ThunderX", 0x430af: "ThunderX2", 0x46001: "A64FX", 0x48d01: "TaiShan-v110", 0xc0ac3: "AmpereOne",
	}
)
