package hco

import (
	"math"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/hco/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

// An id is a place on the ring that holds every node and key. Its leading Dimension bits
// are the cubical index, which names a cluster. The rest is a position in the cluster.
// A flat ring has dimension 0, and so is one cluster.
type id uint64

// A position is a fraction of the way round a cluster, in 64 bits.
type position uint64

const lastPosition position = math.MaxUint64

func positionOf(text string) position { return position(xxhash.Sum64String(text)) }

func (o *Options) idAt(cluster uint64, p position) id {
	return id(cluster<<(64-o.Dimension) | uint64(p)>>o.Dimension)
}

func (o *Options) cluster(i id) uint64 { return uint64(i) >> (64 - o.Dimension) }

func (o *Options) clusters() uint64 { return 1 << o.Dimension }

// apart returns the distance between two ids, the shorter way round.
func apart(x, y id) id { return min(x-y, y-x) }

// A geometry is what differs between a Cycloid and a Chord ring. The leaves alone are
// enough to reach any key, and links only shorten the way.
type geometry interface {
	// links returns the route to each link that a node should have, or nil for one that
	// it should not. The length is always the same.
	links(a *agent) []*wire.Route

	// replaces reports whether a link that has just been found should take the place of
	// a different one that still answers.
	replaces(a *agent, link int, found, old contact) bool

	// next returns the best neighbour for a key that is not beside the node.
	next(a *agent, r *wire.Route, among []contact) contact

	// directory returns the route to a cluster's directory node for a kind.
	directory(a *agent, cluster uint64, kind codec.Kind) *wire.Route
}

// chord is one flat ring with finger tables.
type chord struct{}

// fingers is enough for a ring of millions.
const fingers = 24

func (chord) links(a *agent) []*wire.Route {
	routes := make([]*wire.Route, fingers)
	for i := range routes {
		if reach := id(1) << (63 - i); reach > a.successor().id-a.id {
			routes[i] = &wire.Route{Key: uint64(a.id + reach), Side: wire.Side_SIDE_AFTER}
		}
	}
	return routes
}

func (chord) replaces(*agent, int, contact, contact) bool { return true }

// next returns the closest preceding finger.
func (chord) next(_ *agent, r *wire.Route, among []contact) contact {
	return least(among, func(c contact) id { return id(r.Key) - c.id })
}

func (chord) directory(_ *agent, _ uint64, kind codec.Kind) *wire.Route {
	return &wire.Route{Key: uint64(positionOf(string(kind))), Side: wire.Side_SIDE_AFTER}
}

func least(among []contact, by func(contact) id) contact {
	best := among[0]
	for _, c := range among[1:] {
		if by(c) < by(best) {
			best = c
		}
	}
	return best
}

// cycloid is a ring of small cycles, joined as in a hypercube. Any number of nodes may
// share a cyclic index, since landmarks can put any number in a cluster.
type cycloid struct{ dimension int }

// A Cycloid node's links. With its successor and predecessor they are the paper's seven.
// A node at either end of its cluster has an eighth, since one of those is in the next.
const (
	cubicalLink = iota
	largerCyclicLink
	smallerCyclicLink
	precedingPrimaryLink
	succeedingPrimaryLink
	wayRoundLink // between a cluster's first node and its primary
	firstShortcut

	// shortcuts are what a node has besides, in a cluster that is over-full.
	shortcuts = 12
)

// cyclic returns the cyclic index of an id.
func (g cycloid) cyclic(i id) int {
	k, _ := bits.Mul64(uint64(i)<<g.dimension, uint64(g.dimension))
	return int(k)
}

// middleOf returns the position in the middle of a cyclic index.
func (g cycloid) middleOf(k int) position {
	width := lastPosition / position(g.dimension)
	return position(k)*width + width/2
}

// differing returns the most significant bit in which two cubical indexes differ, or -1.
func (g cycloid) differing(x, y id) int { return bits.Len64(uint64(x^y)>>(64-g.dimension)) - 1 }

func (g cycloid) links(a *agent) []*wire.Route {
	routes := make([]*wire.Route, firstShortcut+shortcuts)
	c, k := a.cluster(a.id), g.cyclic(a.id)
	below := g.middleOf(max(k-1, 0))
	if k > 0 {
		flipped := (c>>k^1)<<k | a.env.Rand().Uint64N(1<<k)
		routes[cubicalLink] = &wire.Route{Key: uint64(a.idAt(flipped, below)), Then: new(uint64(below))}
		routes[largerCyclicLink], routes[smallerCyclicLink] = a.beyond(c, upwards, below), a.beyond(c, downwards, below)
	}
	routes[precedingPrimaryLink] = a.beyond(c, downwards, lastPosition)
	routes[succeedingPrimaryLink] = a.beyond(c, upwards, lastPosition)
	switch first, last := !a.clustered(a.predecessor()) || a.predecessor().id > a.id, a.primary(); {
	case last && !first:
		routes[wayRoundLink] = a.toFirst()
	case first && !last:
		routes[wayRoundLink] = &wire.Route{Key: uint64(a.idAt(c, lastPosition)), Side: wire.Side_SIDE_BEFORE}
	}
	// In a cluster of at most the dimension, the cycle is short enough to walk.
	gap := position(uint64(a.leafGap()) << g.dimension)
	if a.leafGap() < a.idAt(0, lastPosition)/id(2*g.dimension) {
		for i := range shortcuts {
			if reach := position(1) << (63 - i); reach/2 > gap {
				routes[firstShortcut+i] = &wire.Route{Key: uint64(a.idAt(c, across(position(uint64(a.id)<<g.dimension), reach, direction(i%2))))}
			}
		}
	}
	return routes
}

// across returns the position that a shortcut reaches, the other way if it would pass the
// end of the cluster. Routes go both ways, so shortcuts do by turns.
func across(from, reach position, way direction) position {
	if from > lastPosition-reach || way == downwards && from >= reach {
		return from - reach
	}
	return from + reach
}

// replaces is proximity neighbour selection: of the many nodes that would do for a
// cubical neighbour, it keeps the nearest that it has met.
func (g cycloid) replaces(a *agent, link int, found, old contact) bool {
	k := g.cyclic(a.id)
	if link != cubicalLink || g.differing(a.id, old.id) != k {
		return true
	}
	if g.differing(a.id, found.id) != k {
		return false
	}
	near, known := a.env.Distance(found.Peer)
	far, knownToo := a.env.Distance(old.Peer)
	if !known || !knownToo {
		a.env.Measure(found.Peer, overlay.SubQuery{})
		a.env.Measure(old.Peer, overlay.SubQuery{})
		a.challenger = found
		return false
	}
	return near < far
}

// next ascends to a cyclic index as high as the first bit that is wrong, descends while
// it puts bits right, and then traverses. A phase ends when no neighbour furthers it.
func (g cycloid) next(a *agent, r *wire.Route, among []contact) contact {
	key := id(r.Key)
	closest := least(among, func(c contact) id { return apart(c.id, key) })
	wrong, k := g.differing(a.id, key), g.cyclic(a.id)
	if wrong < 0 || g.differing(closest.id, key) < 0 || g.adjoins(a, key) {
		r.Phase = wire.Phase_PHASE_TRAVERSING
	}
	if r.Phase == wire.Phase_PHASE_ASCENDING {
		highest := least(among, func(c contact) id { return id(g.dimension-min(g.cyclic(c.id), wrong))<<58 | apart(c.id, key)>>6 })
		if k < wrong && g.cyclic(highest.id) > k {
			return highest
		}
		r.Phase = wire.Phase_PHASE_DESCENDING
	}
	if r.Phase == wire.Phase_PHASE_DESCENDING {
		height := func(i id) id {
			bit := g.differing(i, key)
			return id(bit+1)<<8 | id(uint8(g.cyclic(i)-bit))
		}
		if lowest := least(among, func(c contact) id { return height(c.id) }); height(lowest.id) < height(a.id) && (k >= wrong || g.differing(lowest.id, key) < wrong) {
			return lowest
		}
	}
	r.Phase = wire.Phase_PHASE_TRAVERSING
	return closest
}

// adjoins reports whether a key lies between the clusters of the outside leaf set.
func (cycloid) adjoins(a *agent, key id) bool {
	if len(a.linked) <= succeedingPrimaryLink {
		return true
	}
	from, to := a.linked[precedingPrimaryLink], a.linked[succeedingPrimaryLink]
	return from.Name == "" || to.Name == "" || key-from.id <= to.id-from.id
}

func (cycloid) directory(a *agent, cluster uint64, kind codec.Kind) *wire.Route {
	return &wire.Route{Key: uint64(a.idAt(cluster, positionOf(string(kind))))}
}

// A direction is a way round the large cycle.
type direction uint8

const (
	upwards direction = iota
	downwards
)

// beyond returns the route to a position in the next cluster that has any nodes.
func (o *Options) beyond(cluster uint64, way direction, p position) *wire.Route {
	if way == upwards {
		return &wire.Route{Key: uint64(o.idAt(cluster+1, 0)), Side: wire.Side_SIDE_AFTER, Then: new(uint64(p))}
	}
	return &wire.Route{Key: uint64(o.idAt(cluster, 0) - 1), Side: wire.Side_SIDE_BEFORE, Then: new(uint64(p))}
}
