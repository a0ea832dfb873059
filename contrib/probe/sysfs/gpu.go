package sysfs

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

const (
	nvidiaDir = "proc/driver/nvidia/gpus"
	kfdDir    = "sys/class/kfd/kfd/topology/nodes"
)

// A card is a GPU on the PCI bus.
type card struct {
	address string
	vendor  uint64
}

// A gauge says where a GPU's load is read.
type gauge struct {
	file    string // with a percentage
	address string // to ask nvidia-smi about
}

// cards lists the GPUs in the order of their addresses. The bus shows them all
// even inside a container, so that a card's place in the list does not change
// with what the process may use.
func (s *system) cards() []card {
	driven := s.names(nvidiaDir)
	addresses := slices.Concat(s.names(pciDir), driven)
	slices.Sort(addresses)
	var cards []card
	for _, address := range slices.Compact(addresses) {
		dir := pciDir + "/" + address
		vendor, class := uint64(s.number(dir+"/vendor")), uint64(s.number(dir+"/class"))>>8
		display := class>>8 == 0x03
		switch {
		case slices.Contains(driven, address), vendor == machine.PCINVIDIA && display:
			cards = append(cards, card{address, machine.PCINVIDIA})
		case vendor == machine.PCIAMD && (display || machine.ComputeOnly(vendor, class)):
			if machine.ComputeOnly(vendor, class) || s.number(dir+"/mem_info_vram_total") > 0 {
				cards = append(cards, card{address, machine.PCIAMD})
			}
		}
	}
	return cards
}

// readGPUs adds the GPUs to m, and returns their gauges by index.
func (s *system) readGPUs(ctx context.Context, m *machine.Machine) map[int]gauge {
	cards, gauges := s.cards(), make(map[int]gauge)
	var report nvidiaReport
	if slices.ContainsFunc(cards, func(c card) bool { return c.vendor == machine.PCINVIDIA }) || len(s.names("usr/lib/wsl/lib")) > 0 {
		report = s.askNVIDIA(ctx)
	}
	for _, g := range report.GPUs { // a sandbox or WSL has a driver but no bus
		if !slices.ContainsFunc(cards, func(c card) bool { return c.address == g.address() }) {
			cards = append(cards, card{g.address(), machine.PCINVIDIA})
		}
	}
	for n, c := range cards[:min(len(cards), machine.MaxPartitions)] {
		dir := pciDir + "/" + c.address
		whole := machine.GPU{Index: n, Device: c.address, Traits: machine.Traits{Vendor: machine.PCIVendor(c.vendor)},
			NUMA: codec.Nowhere, Near: s.set(dir, "local_cpulist", "local_cpus")}
		if node := s.number(dir + "/numa_node"); node >= 0 && node < machine.MaxNodes {
			whole.NUMA = int(node)
		} else if len(m.Nodes) == 1 {
			whole.NUMA = m.Nodes[0].ID
		}
		if c.vendor == machine.PCINVIDIA {
			m.GPUs = append(m.GPUs, s.nvidiaGPUs(whole, report)...)
			gauges[n] = gauge{address: c.address}
		} else {
			m.GPUs = append(m.GPUs, s.amdGPUs(whole)...)
			gauges[n] = gauge{file: dir + "/gpu_busy_percent"}
		}
	}
	s.hideInvisible(m.GPUs, "NVIDIA", "CUDA_VISIBLE_DEVICES")
	s.hideInvisible(m.GPUs, "AMD", "ROCR_VISIBLE_DEVICES")
	s.hideInvisible(m.GPUs, "AMD", "HIP_VISIBLE_DEVICES")
	return gauges
}

// hideInvisible applies a variable that lists the GPUs to use, by their places
// among the usable ones or by the start of their UUIDs. As in the vendors'
// libraries, the list ends at an entry that names none.
func (s *system) hideInvisible(gpus []machine.GPU, vendor, variable string) {
	if s.getenv == nil {
		return
	}
	value, set := s.getenv(variable)
	if !set {
		return
	}
	var usable []*machine.GPU
	for i := range gpus {
		if g := &gpus[i]; g.Offered && g.Vendor == vendor {
			g.Offered, usable = false, append(usable, g)
		}
	}
	for entry := range strings.SplitSeq(value, ",") {
		entry = strings.TrimSpace(entry)
		n, err := strconv.Atoi(entry)
		if err != nil {
			n = slices.IndexFunc(usable, func(g *machine.GPU) bool { return len(entry) > len("GPU-") && strings.HasPrefix(g.Device, entry) })
		}
		if n < 0 || n >= len(usable) {
			return
		}
		usable[n].Offered = true
	}
}

// amdGPUs returns a card as one GPU, or as the compute partitions that the
// driver lists for it.
func (s *system) amdGPUs(whole machine.GPU) []machine.GPU {
	address := whole.Device
	dir := pciDir + "/" + address
	whole.Model = s.text(dir + "/product_name")
	whole.VRAM = uint64(max(s.number(dir+"/mem_info_vram_total"), 0))
	if id := s.text(dir + "/unique_id"); strings.Trim(id, "0") != "" {
		whole.Device = "GPU-" + id
	}
	partitions := s.kfdNodes(address)
	if len(partitions) < 2 {
		minors := s.numbered(dir+"/drm", "renderD")
		whole.Offered = !s.live || len(minors) > 0 && s.canOpen(fmt.Sprintf("/dev/dri/renderD%d", minors[0]))
		return []machine.GPU{whole}
	}
	var gpus []machine.GPU
	for k, p := range partitions[:min(len(partitions), machine.MaxPartitions)] {
		g := whole
		g.Index, g.Device, g.VRAM = machine.PartitionIndex(whole.Index, k), fmt.Sprintf("%s/%d", address, k), p.memory
		// Partitions may all show the card's id, which then tells none apart.
		if p.id != 0 && !slices.ContainsFunc(partitions, func(q kfdNode) bool { return q.id == p.id && q != p }) {
			g.Device = fmt.Sprintf("GPU-%016x", p.id)
		}
		g.Offered = !s.live || s.canOpen(fmt.Sprintf("/dev/dri/renderD%d", p.minor))
		gpus = append(gpus, g)
	}
	return gpus
}

// A kfdNode is a device that AMD's compute driver offers.
type kfdNode struct {
	id, memory, minor uint64
}

// kfdNodes returns the devices of a card. A partition's location is the card's,
// with the partition's number in place of the PCI function.
func (s *system) kfdNodes(address string) []kfdNode {
	var domain, bus, device uint64
	if _, err := fmt.Sscanf(address, "%x:%x:%x.", &domain, &bus, &device); err != nil {
		return nil
	}
	var nodes []kfdNode
	for _, n := range s.numbered(kfdDir, "") {
		dir := fmt.Sprintf("%s/%d", kfdDir, n)
		p := s.properties(dir + "/properties")
		if p["simd_count"] > 0 && p["domain"] == domain && p["location_id"]&0xffff>>3 == bus<<5|device {
			nodes = append(nodes, kfdNode{p["unique_id"], s.properties(dir + "/mem_banks/0/properties")["size_in_bytes"], p["drm_render_minor"]})
		}
	}
	slices.SortStableFunc(nodes, func(a, b kfdNode) int { return cmp.Compare(a.minor, b.minor) })
	return nodes
}

func (s *system) properties(path string) map[string]uint64 {
	properties := make(map[string]uint64)
	for line := range strings.Lines(s.text(path)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		properties[key], _ = strconv.ParseUint(value, 10, 64)
	}
	return properties
}
