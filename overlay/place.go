package overlay

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// A key in the tree of places has these fields, at these bytes. Alike hosts are
// neighbours, and among them near ones; a prefix of cellFloor bits or more may be
// a cell. The first three fields are the anycast address of the host stamp.
const (
	keyFamily = 0  // a hash of the host stamp, but for its last number
	keySize   = 3  // that number, in order, so that hosts which differ in it alone are sorted
	keyStamp  = 7  // a hash of the whole host stamp
	keySite   = 9  // a hash of the labels that say where it is
	keyBand   = 10 // how far it was from the node that it joined through
	keyRack   = 11 // a hash of the labels that say where in the site
	keyMakeUp = 12 // a hash of its die and core stamps
	keyName   = 13

	cellFloor = 8 * keyRack
)

// handOver is how long a node stays at its old place after settling at a new one,
// for the searches that are under way.
const handOver = time.Second

// SchemaID returns the text by which members tell whether their schemas agree.
func SchemaID(s *codec.Schema) string { return fmt.Sprintf("%s %016x", s.Name(), s.Fingerprint()) }

func (m *Machine) placeKey() (k atlas.Key) {
	put := func(from, to int, hash uint64) {
		copy(k[from:to], binary.BigEndian.AppendUint64(nil, hash))
	}
	put(keyName, atlas.KeySize, hashText(m.cfg.Name))
	k[keyBand] = byte(m.identity.Band)
	if m.own == nil {
		k[keyFamily] = math.MaxUint8
		return k
	}
	h, schema := m.own.host, m.cfg.Schema
	var values []codec.Value
	for i, a := range schema.Attributes() {
		if a.Layer >= 0 && !a.Dynamic && schema.TierOf(i) == codec.TierSuper {
			values = append(values, h.Attributes[a.Key])
		}
	}
	put(keyStamp, keySite, hashText(fmt.Sprint(values)))
	if last := len(values) - 1; last >= 0 && values[last].Form() == codec.FormNumber {
		binary.BigEndian.PutUint32(k[keySize:], math.Float32bits(float32(values[last].Float())))
		values = values[:last]
	}
	put(keyFamily, keySize, hashText(fmt.Sprint(values)))
	put(keySite, keyBand, hashText(h.Labels["region"]+"\n"+h.Labels["zone"]+"\n"+h.Labels["site"]))
	put(keyRack, keyMakeUp, hashText(h.Labels["cluster"]+"\n"+h.Labels["rack"]+"\n"+h.Labels["switch"]))
	if s, ok := m.cfg.Strategy.(Mingler); ok && s.Mingles() {
		put(keyMakeUp, keyName, xxhash.Sum64(m.own.card))
	} else {
		put(keyMakeUp, keyName, makeUp(m.own.card))
	}
	return k
}

// makeUp returns a hash of the sorts of vnode on a card. How many there are of each does not
// count, so that all hosts with one sort of core fall under one head.
func makeUp(card []byte) (hash uint64) {
	var c wire.PlaceCard
	_ = c.UnmarshalVT(card) // this node wrote it
	var sorts []uint64
	for _, v := range c.Vnodes {
		if sort := xxhash.Sum64(wire.Encode(v)); !slices.Contains(sorts, sort) {
			sorts, hash = append(sorts, sort), hash+sort
		}
	}
	return hash
}

func (m *Machine) placeCard() []byte {
	if m.own == nil {
		return nil
	}
	return m.own.card
}

func (m *Machine) newPlace(key atlas.Key) *atlas.Map {
	p := m.newMap(wire.Tree_TREE_PLACES, key, m.placeCard(), m.summary)
	if m.sharesSupply {
		p.ShareSupply(m.supply)
	}
	return p
}

// movePlace tells the tree of places what the node now offers. If that changes its
// key, it keeps the old place until the new one is acknowledged.
func (m *Machine) movePlace() {
	key := m.placeKey()
	place := keyed(m.places, key[:])
	if place != nil {
		place.Describe(m.memberAt(key, m.placeCard()), m.summary, uint64(m.now.Wall))
		m.places = slices.DeleteFunc(m.places, func(p *atlas.Map) bool { return p == place })
	} else if place = m.newPlace(key); len(m.places) > 0 {
		place.Introduce(string(m.cfg.Addr))
		m.after(&m.stitchTimer, m.jitter(stitchRetry), m.stitch)
	}
	m.places, m.undisclosed = append(m.places, place), true
}

// SetHost changes what the node offers. Leases stay. What is gone stops being offered
// at once, and what is new is offered when the overlay has acknowledged it, which is
// when the call ends.
func (m *Machine) SetHost(now Time, h codec.Host) Call {
	m.advance(now)
	call := Call(m.newID())
	err := m.departure
	switch {
	case m.cfg.Client:
		err = errors.New("a client cannot offer a host")
	case m.hostName() != "" && h.Name != m.hostName():
		err = fmt.Errorf("the host is %q, and cannot become %q while the node runs", m.hostName(), h.Name)
	case err == nil:
		err = m.redescribe(h)
	}
	if err != nil {
		m.finish(Result{Call: call, Err: err})
	} else {
		m.disclosing = append(m.disclosing, call)
	}
	return call
}

// sharePart notes that another node offers some of this one's host.
func (m *Machine) sharePart() {
	h := *m.own.host
	h.Part = true
	_ = m.redescribe(h) // it was valid before
}

