package probe

// This file keeps some of each host back.

import (
	"fmt"
	"math"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// Keep says what of each host is kept back for its operating system, or for
// another node.
type Keep struct {
	CPUs   []int // the cores that have any of these hardware threads
	Cores  int   // and this many more, those with the lowest indexes
	Memory int64 // bytes, from the pools in proportion to their sizes
}

// AllMemory is the Keep.Memory that keeps back whatever there is.
const AllMemory = math.MaxInt64

// KeepBack returns the inventory without what is kept. The rest keeps its ids,
// and each host becomes a Part. It is an error to keep more than a host has.
func KeepBack(inv codec.Inventory, keep Keep) (codec.Inventory, error) {
	if keep.Cores < 0 || keep.Memory < 0 {
		return codec.Inventory{}, fmt.Errorf("cannot keep back %d cores and %d bytes: neither may be negative", keep.Cores, keep.Memory)
	}
	if keep.Cores == 0 && keep.Memory == 0 && len(keep.CPUs) == 0 {
		return inv, nil
	}
	return changeHardware(inv, func(h *codec.Host) error {
		whole, err := inv.Schema.Normalize(*h) // to record the totals of the whole host
		if err != nil {
			return err
		}
		h.Vnodes, h.Attributes, h.Part = slices.Clone(whole.Vnodes), whole.Attributes, true
		if err := keep.cores(h); err != nil {
			return err
		}
		if err := keep.memory(h); err != nil {
			return err
		}
		h.Vnodes = slices.DeleteFunc(h.Vnodes, func(v codec.Vnode) bool { return len(v.Units) == 0 })
		return nil
	})
}

func (k Keep) cores(h *codec.Host) error {
	var rest []int
	numbered := false
	for unit := range units(h, codec.Core) {
		numbered = numbered || len(unit.CPUs) > 0
		if !slices.ContainsFunc(unit.CPUs, func(cpu int) bool { return slices.Contains(k.CPUs, cpu) }) {
			rest = append(rest, unit.Index)
		}
	}
	if len(k.CPUs) > 0 && !numbered {
		return fmt.Errorf("cannot keep back CPUs of %s by number, since its inventory has none; give a count of cores", h.Name)
	}
	if k.Cores > len(rest) {
		return fmt.Errorf("cannot keep back %d cores of %s, which has %d", k.Cores, h.Name, len(rest))
	}
	slices.Sort(rest)
	for i := range h.Vnodes {
		if v := &h.Vnodes[i]; v.Kind == codec.Core {
			v.Units = slices.DeleteFunc(slices.Clone(v.Units), func(u codec.Unit) bool {
				_, offered := slices.BinarySearch(rest[k.Cores:], u.Index)
				return !offered
			})
		}
	}
	return nil
}

func (k Keep) memory(h *codec.Host) error {
	var pools []*codec.Vnode
	var sizes []int64
	var total int64
	for i := range h.Vnodes {
		if v := &h.Vnodes[i]; v.Kind == codec.Memory {
			pools, sizes, total = append(pools, v), append(sizes, int64(v.Pool)), total+int64(v.Pool)
		}
	}
	if k.Memory > total && k.Memory != AllMemory {
		return fmt.Errorf("cannot keep back %v of the memory of %s, which has %v",
			codec.Number(uint64(k.Memory), codec.Bytes), h.Name, codec.Number(uint64(total), codec.Bytes))
	}
	for i, size := range machine.Shrink(sizes, max(total-k.Memory, 0)) {
		if pools[i].Pool = codec.Amount(size); size == 0 {
			pools[i].Units = nil
		}
	}
	return nil
}
