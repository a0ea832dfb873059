package sord

// This file is a search at its origin: first its own resources, then the nodes in its
// caches, then queries that go further each time.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/strategy/internal/listing"
	"github.com/gohard/go-hard/contrib/strategy/internal/wire"
	"github.com/gohard/go-hard/overlay"
)

const (
	// cacheTries is how often cached nodes are asked before a query is spread.
	cacheTries = 3
	// Nodes with nothing to offer do not answer a query, so the origin allows each hop this
	// long, or a round trip to its farthest neighbour if that is more.
	minHopTime = 5 * time.Millisecond
	maxHeard   = 1 << 17
)

type search struct {
	overlay.SubQuery
	owed     int64
	heard    map[string]int64 // the portions that each node has answered with
	wave     uint32           // counts the sendings
	tries    int              // of the cache, or of walks
	qttl     int              // of the last query that was spread
	waiting  []overlay.Peer   // cached nodes that were asked
	repeated bool
	silent   []string
	deadline time.Duration
	early    bool // it began while links were forming
}

func (a *agent) Search(sq overlay.SubQuery) {
	if listing.RuledOut(a.env, sq) {
		a.env.Sweep(sq.ID(), nil)
		return
	}
	s := &search{SubQuery: sq, owed: sq.Wanted(), heard: map[string]int64{}, early: a.growth.Forming(a.now())}
	a.searches[sq.ID()], a.underWay = s, append(a.underWay, s)
	if o, ok := a.env.Offer(sq, sq.Wanted()); ok {
		a.env.Deliver(sq.ID(), o)
		s.count(o)
	}
	a.proceed(s)
}

// count takes an offer off what is owed. No node counts for more than the request needs, so
// that a search for more than that finds other owners.
func (s *search) count(o overlay.Offer) {
	_, most := s.Want()
	name, has := o.Owner().Name, min(max(o.Portions(), 0), overlay.Everything)+min(max(o.Spare(), 0), overlay.Everything)
	if before, known := s.heard[name]; known || len(s.heard) < maxHeard {
		s.heard[name] = max(before, min(has, most))
		s.owed = max(0, s.owed-(s.heard[name]-before))
	}
}

func (s *search) hasHeard(name string) bool {
	_, ok := s.heard[name]
	return ok
}

func (a *agent) proceed(s *search) {
	switch {
	case s.owed == 0:
		a.finish(s, overlay.Enough)
	case a.random && s.tries < maxWalks:
		a.walk(s)
	case a.random:
		a.finish(s, overlay.Partial)
	case s.qttl == 0 && s.tries < cacheTries && a.askCached(s):
	case s.qttl < a.QTTL:
		a.spread(s)
	default:
		a.finish(s, overlay.Partial)
	}
}

func (a *agent) wait(s *search, d time.Duration) {
	s.deadline = a.now() + d
	a.env.WakeAt(s.deadline)
}

// askCached asks as many cached nodes as should have what is owed, and reports whether
// there were any.
func (a *agent) askCached(s *search) bool {
	holders := a.holders(s.SubQuery, s.owed, s.hasHeard)
	for _, h := range holders {
		s.waiting, s.heard[h.Name] = append(s.waiting, h.Peer), 0
	}
	if s.tries++; len(holders) > 0 {
		s.repeated = false
		// A node that was silent may yet have granted the request, and then no other may.
		a.askDirectly(s, holders[0].free == s.Wanted() && len(s.silent) == 0)
	}
	return len(holders) > 0
}

func (a *agent) askDirectly(s *search, sole bool) {
	s.wave++
	for _, p := range s.waiting {
		hop := overlay.Hop{Tier: codec.TierAggregate, Event: "Query", To: p.Name, Why: "it is in the cache"}
		a.send(p, a.env.Hop(s.SubQuery, hop), &wire.Sord{Body: &wire.Sord_Query{Query: &wire.Query{Wave: s.wave, Qttl: 1, Direct: true, Sole: sole}}})
	}
	a.wait(s, a.Patience)
}

// spread sends a query that goes a hop further than the last. A search for all that there
// is goes the whole way at once.
func (a *agent) spread(s *search) {
	if s.qttl++; s.Wanted() == overlay.Everything {
		s.qttl = a.QTTL
	}
	s.wave++
	q := &wire.Query{Wave: s.wave, Qttl: uint32(s.qttl), Last: s.qttl == a.QTTL}
	neighbours, hopTime := a.neighbours(), minHopTime
	for _, p := range neighbours {
		d, known := a.env.Distance(p)
		if hopTime = max(hopTime, 2*d); !known {
			a.env.Measure(p, overlay.SubQuery{})
		}
	}
	a.pass(s.SubQuery, q, neighbours, "")
	switch patience := time.Duration(s.qttl+1) * hopTime; {
	case len(neighbours) == 0:
		a.wait(s, 0)
	case q.Last:
		a.wait(s, max(patience, a.Patience))
	default:
		a.wait(s, patience)
	}
}

func (a *agent) onReply(from overlay.Peer, sq overlay.SubQuery, reply *wire.Reply, offers []overlay.Offer) {
	if sq.Origin().Name != a.env.Self().Name {
		return
	}
	for _, o := range offers {
		a.env.Deliver(sq.ID(), o)
	}
	if reply != nil {
		a.remember(from, reply.Listing)
	}
	s := a.searches[sq.ID()]
	if s == nil {
		return
	}
	for _, o := range offers {
		s.count(o)
	}
	before := len(s.waiting)
	s.waiting = slices.DeleteFunc(s.waiting, func(p overlay.Peer) bool { return p.Name == from.Name })
	ended := a.random && reply.GetEnded() == s.wave
	if ended {
		s.tries = maxWalks
	}
	if s.owed == 0 || ended || before > 0 && len(s.waiting) == 0 {
		a.proceed(s)
	}
}

func (a *agent) finish(s *search, ending overlay.Ending) {
	switch a.drop(s); {
	case ending == overlay.Enough:
		a.env.Finish(s.ID(), ending)
	case s.early:
		a.env.Sweep(s.ID(), nil)
	default:
		a.env.Finish(s.ID(), ending, s.silent...)
	}
}

func (a *agent) Cancel(id overlay.SearchID) {
	if s := a.searches[id]; s != nil {
		if owner, ok := a.env.Settler(id); ok {
			a.settledBy(owner.Name)
		}
		a.drop(s)
	}
}

func (a *agent) drop(s *search) {
	delete(a.searches, s.ID())
	a.underWay = slices.DeleteFunc(a.underWay, func(other *search) bool { return other == s })
}

func (a *agent) tickSearches() {
	for _, s := range slices.Clone(a.underWay) {
		switch {
		case a.now() < s.deadline:
			a.env.WakeAt(s.deadline)
		case len(s.waiting) > 0 && !s.repeated:
			s.repeated = true
			a.askDirectly(s, false)
		default:
			for _, p := range s.waiting {
				a.forget(p.Name)
				s.silent = append(s.silent, p.Name)
			}
			s.waiting = nil
			a.proceed(s)
		}
	}
}