func (m *Machine) redescribe(h codec.Host) error {
	if err := m.describe(h); err != nil {
		return err
	}
	m.enterNames()
	if m.identity.Admitted {
		m.movePlace()
	}
	m.changed(InventoryChanged)
	return nil
}

// describe takes on a host, and withholds what the overlay has not heard of.
func (m *Machine) describe(h codec.Host) error {
	inventory, err := codec.Inventory{Schema: m.cfg.Schema, Hosts: []codec.Host{h}}.Normalize()
	if err != nil {
		return err
	}
	next, err := m.describeOwn(&inventory.Hosts[0])
	if err != nil {
		return err
	}
	old := m.own
	m.own = next
	m.summary, m.shapeOf = m.cfg.Schema.Summarize(next.host)
	var withheld []bool
	if old != nil || m.disclosed != m.summaryHash() {
		withheld = make([]bool, len(next.host.Vnodes))
		for v := range withheld {
			withheld[v] = old == nil || !m.offeredBefore(old.host, v)
		}
	}
	m.ledger.SetHost(next.host, withheld)
	return nil
}

// offeredBefore reports whether a vnode has nothing that the old host did not offer.
func (m *Machine) offeredBefore(old *codec.Host, vnode int) bool {
	h := m.own.host
	v := &h.Vnodes[vnode]
	if !maps.Equal(h.Labels, old.Labels) {
		return false
	}
	for i := range old.Vnodes {
		o := &old.Vnodes[i]
		if o.Kind == v.Kind && o.Pool >= v.Pool && !m.ledger.Withheld(i) &&
			maps.Equal(o.Attributes, v.Attributes) && reflect.DeepEqual(o.Units, v.Units) {
			return true
		}
	}
	return false
}

func (m *Machine) summaryHash() uint64 {
	if m.summary == nil {
		return 0
	}
	return xxhash.Sum64(m.cfg.Schema.AppendSummary(nil, m.summary))
}

// disclose offers all the node's hardware, now that every search can find it.
func (m *Machine) disclose(role Role) {
	m.undisclosed, m.disclosed = false, m.summaryHash()
	m.ledger.Disclose()
	place := m.place()
	key := place.Self().Key
	record := &wire.Placement{Key: key[:], Stamps: m.placeCard(), Summary: m.disclosed, Role: uint32(role)}
	m.save(store.Record{Table: stampsTable, Key: soleKey, Value: wire.Encode(record)})
	for _, call := range m.disclosing {
		m.finish(Result{Call: call})
	}
	m.disclosing = nil
	if len(m.places) > 1 {
		m.after(&timer{}, handOver, m.leaveOldPlaces)
	}
	m.soon(func() {}) // for those who wait on the ledger
}

func (m *Machine) leaveOldPlaces() {
	if m.undisclosed || len(m.places) < 2 {
		return
	}
	old := m.places[:len(m.places)-1]
	m.places = m.places[len(old):]
	m.saveRows() // or a crash could leave it with none
	for _, p := range old {
		m.vacate(wire.Tree_TREE_PLACES, p, func(error) {})
		for slot := range p.Slots {
			m.save(store.Record{Table: atlasTable, Key: rowKey(wire.Tree_TREE_PLACES, p, slot)})
		}
	}
}

// WholeHost is the position, for SetDynamic, of the host's own attributes.
const WholeHost = -1

// SetDynamic changes dynamic attributes, by the position of their vnode. An unknown
// value removes one. Nothing changes if any is wrong.
func (m *Machine) SetDynamic(now Time, values map[int]codec.Attributes) error {
	m.advance(now)
	if m.own == nil {
		return errors.New("the node offers nothing")
	}
	h := *m.own.host
	h.Vnodes = slices.Clone(h.Vnodes)
	for _, vnode := range slices.Sorted(maps.Keys(values)) {
		if vnode < WholeHost || vnode >= len(h.Vnodes) {
			return fmt.Errorf("there is no vnode %d: the host has %d", vnode, len(h.Vnodes))
		}
		target := &h.Attributes
		if vnode != WholeHost {
			target = &h.Vnodes[vnode].Attributes
		}
		merged, err := m.withDynamic(*target, values[vnode])
		if err != nil {
			return err
		}
		*target = merged
	}
	h, err := m.cfg.Schema.Normalize(h)
	if err != nil {
		return err
	}
	next := newDescription(m.cfg.Schema, &h, m.cfg.Schema.AppendHost(nil, &h))
	next.card, m.own = m.own.card, next
	m.ledger.Revalue()
	return nil
}

func (m *Machine) withDynamic(old, changes codec.Attributes) (codec.Attributes, error) {
	merged := codec.Attributes{}
	maps.Copy(merged, old)
	for _, key := range slices.Sorted(maps.Keys(changes)) {
		i, err := m.cfg.Schema.Find(string(key))
		if err != nil {
			return nil, err
		}
		a := &m.cfg.Schema.Attributes()[i]
		if !a.Dynamic {
			return nil, fmt.Errorf("%s is not a dynamic attribute: change the inventory instead", a.Name)
		}
		if merged[a.Key] = changes[key]; !changes[key].Known() {
			delete(merged, a.Key)
		}
	}
	return merged, nil
}
