package overlay

// This file is an owner's answer to a sub-query.

import (
	"errors"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

func askerOf(s *wire.SubQuery) ledger.Asker { return ledger.Asker{Query: s.Query, Terms: s.Terms} }

func (m *Machine) openSubQuery(msg *wire.SubQuery, in scope) (SubQuery, error) {
	q, err := m.compiled(msg.Request)
	if err != nil {
		return SubQuery{}, err
	}
	if int(msg.Part) >= len(q.SubQueries()) || msg.Terms == nil {
		return SubQuery{}, errors.New("malformed sub-query")
	}
	return SubQuery{SubQuery: q.SubQueries()[msg.Part], whole: q, msg: msg, in: in}, nil
}

// offerPart answers a sub-query, or returns the zero Offer if nothing here could ever suit it.
func (m *Machine) offerPart(sq SubQuery, portions int64) Offer {
	if m.own == nil || !sq.MayMatch(m.summary) {
		return Offer{}
	}
	uses := m.uses(sq.SubQuery)
	if uses == nil {
		return Offer{}
	}
	a := askerOf(sq.msg)
	_, most := sq.Want()
	have := m.count(sq, min(most, Everything), m.ledger.View(a).Clear)
	portions = max(0, min(portions, have))
	var surplus int64
	if have == most {
		likely, _ := sq.Estimate(m.summary, m.supply())
		surplus = max(0, likely-have)
	}
	step := "offer"
	if hold := min(portions, sq.msg.Hold); hold > 0 {
		m.holdPart(a, sq.SubQuery, int(sq.msg.Part), hold)
		step = "hold"
	}
	s := m.resume(sq.in, step)
	s.found(sq, have)
	s.end()

	batch := m.lastWrite(a)
	o := m.offerAsOf(batch, a, uses)
	o.Portions, o.Spare, o.Surplus = portions, have-portions, surplus
	if receipt, ok := m.ledger.Repeat(a.Lease, a.Piece); ok {
		// The request was settled here, and its origin has not heard.
		m.acknowledge(receipt, sq.in, nil, func(in scope, f *wire.Frame) { m.send(route{addr: sq.Origin().Addr}, in, f) })
		o.Blockers = append(o.Blockers, &wire.Blocker{Lease: a.Lease, Tentative: true})
	}
	return Offer{o, batch}
}

// offer describes all that a request could have here. It names what keeps the
// request from the vnodes marked in uses.
func (m *Machine) offer(a ledger.Asker, uses []bool) *wire.Offer {
	return m.offerAsOf(m.durable, a, uses)
}

// offerAsOf is offer, for an answer that will wait until a batch is durable.
func (m *Machine) offerAsOf(batch uint64, a ledger.Asker, uses []bool) *wire.Offer {
	m.offers++
	o := &wire.Offer{Owner: m.self().wire(), Query: a.Query, Ticket: m.ledger.Ticket(), Serial: m.offers}
	if m.own != nil {
		view := m.ledger.View(a)
		o.Host, o.Free, o.Held = m.own.bytes, runsOf(view.Free), runsOf(view.Held)
		o.Blockers = m.ledger.Blockers(a, uses)
	}
	for receipt := range m.pledgesTo(a) {
		if receipt.Batch <= batch {
			o.Pledges = append(o.Pledges, receipt.Pieces...)
		}
	}
	return o
}

func offerFrame(o *wire.Offer) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Offer{Offer: o}} }

// uses marks the vnodes that some sub-query could use, and is nil if there are none.
func (m *Machine) uses(parts ...*query.SubQuery) []bool {
	if m.own == nil {
		return nil
	}
	st := query.Stock{Host: m.own.host, Traits: m.own.traits}
	var used []bool
	for v := range st.Traits {
		if slices.ContainsFunc(parts, func(p *query.SubQuery) bool { return p.Uses(&st, v) }) {
			if used == nil {
				used = make([]bool, len(st.Traits))
			}
			used[v] = true
		}
	}
	return used
}

// usesOf marks the vnodes that a request could use. If the request cannot be read,
// that is all of them.
func (m *Machine) usesOf(request []byte) []bool {
	if m.own == nil {
		return nil
	}
	if q, err := m.compiled(request); err == nil {
		if uses := m.uses(q.SubQueries()...); uses != nil {
			return uses
		}
		return make([]bool, len(m.own.traits))
	}
	all := make([]bool, len(m.own.traits))
	for v := range all {
		all[v] = true
	}
	return all
}

// stockFor returns what one part of a request may take of some amounts.
func (m *Machine) stockFor(a ledger.Asker, part int, amounts []codec.Amount) query.Stock {
	amounts = slices.Clone(amounts)
	m.ledger.HeldByOtherParts(a.Query, part, amounts)
	return m.own.stock(amounts, nil)
}

// count returns how many portions of a sub-query there are in some amounts, up to most.
func (m *Machine) count(sq SubQuery, most int64, amounts []codec.Amount) int64 {
	st := m.stockFor(askerOf(sq.msg), int(sq.msg.Part), amounts)
	_, got := sq.Take(&st, most)
	return got
}

// holdPart holds up to so many portions, from later requests' holds only if it must.
func (m *Machine) holdPart(a ledger.Asker, sub *query.SubQuery, part int, portions int64) {
	view := m.ledger.View(a)
	st := m.stockFor(a, part, view.Clear)
	picks, got := sub.Take(&st, portions)
	if got < portions && !slices.Equal(view.Clear, view.Free) {
		st = m.stockFor(a, part, view.Free)
		picks, _ = sub.Take(&st, portions)
	}
	held := make([]ledger.Portion, len(picks))
	for i, p := range picks {
		held[i] = ledger.Portion{Unit: m.own.first[p.Vnode] + p.Unit, Amount: p.Amount}
	}
	m.ledger.HoldPart(a, part, held)
}

// unclaimed returns what is free for a new request, by unit.
func (m *Machine) unclaimed() []codec.Amount {
	return m.ledger.View(ledger.Asker{Terms: &wire.Terms{Born: uint64(m.now.Wall)}}).Clear
}

// supply returns what is free for a new request, by shape of the node's summary.
func (m *Machine) supply() []codec.Supply {
	if m.own == nil {
		return nil
	}
	supplies := make([]codec.Supply, len(m.summary.Shapes))
	for v, amounts := range m.own.byVnode(m.unclaimed()) {
		s := &supplies[m.shapeOf[v]]
		for _, a := range amounts {
			s.Free += a
		}
		s.Block = s.Free
	}
	return supplies
}
