package codec

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Validate reports the first fault of an inventory: a bad name, a host or unit
// that is there twice, a value that does not fit, or a limit that is passed.
// A fault of one host is an [*EntryError].
func (inv Inventory) Validate() error {
	return inv.normalizeEach(func(Host) {})
}

// Normalize validates an inventory and returns it with every host normalized.
// Hosts that shared their vnodes and attributes still do.
func (inv Inventory) Normalize() (Inventory, error) {
	out := Inventory{Schema: inv.Schema, Hosts: make([]Host, 0, min(len(inv.Hosts), MaxHosts))}
	if err := inv.normalizeEach(func(h Host) { out.Hosts = append(out.Hosts, h) }); err != nil {
		return Inventory{}, err
	}
	return out, nil
}

// A hardwareID is the identity of a host's vnodes and attributes. Hosts of one
// range share them, and are checked once.
type hardwareID struct {
	vnodes     *Vnode
	count      int
	attributes uintptr
	part       bool
}

type hardware struct {
	vnodes     []Vnode
	attributes Attributes
}

func hardwareIDOf(h *Host) hardwareID {
	id := hardwareID{count: len(h.Vnodes), attributes: reflect.ValueOf(h.Attributes).Pointer(), part: h.Part}
	if id.count > 0 {
		id.vnodes = &h.Vnodes[0]
	}
	return id
}

func (inv Inventory) normalizeEach(yield func(Host)) error {
	if len(inv.Hosts) > MaxHosts {
		return fmt.Errorf("%d hosts are more than the limit of %d", len(inv.Hosts), MaxHosts)
	}
	names := make(map[string]bool, len(inv.Hosts))
	checked := make(map[hardwareID]hardware)
	measures := make(map[Kind]Dimension)
	units := 0
	for i, h := range inv.Hosts {
		for j := range h.Vnodes {
			if units += len(h.Vnodes[j].Units); units > MaxUnits {
				return fmt.Errorf("the hosts have more than the limit of %d units in all", MaxUnits)
			}
		}
		name, id := strings.ToLower(h.Name), hardwareIDOf(&h)
		if names[name] {
			return &EntryError{i, fmt.Errorf("duplicate host %s: each host needs a name of its own", clip(h.Name))}
		}
		names[name] = true
		err := normalizeDetails(&h)
		if known, ok := checked[id]; ok {
			h.Vnodes, h.Attributes = known.vnodes, known.attributes
		} else if err == nil {
			err = cmp.Or(inv.Schema.normalizeHardware(&h), checkMeasures(&h, measures))
			checked[id] = hardware{h.Vnodes, h.Attributes}
		}
		if err != nil {
			return &EntryError{i, fmt.Errorf("host %s: %w", clip(h.Name), err)}
		}
		yield(h)
	}
	return nil
}

// Normalize validates a host and returns it with canonical kinds, keys and
// values. Attributes of the host that were given with a vnode move to the host.
// Under the standard schema it fills in the host's totals where they are
// absent, unless the host is a Part. It changes nothing that h refers to, and
// the result shares with h what needed no change.
func (s *Schema) Normalize(h Host) (Host, error) {
	if err := cmp.Or(normalizeDetails(&h), s.normalizeHardware(&h)); err != nil {
		return Host{}, fmt.Errorf("host %s: %w", clip(h.Name), err)
	}
	return h, nil
}

func (s *Schema) normalizeHardware(h *Host) error {
	ofHost := make(Attributes)
	stray, err := s.sortAttributes(h.Attributes, ofHost)
	if err != nil {
		return err
	}
	if len(stray) > 0 {
		return fmt.Errorf("%s is not an attribute of the host: give it to the vnodes that have it", sortedKeys(stray)[0])
	}
	h.Vnodes = slices.Clone(h.Vnodes)
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		v.Kind = ParseKind(string(v.Kind))
		if v.Attributes, err = s.sortAttributes(v.Attributes, ofHost); err != nil {
			return err
		}
	}
	if err := checkVnodes(h); err != nil {
		return err
	}
	if s.IsStandard() && !h.Part {
		fillTotals(h, ofHost)
	}
	if h.Attributes = ofHost; len(ofHost) == 0 {
		h.Attributes = nil
	}
	return nil
}

