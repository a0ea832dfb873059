package hwloc

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

func above(e *element, kind string) *element {
	for ; e != nil; e = e.parent {
		if e.kind() == kind {
			return e
		}
	}
	return nil
}

// threads groups the online processing units by core. One that is in no core
// is a core itself.
func (t *topology) threads() (cores []*element, cpus [][]int) {
	online, someOffline := t.bitmap(t.top, "online_cpuset")
	numbering, seen := machine.Numbering[*element]{}, make(map[int]bool)
	for _, pu := range t.objects["PU"] {
		cpu := int(t.number(pu, "os_index", cpuset.Limit-1))
		if set, _ := t.bitmap(pu, "cpuset"); cpu < 0 {
			cpu = set.First()
		}
		if cpu < 0 || seen[cpu] {
			t.failAt(pu.offset, "each PU needs an os_index of its own")
			return nil, nil
		}
		if seen[cpu] = true; someOffline && !online.Has(cpu) {
			continue
		}
		core := above(pu, "Core")
		if core == nil {
			core = pu
		}
		n := numbering.Of(core)
		if n == len(cores) {
			cores, cpus = append(cores, core), append(cpus, nil)
		}
		cpus[n] = append(cpus[n], cpu)
	}
	// An export may leave out what its process was not allowed.
	if someOffline && online.Len() > len(seen) {
		t.machine.Part = true
	}
	return cores, cpus
}

func (t *topology) readCores() {
	allowed, restricted := t.bitmap(t.top, "allowed_cpuset")
	dies, packages := machine.Numbering[*element]{}, machine.Numbering[*element]{}
	kinds, processors := t.cpuKinds(), make(map[*element]machine.Traits)
	cores, cpus := t.threads()
	for i, core := range cores {
		c := machine.Core{CPUs: cpuset.Of(cpus[i]...), Place: machine.Place{Die: codec.Nowhere, Package: codec.Nowhere}}
		complete, _ := t.bitmap(core, "complete_cpuset")
		if c.Index = c.CPUs.First(); complete.Has(c.Index) && core.kind() == "Core" {
			c.Index = complete.First()
		}
		if c.Offered = c.CPUs; restricted {
			c.Offered = c.CPUs.And(allowed)
		}
		c.NUMA = t.machine.NodeOf(c.CPUs.First())
		pack := above(core, "Package")
		if pack != nil {
			c.Package = packages.Of(pack)
		}
		if die := dieOf(core, pack); die != nil {
			c.Die = dies.Of(die)
		}
		if _, ok := processors[pack]; !ok {
			processors[pack] = t.processor(pack)
		}
		c.Traits = processors[pack]
		t.addCaches(&c.Traits, core)
		for _, k := range kinds {
			if k.cpus.Has(c.CPUs.First()) {
				c.Clock, c.Class = k.clock, k.class
			}
		}
		t.machine.Cores = append(t.machine.Cores, c)
	}
}

// dieOf returns a core's die. Formats older than the type write a group instead.
func dieOf(core, pack *element) *element {
	for e := core; e != nil && e != pack; e = e.parent {
		if e.kind() == "Die" || e.kind() == "Group" && subtype(e) == "Die" {
			return e
		}
	}
	return pack
}

func subtype(e *element) string {
	if s := e.get("subtype"); s != "" {
		return s
	}
	return e.info("Type")
}

func (t *topology) processor(pack *element) machine.Traits {
	if pack == nil || pack.info("CPUModel", "CPUVendor") == "" {
		pack = t.top
	}
	return machine.Traits{Vendor: pack.info("CPUVendor"), Model: strings.TrimSuffix(pack.info("CPUModel"), ", altivec supported")}
}

func (t *topology) addCaches(traits *machine.Traits, core *element) {
	const instruction = "2"
	add := func(e *element) {
		if kind := e.kind(); !strings.HasSuffix(kind, "Cache") || kind == "MemCache" || e.get("cache_type") == instruction {
			return
		}
		size := uint64(max(t.number(e, "cache_size", math.MaxInt64), 0))
		switch e.get("depth") {
		case "1":
			traits.L1 = size
		case "2":
			traits.L2 = size
		case "3":
			traits.L3 = size
		}
	}
	core.walk(add) // a cache of one thread is below its core
	for e := core.parent; e != nil; e = e.parent {
		add(e)
	}
}

// A cpuKind is a set of CPUs that are alike.
type cpuKind struct {
	cpus            cpuset.Set
	clock, capacity uint64
	class           string
}

const maxCPUKinds = 1024

func (t *topology) cpuKinds() []cpuKind {
	var kinds []cpuKind
	var clocks, capacities []uint64
	for _, e := range t.root.children {
		if e.name != "cpukind" || len(kinds) == maxCPUKinds {
			continue
		}
		var k cpuKind
		k.cpus, _ = t.bitmap(e, "cpuset")
		if megahertz, err := strconv.ParseUint(e.info("FrequencyMaxMHz"), 10, 20); err == nil {
			k.clock = megahertz * 1e6
		}
		k.capacity, _ = strconv.ParseUint(e.info("LinuxCapacity"), 10, 32)
		switch e.info("CoreType") {
		case "IntelCore":
			k.class = machine.Performance
		case "IntelAtom", "IntelLowPower":
			k.class = machine.Efficiency
		}
		kinds, clocks, capacities = append(kinds, k), append(clocks, k.clock), append(capacities, k.capacity)
	}
	if len(kinds) == 0 || slices.ContainsFunc(kinds, func(k cpuKind) bool { return k.class != "" }) {
		return kinds
	}
	for i, class := range machine.Classes(capacities, clocks) {
		kinds[i].class = class
	}
	return kinds
}
