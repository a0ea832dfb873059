package overlay

// This file is an owner's side of holds and leases. The rules are in the ledger.

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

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

func offerFrame(o *wire.Offer) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Offer{Offer: o}} }

func (m *Machine) onHold(l letter, h *wire.Hold) {
	if h.GetTerms() == nil {
		return
	}
	a := ledger.Asker{Query: l.Query, Terms: h.Terms}
	s := m.begin(scopeOf(l.Frame), "hold")
	held := m.ledger.Hold(a, h)
	if !held {
		s.fail("the resources are taken")
	}
	s.end()
	uses := m.usesOf(h.Request)
	o := m.offer(a, uses)
	o.Refused = !held
	if w := m.ledger.Waiter(l.Query); w != nil {
		w.Told = m.prospects(a, uses)
	}
	m.reply(l, offerFrame(o))
}

func (m *Machine) onGrant(l letter, g *wire.Grant) {
	if g.GetTerms() == nil {
		return
	}
	a := ledger.Asker{Query: l.Query, Terms: g.Terms}
	s := m.begin(scopeOf(l.Frame), "grant")
	if receipt, ok := m.ledger.Grant(a, g); ok {
		m.acknowledge(receipt, scopeOf(l.Frame), s, func(in scope, f *wire.Frame) { m.replyIn(l, in, f) })
		return
	}
	s.fail("the resources are taken")
	s.end()
	o := m.offer(a, m.usesOf(g.Request))
	o.Refused = true
	m.reply(l, offerFrame(o))
}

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

// acknowledge sends a receipt once what it reports is durable, and then ends a span.
func (m *Machine) acknowledge(r ledger.Receipt, in scope, s *span, send func(scope, *wire.Frame)) {
	g := &wire.Granted{Owner: m.self().wire(), Pieces: r.Pieces, Lost: r.Lost}
	for _, p := range r.Pieces {
		if len(p.Claims) > 0 && m.own != nil {
			g.Host = m.own.bytes
		}
		s.number("resources", int64(len(p.Claims)))
	}
	m.afterCommit(r.Batch, s, func() { send(in, &wire.Frame{Body: &wire.Frame_Granted{Granted: g}}) })
}

// afterCommit ends the span of a grant once its batch is durable, and goes on.
func (m *Machine) afterCommit(batch uint64, s *span, then func()) {
	var commit *span
	if s != nil && batch > m.durable {
		commit = m.begin(s.inner, "commit")
	}
	m.whenDurable(batch, func() {
		commit.end()
		s.end()
		then()
	})
}

func (m *Machine) answer(l letter, r ledger.Receipt) {
	m.acknowledge(r, scope{}, nil, func(_ scope, f *wire.Frame) { m.reply(l, f) })
}

func (m *Machine) onRenew(l letter, r *wire.Renew) {
	if errors.Is(m.departure, ErrDuplicate) {
		m.answer(l, ledger.Receipt{Lost: m.departure.Error()})
	} else if r != nil {
		m.answer(l, m.ledger.Renew(r))
	}
}

func (m *Machine) onShrink(l letter, s *wire.Shrink) {
	if s != nil {
		m.answer(l, m.ledger.Shrink(s))
	}
}

func (m *Machine) onRelease(l letter, r *wire.Release) {
	if r != nil {
		m.whenDurable(m.ledger.Release(r), func() { m.replyDone(l, nil) })
	}
}

// afterLedgerChange tells those who care that resources have changed hands.
func (m *Machine) afterLedgerChange() {
	freed, changed := m.ledger.Changes()
	if freed && m.own != nil {
		m.wakeWaiters()
	}
	if changed {
		for _, p := range m.places {
			p.SupplyChanged(m.now.Mono)
		}
		m.changed(SupplyChanged)
	}
}

// wakeWaiters offers what has become free to each waiter in turn, most urgent first.
// What one can use is held for it, and so is not news to those after it.
func (m *Machine) wakeWaiters() {
	for _, w := range m.ledger.Waiters() {
		q, err := m.compiled(w.Request)
		if err != nil {
			continue
		}
		uses := m.uses(q.SubQueries()...)
		told := w.Told
		if w.Told = m.prospects(w.Asker, uses); w.Told == told || w.Told == 0 {
			continue
		}
		for part, sub := range q.SubQueries() {
			_, most := sub.Want()
			m.holdPart(w.Asker, sub, part, most)
		}
		m.send(route{addr: peerOf(w.Origin).Addr}, scope{query: Call(w.Query)}, offerFrame(m.offer(w.Asker, uses)))
	}
}

// prospects returns a hash of what a request could have of some vnodes, which is
// zero if that is nothing.
func (m *Machine) prospects(a ledger.Asker, uses []bool) uint64 {
	if m.own == nil || uses == nil {
		return 0
	}
	var b []byte
	free := m.ledger.View(a).Free
	for v, used := range uses {
		for u := m.own.first[v]; used && u < m.own.first[v+1]; u++ {
			if free[u] > 0 {
				b = binary.AppendVarint(binary.AppendVarint(b, int64(u)), int64(free[u]))
			}
		}
	}
	if len(b) == 0 {
		return 0
	}
	return xxhash.Sum64(b) | 1
}
