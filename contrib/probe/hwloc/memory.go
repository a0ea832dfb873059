package hwloc

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gohard/go-hard/contrib/internal/cpuset"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

func (t *topology) readNodes() {
	allowed, restricted := t.bitmap(t.top, "allowed_nodeset")
	nodes := t.objects["NUMANode"]
	if len(nodes) > machine.MaxNodes {
		t.failAt(nodes[machine.MaxNodes].offset, "there are more NUMA nodes than the limit of %d", machine.MaxNodes)
		return
	}
	if len(nodes) == 0 { // version 1 leaves out a machine's only node
		cpus, _ := t.bitmap(t.top, "cpuset")
		bytes := max(t.number(t.top, "local_memory", machine.MaxMemory), 0)
		t.machine.Nodes = []machine.Node{{CPUs: cpus, Bytes: bytes, Offered: bytes}}
	}
	var special []machine.Node
	for i, e := range nodes {
		n := machine.Node{ID: t.nodeID(e, i), Bytes: max(t.number(e, "local_memory", machine.MaxMemory), 0)}
		if n.CPUs, _ = t.bitmap(e, "complete_cpuset", "cpuset"); t.isGPUMemory(e, n) {
			continue
		}
		if !restricted || allowed.Has(n.ID) {
			n.Offered = n.Bytes
		}
		// A core that is as near to ordinary memory as to any other belongs with the first.
		if s := subtype(e); s != "" && s != "DRAM" {
			special = append(special, n)
		} else {
			t.machine.Nodes = append(t.machine.Nodes, n)
		}
	}
	t.machine.Nodes = append(t.machine.Nodes, special...)
}

func (t *topology) nodeID(e *element, position int) int {
	if id := t.number(e, "os_index", cpuset.Limit-1); id >= 0 {
		return int(id)
	}
	return position
}

// isGPUMemory reports whether a node is a GPU's own memory. Older exports do
// not say so, but such a node has no CPUs, and either has just a GPU's size or
// is on a POWER or Arm host with NVIDIA GPUs, whose link makes it coherent.
func (t *topology) isGPUMemory(e *element, n machine.Node) bool {
	if s := subtype(e); s != "" || !n.CPUs.Empty() {
		return s == "GPUMemory"
	}
	coherent := strings.HasPrefix(t.machine.ISA, "ppc64") || t.machine.ISA == "aarch64"
	return slices.ContainsFunc(t.machine.GPUs, func(g machine.GPU) bool {
		return g.VRAM > 0 && g.VRAM == uint64(n.Bytes) || coherent && g.Vendor == "NVIDIA"
	})
}

// readDistances keeps the first matrix of latencies between NUMA nodes.
func (t *topology) readDistances() {
	t.root.walk(func(e *element) {
		const meansLatency = 1 << 2
		switch {
		case t.machine.Distances != nil:
		case e.name == "distances":
			t.readOldDistances(e)
		case e.name == "distances2" && e.get("type") == "NUMANode" && max(t.number(e, "kind", math.MaxInt64), 0)&meansLatency != 0:
			t.readNewDistances(e)
		}
	})
}

// readOldDistances reads version 1's matrix, which is scaled, and is in the
// order of the objects below its own.
func (t *topology) readOldDistances(e *element) {
	var ids []int
	for i, node := range t.objects["NUMANode"] {
		for up := node; up != nil; up = up.parent {
			if up == e.parent {
				ids = append(ids, t.nodeID(node, i))
			}
		}
	}
	if t.number(e, "nbobjs", math.MaxInt32) != int64(len(ids)) {
		return // it is of some other objects
	}
	base := t.reals(e, e.get("latency_base"))
	var values []float64
	for _, c := range e.children {
		for _, v := range t.reals(c, c.get("value")) {
			if len(base) == 1 {
				v *= base[0]
			}
			values = append(values, v)
		}
	}
	t.setDistances(e, ids, values)
}

func (t *topology) readNewDistances(e *element) {
	byPersistentIndex := make(map[string]int)
	for i, node := range t.objects["NUMANode"] {
		byPersistentIndex[node.get("gp_index")] = t.nodeID(node, i)
	}
	var ids []int
	var values []float64
	for _, c := range e.children {
		if c.name == "u64values" {
			values = append(values, t.reals(c, string(c.text))...)
			continue
		}
		for _, index := range t.reals(c, string(c.text)) {
			id, known := byPersistentIndex[strconv.Itoa(int(index))]
			if e.get("indexing") != "gp" {
				id = int(index)
			} else if !known {
				id = -1
			}
			ids = append(ids, id)
		}
	}
	t.setDistances(e, ids, values)
}

func (t *topology) reals(e *element, text string) []float64 {
	var values []float64
	for word := range strings.FieldsSeq(text) {
		v, err := strconv.ParseFloat(word, 64)
		if err != nil || !(v >= 0 && v <= math.MaxInt32) {
			t.failAt(e.offset, "%.40q is not a distance or an index", word)
			return nil
		}
		values = append(values, v)
	}
	return values
}

func (t *topology) setDistances(e *element, ids []int, values []float64) {
	if len(values) != len(ids)*len(ids) {
		t.failAt(e.offset, "the distances between %d nodes need %d values, and there are %d", len(ids), len(ids)*len(ids), len(values))
		return
	}
	ours := make(map[int]bool)
	for _, n := range t.machine.Nodes {
		ours[n.ID] = true
	}
	t.machine.Distances = make(map[[2]int]int)
	for i, v := range values {
		if from, to := ids[i/len(ids)], ids[i%len(ids)]; ours[from] && ours[to] && v <= math.MaxInt32 {
			t.machine.Distances[[2]int{from, to}] = int(math.Round(v))
		}
	}
}
