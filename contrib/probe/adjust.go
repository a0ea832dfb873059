package probe

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/probe/internal/machine"
)

// A Setting is an attribute's value that an operator states.
type Setting struct {
	// Kind says which resources have the value, and is core if empty. An
	// attribute of the whole host, such as isa, takes no kind.
	Kind codec.Kind
	Key  codec.Key

	// Value may be text that the schema can read, such as "2.4GHz". The zero
	// Value makes the attribute unknown.
	Value codec.Value
}

// ParseSetting reads "clock=2.4GHz" or "gpu.vram=80GiB". Nothing after the
// equals sign makes the attribute unknown.
func ParseSetting(text string) (Setting, error) {
	key, value, ok := strings.Cut(text, "=")
	var s Setting
	if kind, rest, hasKind := strings.Cut(key, "."); hasKind {
		s.Kind, key = codec.ParseKind(kind), rest
	}
	if s.Key = codec.Key(strings.ToLower(strings.TrimSpace(key))); !ok || s.Key == "" {
		return Setting{}, fmt.Errorf("%.60q is not a setting; expected [KIND.]ATTRIBUTE=VALUE, such as clock=2.4GHz or gpu.vram=80GiB", text)
	}
	if value = strings.TrimSpace(value); value != "" {
		s.Value = codec.Text(value)
	}
	return s, nil
}

// Override returns the inventory with the settings applied to every host. Like
// the other functions that adjust an inventory, it leaves its argument as it was.
func Override(inv codec.Inventory, settings ...Setting) (codec.Inventory, error) {
	return apply(inv, settings, true)
}

// Supply is Override for only the values that are unknown.
func Supply(inv codec.Inventory, settings ...Setting) (codec.Inventory, error) {
	return apply(inv, settings, false)
}

func apply(inv codec.Inventory, settings []Setting, replace bool) (codec.Inventory, error) {
	for _, s := range settings {
		index, err := inv.Schema.Find(string(s.Key))
		if err != nil {
			return codec.Inventory{}, err
		}
		a := &inv.Schema.Attributes()[index]
		if s.Value, err = a.Coerce(s.Value); err != nil {
			return codec.Inventory{}, err
		}
		s.Key = a.Key
		ofHost := inv.Schema.TierOf(index) == codec.TierSuper
		if a.Layer == codec.Independent || ofHost && s.Kind != "" {
			return codec.Inventory{}, fmt.Errorf("%s is not an attribute of one resource, so no kind can be given it", a.Name)
		}
		if inv, err = s.applyTo(inv, ofHost, replace); err != nil {
			return codec.Inventory{}, err
		}
	}
	return inv, nil
}

func (s Setting) applyTo(inv codec.Inventory, ofHost, replace bool) (codec.Inventory, error) {
	kind, found := codec.Core, ofHost
	if s.Kind != "" {
		kind = codec.ParseKind(string(s.Kind))
	}
	inv, _ = changeHardware(inv, func(h *codec.Host) error {
		if ofHost {
			h.Attributes = s.in(h.Attributes, replace)
			return nil
		}
		for i := range h.Vnodes {
			if v := &h.Vnodes[i]; v.Kind == kind {
				v.Attributes, found = s.in(v.Attributes, replace), true
			}
		}
		return nil
	})
	if !found {
		return codec.Inventory{}, fmt.Errorf("cannot set %s.%s, since no host has any %s", kind, s.Key, kind)
	}
	return inv, nil
}

func (s Setting) in(attributes codec.Attributes, replace bool) codec.Attributes {
	if !replace && attributes[s.Key].Known() {
		return attributes
	}
	changed := codec.Attributes{}
	maps.Copy(changed, attributes)
	if changed[s.Key] = s.Value; !s.Value.Known() {
		delete(changed, s.Key)
	}
	return changed
}

// changeHardware lets change alter a copy of each host's vnodes, attributes and
// core latencies. Hosts that shared them are changed once, and still do.
func changeHardware(inv codec.Inventory, change func(*codec.Host) error) (codec.Inventory, error) {
	type identity struct {
		vnodes, attributes, latency uintptr
		count                       int
		part                        bool
	}
	changed := make(map[identity]*codec.Host)
	hosts := slices.Clone(inv.Hosts)
	for i := range hosts {
		h := &hosts[i]
		id := identity{address(h.Vnodes), address(h.Attributes), address(h.CoreLatency), len(h.Vnodes), h.Part}
		if like, ok := changed[id]; ok {
			h.Vnodes, h.Attributes, h.CoreLatency, h.Part = like.Vnodes, like.Attributes, like.CoreLatency, like.Part
			continue
		}
		h.Vnodes, changed[id] = slices.Clone(h.Vnodes), h
		if err := change(h); err != nil {
			return codec.Inventory{}, err
		}
	}
	return codec.Inventory{Schema: inv.Schema, Hosts: hosts}, nil
}

// address identifies a map or a slice for as long as it is in use.
func address[T any](mapOrSlice T) uintptr { return reflect.ValueOf(mapOrSlice).Pointer() }

// Label returns the inventory with the labels on every host, in place of any
// with the same keys. An empty value removes a label.
func Label(inv codec.Inventory, labels codec.Labels) codec.Inventory {
	keys := slices.Sorted(maps.Keys(labels))
	changed := make(map[uintptr]codec.Labels)
	hosts := slices.Clone(inv.Hosts)
	for i := range hosts {
		id := address(hosts[i].Labels)
		if changed[id] == nil {
			merged := codec.Labels{}
			maps.Copy(merged, hosts[i].Labels)
			for _, key := range keys {
				lower := codec.Key(strings.ToLower(string(key)))
				if merged[lower] = labels[key]; labels[key] == "" {
					delete(merged, lower)
				}
			}
			changed[id] = merged
		}
		hosts[i].Labels = changed[id]
	}
	return codec.Inventory{Schema: inv.Schema, Hosts: hosts}
}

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

// units yields a host's units of a kind.
func units(h *codec.Host, kind codec.Kind) iter.Seq[codec.Unit] {
	return func(yield func(codec.Unit) bool) {
		for _, v := range h.Vnodes {
			for _, u := range v.Units {
				if v.Kind == kind && !yield(u) {
					return
				}
			}
		}
	}
}
