package overlay

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store/cache"
)

// The most nodes in a cell, and vnodes in a mini-cell.
const (
	maxCell     = atlas.MaxListed
	maxMiniCell = 16
)

// A Role is a vnode's place in the three tiers. A node has the highest of its
// vnodes' roles.
type Role uint8

// The roles.
const (
	LeafNode      Role = iota // LN
	AggregateNode             // AN: heads a mini-cell
	SuperNode                 // SN: heads a cell
)

// String returns the paper's name for the role.
func (r Role) String() string {
	return wordFor(r, []string{"leaf-node", "aggregate-node", "super-node"})
}

// MarshalText returns String.
func (r Role) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// A Cell is near nodes with equal host stamps, as far as they are answering. Every
// member has the cell's roster and works the rest out from it, so groups split,
// merge and replace their heads as soon as the roster changes. It is immutable.
type Cell struct {
	Prefix    Prefix
	Stamp     codec.Stamp // of the super tier
	Head      Peer        // the super-node
	Nodes     []Peer      // the head first
	MiniCells []MiniCell  // the super-node heads the first, if it offers anything
}

// A MiniCell is vnodes of one cell with one kind and equal die stamps.
type MiniCell struct {
	Kind  codec.Kind
	Stamp codec.Stamp // of the aggregate tier
	Head  Vnode       // the aggregate-node

	// Ring has the distinct core stamps in rising order, each as a chain of siblings.
	Ring [][]Vnode
}

// A Vnode is one of a node's sets of identical resources.
type Vnode struct {
	Node  Peer
	Place Prefix      // the node's
	Index int         // among the node's vnodes
	Stamp codec.Stamp // of the leaf tier
}

// String names the vnode.
func (v Vnode) String() string { return fmt.Sprintf("%s#%d", v.Node.Name, v.Index) }

// Cell returns this node's cell, or nil if it has none yet. It returns the same
// pointer until the cell changes.
func (e *Env) Cell() *Cell { return e.m.currentCell() }

type cellCache struct {
	*Cell
	place    *atlas.Map
	revision uint64
	roster   []atlas.Member
}

func (m *Machine) currentCell() *Cell {
	place, c := m.place(), &m.cell
	if place == nil {
		return nil
	}
	if c.place == place && c.revision == place.Revision() {
		return c.Cell
	}
	prefix, roster := cellRoster(place)
	same := func(a, b atlas.Member) bool { return a.Contact == b.Contact && slices.Equal(a.Card, b.Card) }
	if c.Cell == nil || c.Prefix != prefix || !slices.EqualFunc(roster, c.roster, same) {
		c.Cell, c.roster = m.formCell(prefix, roster), roster
	}
	c.place, c.revision = place, place.Revision()
	return c.Cell
}

// cellRoster returns the shortest prefix of alike nodes that is not too many for a
// cell, and its live members in order.
func cellRoster(place *atlas.Map) (Prefix, []atlas.Member) {
	self := place.Self()
	var near []*atlas.Row
	for b := range place.Branches(cellFloor / 4) {
		near = append(near, b.Row)
	}
	bits := cellFloor
	for ; ; bits++ {
		near = slices.DeleteFunc(near, func(b *atlas.Row) bool { return b.Key.SharedBits(self.Key) < bits })
		size := 1
		for _, b := range near {
			size += b.Size
		}
		if size <= maxCell {
			break
		}
	}
	roster := append(make([]atlas.Member, 0, maxCell), self)
	for _, b := range near {
		for _, member := range b.Members {
			if !member.Silent {
				roster = append(roster, member)
			}
		}
	}
	slices.SortFunc(roster, func(a, b atlas.Member) int { return a.Key.Compare(b.Key) })
	return prefixOf(self.Key, bits), roster
}

func (m *Machine) formCell(prefix Prefix, roster []atlas.Member) *Cell {
	cell := &Cell{Prefix: prefix, Head: peerAt(roster[0].Contact)}
	var groups []MiniCell // each with its vnodes, in the roster's order, as its one chain
	for _, member := range roster {
		node := peerAt(member.Contact)
		cell.Nodes = append(cell.Nodes, node)
		card, err := cache.Load(m.cfg.Cache, cachedStamps, member.Card, decodeStamps)
		if err != nil {
			continue
		}
		cell.Stamp = card.host
		for i, v := range card.vnodes {
			at := slices.IndexFunc(groups, func(g MiniCell) bool {
				return g.Kind == v.kind && g.Stamp == v.die && len(g.Ring[0]) < maxMiniCell
			})
			if at < 0 {
				at = len(groups)
				groups = append(groups, MiniCell{Kind: v.kind, Stamp: v.die, Ring: [][]Vnode{nil}})
			}
			groups[at].Ring[0] = append(groups[at].Ring[0], Vnode{node, prefixOf(member.Key, 8*atlas.KeySize), i, v.core})
		}
	}
	for _, g := range groups {
		g.Head = g.Ring[0][0] // before formRing sorts them
		g.Ring = formRing(g.Ring[0])
		cell.MiniCells = append(cell.MiniCells, g)
	}
	return cell
}

func formRing(vnodes []Vnode) [][]Vnode {
	slices.SortStableFunc(vnodes, func(a, b Vnode) int { return a.Stamp.Compare(b.Stamp) })
	var ring [][]Vnode
	for first, i := 0, 1; i <= len(vnodes); i++ {
		if i == len(vnodes) || vnodes[i].Stamp != vnodes[first].Stamp {
			ring, first = append(ring, vnodes[first:i:i]), i
		}
	}
	return ring
}

func (m *Machine) role() Role {
	if m.place() == nil {
		return LeafNode
	}
	cell := m.cell.Cell
	if cell == nil { // the strategy has had no use for it, so it is not worth keeping
		cell = m.formCell(cellRoster(m.place()))
	} else {
		cell = m.currentCell()
	}
	switch {
	case cell.Head.Name == m.cfg.Name:
		return SuperNode
	case slices.ContainsFunc(cell.MiniCells, func(mc MiniCell) bool { return mc.Head.Node.Name == m.cfg.Name }):
		return AggregateNode
	}
	return LeafNode
}

// stamps is a member's card in the tree of places, decoded.
type stamps struct {
	host   codec.Stamp
	vnodes []vnodeStamps
}

type vnodeStamps struct {
	kind      codec.Kind
	die, core codec.Stamp
}

func decodeStamps(b []byte) (*stamps, error) {
	var card wire.PlaceCard
	if err := card.UnmarshalVT(b); err != nil {
		return nil, err
	}
	s := &stamps{vnodes: make([]vnodeStamps, len(card.Vnodes))}
	err := s.host.UnmarshalBinary(card.HostStamp)
	for i, v := range card.Vnodes {
		s.vnodes[i].kind = codec.Kind(v.Kind)
		err = cmp.Or(err, s.vnodes[i].die.UnmarshalBinary(v.DieStamp), s.vnodes[i].core.UnmarshalBinary(v.CoreStamp))
	}
	return s, err
}
