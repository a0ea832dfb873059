package roster

// This file is the node's place in the tree of places.

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/catalog"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// A key in the tree of places has these fields, at these bytes. Alike hosts are neighbours, and
// among them near ones; a prefix of cellFloor bits or more may be a cell. The first three fields
// are the anycast address of the host stamp.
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

// handOver is how long a node stays at its old place after a new one is acknowledged, for the
// searches that are under way.
const handOver = time.Second

type placement struct {
	own       *catalog.Own // nil if the node offers nothing
	disclosed uint64       // a hash of the summary that was last acknowledged
	moved     bool         // its place or its summary has changed since then
	supply    func() []codec.Supply
	room      atlas.RoomReader
	heldUp    []func() // until the node's ceiling is withdrawn
	holdingUp loop.Timer
	nameless  []atlas.Key // silent members that the tree of names lacked, when last asked
}

// Place returns the map that searches use, which is the newest that has been acknowledged, or nil.
func (r *Roster) Place() *atlas.Map {
	if len(r.places) == 0 {
		return nil
	}
	if newest := r.places[len(r.places)-1]; newest.Settled() {
		return newest
	}
	return r.places[0]
}

// Places returns the node's place, and any that it is leaving.
func (r *Roster) Places() []*atlas.Map { return r.places }

// Revision returns a number that changes when the members, their hardware or their silence do.
func (r *Roster) Revision() uint64 {
	if place := r.Place(); place != nil {
		return place.Revision()
	}
	return 0
}

func (r *Roster) placeKey() (k atlas.Key) {
	put := func(from, to int, hash uint64) {
		copy(k[from:to], binary.BigEndian.AppendUint64(nil, hash))
	}
	put(keyName, atlas.KeySize, xxhash.Sum64String(r.rpc.Self().Name))
	k[keyBand] = byte(r.identity.Band)
	if r.own == nil {
		k[keyFamily] = math.MaxUint8
		return k
	}
	h, schema := r.own, r.catalog.Schema()
	var values []codec.Value
	for i, a := range schema.Attributes() {
		if a.Layer >= 0 && !a.Dynamic && schema.TierOf(i) == codec.TierSuper {
			values = append(values, h.Attributes[a.Key])
		}
	}
	put(keyStamp, keySite, xxhash.Sum64String(fmt.Sprint(values)))
	if last := len(values) - 1; last >= 0 && values[last].Form() == codec.FormNumber {
		binary.BigEndian.PutUint32(k[keySize:], math.Float32bits(float32(values[last].Float())))
		values = values[:last]
	}
	put(keyFamily, keySize, xxhash.Sum64String(fmt.Sprint(values)))
	put(keySite, keyBand, xxhash.Sum64String(h.Labels["region"]+"\n"+h.Labels["zone"]+"\n"+h.Labels["site"]))
	put(keyRack, keyMakeUp, xxhash.Sum64String(h.Labels["cluster"]+"\n"+h.Labels["rack"]+"\n"+h.Labels["switch"]))
	if r.cfg.Mingles {
		put(keyMakeUp, keyName, xxhash.Sum64(h.Card))
	} else {
		put(keyMakeUp, keyName, makeUp(h.Card))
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

func (r *Roster) description() (card []byte, summary *codec.Summary) {
	if r.own == nil {
		return nil, nil
	}
	return r.own.Card, r.own.Summary
}

func (r *Roster) newPlace(key atlas.Key) *atlas.Map {
	card, summary := r.description()
	p := r.newMap(wire.Tree_TREE_PLACES, key, card, summary)
	if r.supply != nil {
		p.ShareRoom(r.readRoom)
		p.ShareSupply(r.supply)
	}
	return p
}

// SetHost changes what the node says that it offers.
func (r *Roster) SetHost(own *catalog.Own) {
	before := r.placeKey()
	if r.own = own; r.placeKey() != before {
		r.describeNames()
	}
	if r.identity.Admitted {
		r.movePlace()
	}
}

// movePlace tells the tree of places what the node now offers. If that changes its key, it keeps
// the old place until the new one is acknowledged.
func (r *Roster) movePlace() {
	key := r.placeKey()
	place := keyed(r.places, key[:])
	if place != nil {
		card, summary := r.description()
		place.Describe(r.memberAt(key, card), summary, r.version())
		r.places = slices.DeleteFunc(r.places, func(p *atlas.Map) bool { return p == place })
	} else if place = r.newPlace(key); len(r.places) > 0 {
		place.Introduce(string(r.rpc.Self().Addr))
		r.loop.After(&r.stitching, r.loop.Jitter(stitchRetry), r.stitch)
	}
	r.places, r.moved = append(r.places, place), true
}

func (r *Roster) summaryHash() uint64 {
	if r.own == nil {
		return 0
	}
	return xxhash.Sum64(r.catalog.Schema().AppendSummary(nil, r.own.Summary))
}

// Known reports whether the node's summary is the one that was last acknowledged, in this run or an earlier one.
func (r *Roster) Known() bool { return r.disclosed == r.summaryHash() }

// Moved reports whether the node has a new place or summary that is acknowledged, and awaits Disclose.
func (r *Roster) Moved() bool {
	return r.moved && len(r.places) > 0 && r.places[len(r.places)-1].Settled()
}

// Disclose completes a move: every search can now find all that the node offers. The first makes
// the node a member.
func (r *Roster) Disclose() {
	r.moved, r.disclosed = false, r.summaryHash()
	r.journal.Save(store.Record{Table: stampsTable, Key: soleKey, Value: wire.Encode(&wire.Placement{Summary: r.disclosed})})
	if len(r.places) > 1 {
		r.loop.After(&loop.Timer{}, handOver, r.leaveOldPlaces)
	}
	if r.standing == placing {
		r.join()
	}
}

func (r *Roster) leaveOldPlaces() {
	if r.moved || len(r.places) < 2 {
		return
	}
	old := r.places[:len(r.places)-1]
	r.places = r.places[len(old):]
	r.saveRows() // or a crash could leave it with none
	for _, p := range old {
		r.vacate(wire.Tree_TREE_PLACES, p, func(error) {})
		for slot := range p.Slots {
			r.journal.Save(store.Record{Table: atlasTable, Key: rowKey(wire.Tree_TREE_PLACES, p, slot)})
		}
	}
}

// ShareSupply has the node report to its parent what two functions say is free on it.
func (r *Roster) ShareSupply(supply func() []codec.Supply, room atlas.RoomReader) {
	r.supply, r.room = supply, room
	for _, p := range r.places {
		p.ShareRoom(r.readRoom)
		p.ShareSupply(supply)
	}
}

// SupplyChanged notes that what is free on the node may have changed.
func (r *Roster) SupplyChanged() {
	for _, p := range r.places {
		p.SupplyChanged(r.loop.Now())
	}
}
