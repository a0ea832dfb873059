package codec

import (
	"math"
	"strconv"
)

// Totals counts what an inventory has.
type Totals struct {
	Hosts       int   `json:"hosts"`
	Cores       int   `json:"cores"`
	Threads     int   `json:"threads"`
	GPUs        int   `json:"gpus"`
	MemoryBytes int64 `json:"memory_bytes"`
}

// Totals counts the inventory. A core has the threads that it lists, else as
// many as its attribute says, else one.
func (inv Inventory) Totals() Totals {
	t := Totals{Hosts: len(inv.Hosts)}
	for i := range inv.Hosts {
		for j := range inv.Hosts[i].Vnodes {
			t.add(&inv.Hosts[i].Vnodes[j])
		}
	}
	return t
}

func (t *Totals) add(v *Vnode) {
	switch v.Kind {
	case Core:
		t.Cores += len(v.Units)
		threads, _ := v.Attributes[KeyThreads].Uint()
		for i := range v.Units {
			if listed := len(v.Units[i].CPUs); listed > 0 {
				t.Threads += listed
			} else {
				t.Threads += max(int(threads), 1)
			}
		}
	case GPU:
		t.GPUs += len(v.Units)
	case Memory:
		t.MemoryBytes += min(int64(v.Pool), math.MaxInt64-t.MemoryBytes)
	}
}

// Host returns the inventory of the one host with this name, ignoring case.
func (inv Inventory) Host(name string) (Inventory, bool) {
	for i := range inv.Hosts {
		if compareFold(inv.Hosts[i].Name, name) == 0 {
			return Inventory{Schema: inv.Schema, Hosts: inv.Hosts[i : i+1 : i+1]}, true
		}
	}
	return Inventory{Schema: inv.Schema}, false
}

// UnitID returns the id of the unit at these positions, such as "gemini-1/gpu/3".
func (h *Host) UnitID(vnode, unit int) string {
	v := &h.Vnodes[vnode]
	return h.Name + "/" + string(v.Kind) + "/" + strconv.Itoa(v.Units[unit].Index)
}

// total returns how much of a kind the host has.
func (h *Host) total(kind Kind) Amount {
	var sum Amount
	for i := range h.Vnodes {
		if v := &h.Vnodes[i]; v.Kind == kind {
			sum += v.Capacity() * Amount(len(v.Units))
		}
	}
	return sum
}
