package overlay

// This file is a client's side of asking through a member.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// memberPatience is how long a client waits to hear that its member is still at work.
const memberPatience = 4 * time.Second

// A clientCall is something that a client has asked of its member, or will once it has one.
type clientCall struct {
	serial uint64
	start  func()
	timer  timer
	errand *errand

	*pending // nil unless it is a request
	msg      *wire.MainQuery
	member   Addr
	offered  bool
}

// whenAttached runs start as soon as the client has a member, or fail if that takes too long.
func (m *Machine) whenAttached(call Call, c *clientCall, patience time.Duration, start, fail func()) {
	m.offers++
	c.serial, m.asked[call] = m.offers, c
	if m.member != "" {
		start()
		return
	}
	c.start = start
	m.after(&c.timer, patience, func() {
		delete(m.asked, call)
		fail()
	})
}

func (m *Machine) resumeClientCalls() {
	for _, c := range slices.SortedFunc(maps.Values(m.asked), func(a, b *clientCall) int { return cmp.Compare(a.serial, b.serial) }) {
		if start := c.start; start != nil && m.member != "" {
			c.start = nil
			m.stop(&c.timer)
			start()
		}
	}
}

func (m *Machine) noMember() error { return fmt.Errorf("the members at %v %w", m.seeds, ErrSilent) }

// viaMember makes a call to this node itself, or if it is a client, to its member. A
// member that is still at work says so, with a MainReply that has no outcome.
func (m *Machine) viaMember(frame func() *wire.Frame, done func(letter, error)) {
	none := letter{Frame: &wire.Frame{}}
	ask := func(addr Addr) {
		e := &errand{to: Peer{Addr: addr}, frame: frame, patience: 2 * memberPatience, maxGap: time.Second}
		e.answered = func(l letter) bool {
			switch progress := l.GetMainReply(); {
			case progress == nil:
				done(l, errorOf(l))
			case !progress.Departed:
				return false
			case m.cfg.Client:
				m.detach(addr)
				m.viaMember(frame, done)
			default:
				done(none, errLeft)
			}
			return true
		}
		e.failed = func() {
			m.detach(addr)
			done(none, fmt.Errorf("the cluster %w", ErrSilent))
		}
		m.run(e)
	}
	if !m.cfg.Client {
		ask(m.cfg.Addr)
		return
	}
	call := Call(m.newID())
	m.whenAttached(call, &clientCall{}, DefaultTimeout, func() {
		delete(m.asked, call)
		ask(m.member)
	}, func() { done(none, m.noMember()) })
}

func (m *Machine) askMember(p *pending, msg *wire.MainQuery) {
	c := &clientCall{pending: p, msg: msg}
	if m.member == "" {
		c.pause = m.begin(p.in, "wait")
		c.pause.text("why", "the client has not reached a member yet")
	}
	m.whenAttached(p.call, c, max(cmp.Or(p.ask.Timeout, DefaultTimeout), p.ask.Wait), func() {
		c.pause.end()
		if !m.takeShortcut(c) {
			c.member = m.member
			m.sendMainQuery(c, msg)
		}
	}, func() {
		m.conclude(p, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: m.noMember().Error()}, 0)
	})
}

// sendMainQuery repeats a main query until its outcome comes. Each repeat also shows
// the member that the client is still there.
func (m *Machine) sendMainQuery(c *clientCall, msg *wire.MainQuery) {
	e := &errand{
		to: Peer{Addr: c.member}, in: c.in, patience: memberPatience, maxGap: time.Second,
		frame: func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_MainQuery{MainQuery: msg}} },
	}
	e.answered = func(l letter) bool {
		reply := l.GetMainReply()
		if reply.GetDeparted() {
			m.detach(c.member)
			m.askMember(c.pending, msg)
			return true
		}
		if reply.GetStatus() == wire.Status_STATUS_PENDING {
			return false
		}
		c.offered = reply.Status == wire.Status_STATUS_OK && msg.Mode == wire.Mode_MODE_DISCOVER && msg.Verb == wire.MainQuery_VERB_ASK
		if reply.Shortcut && len(reply.Owners) == 1 {
			m.noteShortcut(c.msg.Request, peerOf(reply.Owners[0].GetOwner()))
		}
		m.takeMainReply(c, l)
		return true
	}
	e.failed = func() {
		delete(m.asked, c.call)
		m.detach(c.member)
		m.conclude(c.pending, &wire.MainReply{Status: wire.Status_STATUS_INCOMPLETE, Why: silence(e.to).Error()}, 0)
	}
	c.errand = m.run(e)
}

// takeMainReply takes the outcome of a main query.
func (m *Machine) takeMainReply(c *clientCall, l letter) {
	reply := l.GetMainReply()
	reply.Messages += 2
	if c.offered {
		m.after(&c.timer, OfferTerm+acceptGrace, func() { delete(m.asked, c.call) })
	} else {
		delete(m.asked, c.call)
	}
	if in := scopeOf(l.Frame); in.sampled && !c.in.sampled {
		c.in.traceID, c.in.parent, c.in.sampled = in.traceID, in.parent, true // the member began the trace
	}
	m.conclude(c.pending, reply, c.askedAt)
	delete(m.tallies, c.call)
}

func (m *Machine) acceptThroughMember(c *clientCall) {
	c.offered, c.askedAt = false, m.now.Mono
	m.stop(&c.timer)
	m.sendMainQuery(c, &wire.MainQuery{Id: c.msg.Id, Secret: c.msg.Secret, Verb: wire.MainQuery_VERB_ACCEPT})
}

func (m *Machine) cancelThroughMember(c *clientCall) {
	if c.pending == nil {
		return
	}
	delete(m.asked, c.call)
	m.stop(&c.timer)
	m.abandon(c.errand)
	if c.member != "" {
		m.withdraw(c)
	}
	if !c.offered {
		m.conclude(c.pending, &wire.MainReply{Status: wire.Status_STATUS_CANCELLED}, 0)
	}
}

// withdraw tells the node that was asked to give back whatever the request has.
func (m *Machine) withdraw(c *clientCall) {
	msg := &wire.MainQuery{Id: c.msg.Id, Secret: c.msg.Secret, Verb: wire.MainQuery_VERB_CANCEL}
	frame := func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_MainQuery{MainQuery: msg}} }
	m.order(Peer{Addr: c.member}, callPatience, frame, func(error) {})
}