// sortAttributes makes values canonical, adds the host's to ofHost, and returns
// the rest.
func (s *Schema) sortAttributes(given, ofHost Attributes) (Attributes, error) {
	if len(given) == 0 {
		return nil, nil
	}
	if s.canonicalBelowHost(given) {
		return given, nil
	}
	rest := make(Attributes)
	for _, k := range sortedKeys(given) {
		i, err := s.Find(string(k))
		if err != nil {
			return nil, err
		}
		a := &s.Attributes()[i]
		if a.Layer == Independent {
			return nil, fmt.Errorf("%s describes a pair of resources, so one alone cannot have it", a.Name)
		}
		v, err := a.Coerce(given[k])
		if err != nil {
			return nil, err
		}
		into := rest
		if s.TierOf(i) == TierSuper {
			into = ofHost
		}
		if old, ok := into[a.Key]; !ok && v.Known() {
			into[a.Key] = v
		} else if order, _ := old.Compare(v); order != 0 {
			return nil, fmt.Errorf("%s is given as both %s and %s, but can have only one value", a.Name, a.Format(old), a.Format(v))
		}
	}
	if len(rest) == 0 {
		return nil, nil
	}
	return rest, nil
}

func (s *Schema) canonicalBelowHost(given Attributes) bool {
	for k, v := range given {
		i, ok := s.orStandard().index[string(k)]
		if !ok || s.Attributes()[i].Key != k || s.TierOf(i) == TierSuper || !v.Known() {
			return false
		}
		if canonical, err := s.Attributes()[i].Coerce(v); err != nil || canonical != v {
			return false
		}
	}
	return true
}

func fillTotals(h *Host, ofHost Attributes) {
	fill := func(k Key, n Amount, d Dimension) {
		if _, ok := ofHost[k]; !ok {
			ofHost[k] = Number(uint64(n), d)
		}
	}
	fill(KeyHostCores, h.total(Core)/Whole, Plain)
	fill(KeyHostGPUs, h.total(GPU)/Whole, Plain)
	if bytes := h.total(Memory); bytes > 0 { // every host has memory, so none means unknown
		fill(KeyHostMemory, bytes, Bytes)
	}
}

// normalizeDetails sees to all but a host's vnodes and attributes.
func normalizeDetails(h *Host) error {
	if err := cmp.Or(checkWord("a host's name", h.Name), checkMatrices(h)); err != nil {
		return err
	}
	var err error
	if h.Labels, err = normalizeLabels(h.Labels); err != nil {
		return err
	}
	h.Links, err = normalizeLinks(h.Links)
	return err
}

func lowerKey(k Key) Key { return Key(strings.ToLower(string(k))) }

// normalizeLabels puts keys in lower case, and drops empty values as unknown.
func normalizeLabels(given Labels) (Labels, error) {
	if len(given) > MaxLabels {
		return nil, fmt.Errorf("%d labels are more than the limit of %d", len(given), MaxLabels)
	}
	canonical := true
	for k, v := range given {
		canonical = canonical && v != "" && k == lowerKey(k) && checkLabel(k, v) == nil
	}
	if canonical && len(given) > 0 {
		return given, nil
	}
	var labels Labels
	for _, k := range slices.Sorted(maps.Keys(given)) {
		v := given[k]
		if err := checkLabel(k, v); err != nil {
			return nil, err
		}
		if v == "" {
			continue
		}
		if old, ok := labels[lowerKey(k)]; ok && old != v {
			return nil, fmt.Errorf("label %s is given as both %s and %s", clip(string(k)), clip(old), clip(v))
		}
		if labels == nil {
			labels = make(Labels)
		}
		labels[lowerKey(k)] = v
	}
	return labels, nil
}

func normalizeLinks(given []Link) ([]Link, error) {
	if len(given) > maxLinks {
		return nil, fmt.Errorf("%d links are more than the limit of %d", len(given), maxLinks)
	}
	links, copied := given, false
	for i, l := range given {
		if err := checkLabel(l.Key, l.Value); err != nil {
			return nil, fmt.Errorf("link %d: %w", i, err)
		}
		if l.Latency < 0 {
			return nil, fmt.Errorf("link %d has the negative latency %s", i, l.Latency)
		}
		if l.Key != lowerKey(l.Key) {
			if !copied {
				links, copied = slices.Clone(given), true
			}
			links[i].Key = lowerKey(l.Key)
		}
	}
	return links, nil
}
