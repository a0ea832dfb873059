package codec

import "slices"

// NewHost puts vnodes together as a host. It numbers their units within each
// kind, in order, and makes each set of cores that At has not placed a die of
// its own. Attributes of the host, such as isa, may be given with any of the
// vnodes: Normalize moves them.
func NewHost(name string, vnodes ...Vnode) Host {
	h := Host{Name: name, Vnodes: slices.Clone(vnodes)}
	die := 0
	for _, v := range vnodes {
		die = max(die, v.Die+1)
	}
	next := make(map[Kind]int)
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		v.Kind, v.Units = ParseKind(string(v.Kind)), slices.Clone(v.Units)
		if v.Kind == Core && v.Die == Nowhere {
			v.Die = die
			die++
		}
		for j := range v.Units {
			v.Units[j].Index = next[v.Kind] + j
		}
		next[v.Kind] += len(v.Units)
	}
	return h
}

// Cores returns a vnode of n identical cores, for NewHost.
func Cores(n int, attributes Attributes) Vnode { return Units(Core, n, attributes) }

// GPUs returns a vnode of n identical GPUs, for NewHost.
func GPUs(n int, attributes Attributes) Vnode { return Units(GPU, n, attributes) }

// Units returns a vnode of n identical things of any kind, for NewHost.
// Validation refuses a count below 1 or above MaxHostUnits.
func Units(kind Kind, n int, attributes Attributes) Vnode {
	units := make([]Unit, min(max(n, 0), MaxHostUnits+1))
	for i := range units {
		units[i].Index = i
	}
	return Vnode{Kind: kind, Die: Nowhere, Package: Nowhere, NUMA: Nowhere, Attributes: attributes, Units: units}
}

// MemoryPool returns a pool of memory, for NewHost.
func MemoryPool(bytes Amount) Vnode { return Pool(Memory, bytes, Bytes) }

// Pool returns a pool of any kind, for NewHost. Its size is in bytes if the
// measure is Bytes, and in thousandths if it is Plain: ten licences are 10*Whole.
func Pool(kind Kind, size Amount, measure Dimension) Vnode {
	v := Units(kind, 1, nil)
	v.Pool, v.Measure = size, measure
	if size == 0 {
		v.Units = nil // or it would pass for one whole unit
	}
	return v
}

// At returns the vnode placed on a die, package and NUMA node, any of which may
// be Nowhere.
func (v Vnode) At(die, pkg, numa int) Vnode {
	v.Die, v.Package, v.NUMA = die, pkg, numa
	return v
}
