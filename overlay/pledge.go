package overlay

// This file is an owner granting before the origin has asked it to, which saves a round trip.
// If the whole request fits here, the owner settles it. Otherwise it may pledge its portions of one
// sub-query. Either is an ordinary piece of the lease, which the origin keeps or undoes (redeem.go).

import (
	"iter"
	"sync"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

// maxPledgedParts is the most sub-queries that a request may have and still take pledges.
const maxPledgedParts = 8

// remindAfter is how long after such a grant its owner tells the origin again.
const remindAfter = 2 * time.Second

// settle grants a whole request that fits here, with no hold before it, and reports
// whether it did, now or earlier.
func (m *Machine) settle(q *query.Query, a ledger.Asker, piece uint32, origin Peer, in scope) bool {
	receipt, ok := m.ledger.Repeat(a.Lease, piece)
	var s *span
	if !ok {
		if m.own == nil || !m.ledger.Recent(a) {
			return false
		}
		fit := m.fitHere(q, a)
		if fit.Outcome != query.Fits || !fit.Full || fit.Latency.Basis != query.NoBasis {
			return false
		}
		g := &wire.Grant{Piece: piece, Exact: fit.Exact, Ticket: m.ledger.Ticket(), Claims: m.own.claimsOf(fit.Picks)}
		if receipt, ok = m.ledger.Grant(a, g); !ok {
			return false
		}
		s = m.resume(in, "grant")
		m.remind(a, piece, origin)
	}
	m.acknowledge(receipt, in, s, func(in scope, f *wire.Frame) { m.send(route{addr: origin.Addr}, in, f) })
	return true
}

// A workbench is the memory for fitting a request to one host. Nothing in it outlasts the
// fit, so the nodes of a process share a few.
type workbench struct {
	amounts []codec.Amount
	stocks  [1]query.Stock
}

var workbenches = sync.Pool{New: func() any { return &workbench{} }}

// fitHere fits a request to what it could have of this node.
func (m *Machine) fitHere(q *query.Query, a ledger.Asker) query.Fit {
	w, d := workbenches.Get().(*workbench), m.own
	defer workbenches.Put(w)
	w.amounts = append(w.amounts[:0], make([]codec.Amount, d.units())...)
	view, st := m.ledger.ViewIn(a, w.amounts), &w.stocks[0]
	st.Host, st.Traits, st.Free, st.Held = d.host, d.traits, d.appendByVnode(st.Free[:0], view.Free), d.byVnode(view.Held)
	return q.Fit(w.stocks[:], query.Options{})
}

// pledgeID returns the piece of a lease that an owner pledges for one part of a request.
// It is even, and every other piece is odd. It follows the piece for a settlement, which is new
// for each run of a request, so a client's request that is run twice cannot undo its own lease.
func pledgeID(settlement uint32, part int) uint32 { return settlement + 1 + 2*uint32(part) }

func isPledge(settlement, piece uint32) bool {
	return piece%2 == 0 && piece-pledgeID(settlement, 0) < 2*maxPledgedParts
}

// pledge grants up to so many portions of a sub-query, if its request allows that.
func (m *Machine) pledge(sq SubQuery, portions int64) (Offer, bool) {
	a, part := askerOf(sq.msg), int(sq.msg.Part)
	id := pledgeID(a.Piece, part)
	if _, again := m.ledger.Repeat(a.Lease, id); again || !sq.msg.Pledges || part >= maxPledgedParts || m.own == nil || !m.ledger.Recent(a) {
		return Offer{}, false
	}
	st := m.stockFor(a, part, m.ledger.View(a).Clear)
	picks, got := sq.Take(&st, portions)
	receipt, ok := m.ledger.Grant(a, &wire.Grant{Piece: id, Ticket: m.ledger.Ticket(), Shared: true, Claims: m.own.claimsOf(picks)})
	if !ok {
		return Offer{}, false
	}
	s := m.resume(sq.in, "grant")
	s.number("resources", int64(len(picks)))
	m.afterCommit(receipt.Batch, s, func() {})
	m.remind(a, id, sq.Origin())

	o := m.offerAsOf(receipt.Batch, a, m.uses(sq.SubQuery))
	o.Portions = got
	o.Surplus, _ = sq.Estimate(m.summary, m.supply())
	return Offer{o, receipt.Batch}, true
}

// pledgesTo yields the receipt for each piece that is pledged to a request.
func (m *Machine) pledgesTo(a ledger.Asker) iter.Seq[ledger.Receipt] {
	return func(yield func(ledger.Receipt) bool) {
		for part := range maxPledgedParts {
			if receipt, ok := m.ledger.Repeat(a.GetLease(), pledgeID(a.GetPiece(), part)); ok && !yield(receipt) {
				return
			}
		}
	}
}

// lastWrite returns the batch of the last settlement or pledge that a request has here. Nothing
// may say that those resources are taken until the origin can be told that they are its own.
func (m *Machine) lastWrite(a ledger.Asker) uint64 {
	receipt, _ := m.ledger.Repeat(a.GetLease(), a.GetPiece())
	batch := receipt.Batch
	for receipt := range m.pledgesTo(a) {
		batch = max(batch, receipt.Batch)
	}
	return batch
}

// remind tells an origin of a piece once more, in case the first word was lost. That is worth
// a frame only if the piece would otherwise be out of use for long.
func (m *Machine) remind(a ledger.Asker, piece uint32, origin Peer) {
	if origin == m.self() || time.Duration(a.Term) <= DefaultTerm && a.Start == 0 {
		return
	}
	m.after(&timer{}, remindAfter, func() {
		if receipt, ok := m.ledger.Repeat(a.Lease, piece); ok {
			m.acknowledge(receipt, scope{query: Call(a.Query)}, nil, func(in scope, f *wire.Frame) { m.send(route{addr: origin.Addr}, in, f) })
		}
	})
}
