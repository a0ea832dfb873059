package overlay

// This file is an owner's side of holds and leases. The rules are in the ledger.

import (
	"errors"
	"slices"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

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
	newcomer := slices.ContainsFunc(r.GetPieces(), func(p *wire.Piece) bool { return p.GetFence() == 0 })
	switch {
	case errors.Is(m.departure, ErrDuplicate):
		m.answer(l, ledger.Receipt{Lost: m.departure.Error()})
	case newcomer && !m.vetted: // another store may have succeeded this one; it will be asked again
	case r != nil:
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
