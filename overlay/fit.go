package overlay

// This file takes offers at a request's origin, and decides what the request does next.

import (
	"slices"

	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxOwners bounds the offers that one request keeps.
const maxOwners = 1 << 17

// An owner is a node that has made an offer.
type owner struct {
	Peer
	*description
	offer    *wire.Offer
	stock    query.Stock
	portions []int64 // by part: how many it could give
}

// takeOffer takes an offer for a request of this node, from a search or, if that is
// nil, straight from its owner.
func (m *Machine) takeOffer(o *wire.Offer, s *search) {
	r := m.requests[Call(o.GetQuery())]
	if r == nil || r.byName == nil {
		if len(o.GetHeld()) > 0 {
			m.decline(peerOf(o.Owner), scope{query: Call(o.Query)}, ^uint32(0))
		}
		for _, piece := range o.GetPledges() {
			m.abortStray(Call(o.Query), o.Owner, piece.GetId())
		}
		return
	}
	m.keepOffer(r, o, s)
	m.evaluateSoon(r)
}

func (m *Machine) keepOffer(r *request, o *wire.Offer, s *search) {
	peer := peerOf(o.Owner)
	if len(o.Held) > 0 {
		r.noteHolder(peer)
	}
	for _, piece := range o.Pledges {
		m.notePledge(r, &wire.Granted{Owner: o.Owner, Host: o.Host, Pieces: []*wire.Piece{piece}})
	}
	d, err := m.described(o.Host)
	if err != nil {
		r.partial = r.partial || len(o.Host) > 0 // it offers something that this node cannot read
		return
	}
	free := amountsOf(o.Free, d.units())
	known := r.byName[peer.Name]
	if free == nil || known == nil && len(r.owners) >= maxOwners {
		r.partial = r.partial || d.units() > 0
		return
	}
	if known == nil {
		known = &owner{portions: make([]int64, len(r.searches))}
		r.byName[peer.Name], r.owners = known, append(r.owners, known)
	}
	if old := known.offer; old == nil || old.Serial < o.Serial || old.Ticket.GetBoot() != o.Ticket.GetBoot() {
		known.Peer, known.description, known.offer = peer, d, o
		known.stock = d.stock(free, r.withPledges(o, d, free, amountsOf(o.Held, d.units())))
		known.stock.Distance, _ = m.distance(peer.Addr)
	}
	if s != nil && len(o.Pledges) > 0 {
		_, most := s.sub.Want()
		_, got := s.sub.Take(&known.stock, most)
		r.credit(known, int(s.sub.msg.Part), got)
	} else if s != nil {
		r.credit(known, int(s.sub.msg.Part), o.Portions+o.Spare)
	} else if o.Refused { // it has less than it had
		for part, sub := range r.query.SubQueries() {
			_, got := sub.Take(&known.stock, known.portions[part])
			r.credit(known, part, got)
		}
	}
}

func (m *Machine) evaluateSoon(r *request) {
	if !r.due {
		r.due = true
		m.soon(func() {
			r.due = false
			m.evaluate(r)
		})
	}
}

func (m *Machine) evaluate(r *request) {
	switch {
	case r.over || r.phase == Waiting && r.resting:
	case r.phase == Waiting:
		if fit := m.fit(r); fit.Outcome == query.Fits {
			m.proceed(r, fit)
		}
	case r.phase != Searching || r.timer.running() || len(r.errands) > 0:
	case slices.ContainsFunc(r.searches, func(s *search) bool { return s.running }):
		m.evaluateEarly(r)
	default:
		m.evaluateFully(r)
	}
}

// evaluateEarly goes ahead while searches still run, if they could find nothing better.
func (m *Machine) evaluateEarly(r *request) {
	if len(r.owners) < r.refitAt || r.choosy() && !r.comparedEnough() {
		return
	}
	for part, s := range r.searches {
		if _, most := s.sub.Want(); r.found(part) < most {
			r.refitAt = len(r.owners) + len(r.owners)/64
			return
		}
	}
	if fit := m.fit(r); fit.Outcome == query.Fits && fit.Full {
		m.proceed(r, fit)
	} else {
		r.refitAt = len(r.owners) + len(r.owners)/4 + 1
	}
}

// fullPerCompared bounds how far a request looks for hosts to compare, in hosts that answer for
// each that it wants. Otherwise, in a nearly full cluster, every request would ask everyone.
const fullPerCompared = 4

// comparedEnough reports whether each search that runs has found as many owners to choose
// among as were asked for, or has tried for long enough. One with nothing free is no choice.
func (r *request) comparedEnough() bool {
	want := int64(r.Compare)
	for part, s := range r.searches {
		if s.running && r.totals[part].owners < want {
			return int64(len(r.owners)) >= fullPerCompared*want
		}
	}
	return want > 0
}

// evaluateFully decides, now that every search has ended.
func (m *Machine) evaluateFully(r *request) {
	if r.choosy() && m.measureOwners(r) {
		return
	}
	fit := m.fit(r)
	switch {
	case fit.Outcome == query.Fits && fit.Full:
		m.proceed(r, fit)
	case fit.Outcome != query.Fits && r.lacksForSure() && m.fitsIdle(r).Outcome == query.Fits:
		m.refuse(r, fit)
	case m.topUp(r) || m.widen(r):
	case m.measurePairs(r, fit.Unmeasured):
	case fit.Outcome == query.Fits:
		m.proceed(r, fit)
	default:
		m.refuse(r, fit)
	}
}

// lacksForSure reports whether some part has too little free in the whole cluster,
// so that searching further for the others cannot help.
func (r *request) lacksForSure() bool {
	if slices.ContainsFunc(r.owners, func(o *owner) bool { return o.host.Part }) {
		return false // what no one owner has, two on one host may
	}
	for _, s := range r.searches {
		if s.ending != Covered {
			continue
		}
		least, _ := s.sub.Want()
		for _, o := range r.owners {
			_, got := s.sub.Take(&o.stock, least)
			if least -= got; least <= 0 {
				break
			}
		}
		if least > 0 {
			return true
		}
	}
	return false
}

func (m *Machine) fit(r *request) query.Fit {
	var s *span
	if r.phase != Waiting { // a waiter fits again with every word from its owners
		s = m.begin(r.in, "fit")
	}
	fit := r.query.Fit(r.stocks(), r.options())
	s.number("owners", int64(len(r.owners)))
	s.text("outcome", fit.Outcome.String())
	s.end()
	return fit
}

// fitsIdle fits the request to its owners as if nothing of theirs were taken. The
// ranker has no say, since it may refuse a host only for how it is now.
func (m *Machine) fitsIdle(r *request) query.Fit {
	return r.query.Fit(r.idleStocks(), query.Options{Measured: r.measured})
}

func (r *request) options() query.Options {
	return query.Options{Ranker: r.ranker, Measured: r.measured}
}

func (r *request) credit(o *owner, part int, portions int64) {
	t, had := &r.totals[part], o.portions[part]
	t.portions, t.owners = t.portions+portions-had, t.owners+min(portions, 1)-min(had, 1)
	o.portions[part] = portions
}

// dropOwner forgets a node that has stopped answering.
func (r *request) dropOwner(name string) {
	r.noteSilent(name)
	if o := r.byName[name]; o != nil {
		for part := range o.portions {
			r.credit(o, part, 0)
		}
	}
	delete(r.byName, name)
	r.owners = slices.DeleteFunc(r.owners, func(o *owner) bool { return o.Name == name })
}

// found returns how many portions of a part the owners could give between them.
func (r *request) found(part int) int64 { return r.totals[part].portions }

func (r *request) stocks() []query.Stock {
	stocks := make([]query.Stock, len(r.owners))
	for i, o := range r.owners {
		stocks[i] = o.stock
	}
	return stocks
}

// idleStocks returns the owners' stocks as they would be if nothing were taken. What
// is free now counts as held, so that a fit uses it first.
func (r *request) idleStocks() []query.Stock {
	stocks := r.stocks()
	for i, o := range r.owners {
		stocks[i].Free, stocks[i].Held = o.byVnode(o.capacities()), o.stock.Free
	}
	return stocks
}
