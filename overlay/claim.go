package overlay

// This file is the units that a node claims in the tree of names, so that each has one owner.

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

type claims struct {
	offered   []*wire.UnitRun
	stranded  bool   // it has, or may have lost, leases on units that it does not offer
	unchecked bool   // what it offers has changed since it looked for a clash
	owed      string // another node's lease on a unit that this one offers, for which it waits

	former map[atlas.Key][]string // its listings under hosts that it offered before, with the records of their rows
}

// hostName returns the host that the node offers, or else the last that it did.
func (m *Machine) hostName() string {
	if m.own != nil {
		return m.own.host.Name
	}
	return m.identity.Host
}

// claimUnits returns the units for the node's card: those that it offers, and those that it
// does not offer but has leases on, or waits out leases on.
func (m *Machine) claimUnits() []*wire.UnitRun {
	var offered, stranded []*wire.UnitRun
	if m.own != nil {
		for _, v := range m.own.host.Vnodes {
			for _, u := range v.Units {
				offered = appendUnit(offered, string(v.Kind), uint32(u.Index))
			}
		}
	}
	m.noteOffered(offered)
	leased := m.ledger.Stranded()
	byUnit := func(a, b *wire.Claim) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), cmp.Compare(a.Index, b.Index))
	}
	slices.SortFunc(leased, byUnit)
	for _, c := range slices.CompactFunc(leased, func(a, b *wire.Claim) bool { return byUnit(a, b) == 0 }) {
		stranded = appendUnit(stranded, c.Kind, c.Index)
	}
	stranded = append(stranded, m.settleEstate()...)
	for _, run := range stranded {
		run.Stranded = true
	}
	m.stranded = len(stranded) > 0
	return slices.Concat(offered, stranded)
}

func appendUnit(runs []*wire.UnitRun, kind string, index uint32) []*wire.UnitRun {
	if n := len(runs) - 1; n >= 0 && runs[n].Kind == kind && runs[n].First+runs[n].Count == index {
		runs[n].Count++
		return runs
	}
	return append(runs, &wire.UnitRun{Kind: kind, First: index, Count: 1})
}

// noteOffered records what the node offers, and when a member changes that.
func (m *Machine) noteOffered(runs []*wire.UnitRun) {
	id, host := m.identity, m.hostName()
	hash := xxhash.Sum64(wire.Encode(&wire.NameCard{Host: host, Units: runs}))
	if m.offered = runs; hash == id.Units {
		return
	}
	if id.Host, id.Units, m.unchecked = host, hash, m.vetted; id.Admitted {
		id.Changed = max(id.Changed, m.now.Wall)
		m.saveIdentity()
	}
}

// settleEstate returns the units that the node does not offer, but whose unknown leases its
// quarantine is waiting out. Whoever offers them has only this node to learn that from.
func (m *Machine) settleEstate() []*wire.UnitRun {
	id := m.identity
	estate := unite(m.offered)
	offered := estate
	if m.ledger.Quarantined() {
		estate = unite(slices.Concat(offered, id.Estate))
	}
	if !slices.EqualFunc(estate, id.Estate, sameRun) {
		if id.Estate = estate; id.Admitted {
			m.saveIdentity()
		}
	}
	return slices.DeleteFunc(unite(estate), func(run *wire.UnitRun) bool {
		return slices.ContainsFunc(offered, func(o *wire.UnitRun) bool { return sameRun(o, run) })
	})
}

// inherit adds a dead node's units to the estate.
func (m *Machine) inherit(ghost listing) {
	id := m.identity
	if m.hostName() == "" && len(ghost.Units) > 0 {
		id.Host = ghost.Host
	}
	if strings.EqualFold(ghost.Host, m.hostName()) {
		id.Estate = unite(slices.Concat(id.Estate, ghost.Units))
	}
}

// unite returns the fewest runs, all new, that have the same units.
func unite(runs []*wire.UnitRun) (united []*wire.UnitRun) {
	inOrder := func(a, b *wire.UnitRun) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), cmp.Compare(a.First, b.First))
	}
	for _, run := range slices.SortedFunc(slices.Values(runs), inOrder) {
		if n := len(united) - 1; n >= 0 && united[n].Kind == run.Kind && run.First-united[n].First <= united[n].Count {
			united[n].Count = max(united[n].Count, run.First-united[n].First+run.Count)
		} else {
			united = append(united, &wire.UnitRun{Kind: run.Kind, First: run.First, Count: run.Count})
		}
	}
	return united
}

func sameRun(a, b *wire.UnitRun) bool {
	return a.Kind == b.Kind && a.First == b.First && a.Count == b.Count
}

// overlap names a unit that this node offers and another claims, as stranded or as offered.
func (m *Machine) overlap(other listing, stranded bool) string {
	if !strings.EqualFold(other.Host, m.hostName()) {
		return ""
	}
	for _, a := range m.offered {
		for _, b := range other.Units {
			if b.Stranded == stranded && a.Kind == b.Kind && a.First < b.First+b.Count && b.First < a.First+a.Count {
				return fmt.Sprintf("%s/%s/%d", other.Host, a.Kind, max(a.First, b.First))
			}
		}
	}
	return ""
}

// cede stops renewing the stranded leases on units that an heir offers. It may have taken this
// node for dead, waited them out, and granted them.
func (m *Machine) cede(other listing) {
	if !m.stranded || !other.Heir || !strings.EqualFold(other.Host, m.hostName()) {
		return
	}
	m.ledger.DisownStranded(func(c *wire.Claim) bool {
		return slices.ContainsFunc(other.Units, func(run *wire.UnitRun) bool {
			return !run.Stranded && run.Kind == c.Kind && c.Index-run.First < run.Count
		})
	})
}

// noteFormer takes a stored row of a listing that the node no longer has, and reports whether
// this store made that listing. The row stays in the store until the listing has gone.
func (m *Machine) noteFormer(key atlas.Key, record string) bool {
	if own := m.names[0].Self().Key; !bytes.Equal(key[nameNode:], own[nameNode:]) {
		return false
	}
	if m.former == nil {
		m.former = map[atlas.Key][]string{}
	}
	m.former[key] = append(m.former[key], record)
	return true
}

// unlistFormer frees the names of hosts that the node offered before, once no lease can bear them.
func (m *Machine) unlistFormer() {
	if len(m.former) == 0 || m.ledger.Inherits() {
		return
	}
	for _, key := range slices.SortedFunc(maps.Keys(m.former), func(a, b atlas.Key) int { return bytes.Compare(a[:], b[:]) }) {
		m.route(&wire.Locate{Tree: wire.Tree_TREE_NAMES, Key: key[:], Forget: true}, func(_ *wire.Located, err error) {
			if err != nil {
				return // the next stitch tries again
			}
			for _, record := range m.former[key] {
				m.save(store.Record{Table: atlasTable, Key: record})
			}
			delete(m.former, key)
		})
	}
}
