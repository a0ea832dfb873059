package overlay

import (
	"errors"
	"fmt"
	"time"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// The time before a call is repeated starts from the round trip, within these bounds.
const (
	minRetry     = 50 * time.Millisecond
	unknownRetry = 150 * time.Millisecond
	maxRetry     = 500 * time.Millisecond
)

// callPatience is how long a node that has just answered may take over a call.
const callPatience = 3 * time.Second

// rememberedAttempts is how many of a call's latest sendings a reply can be dated by.
const rememberedAttempts = 8

// An errand is a call that is repeated until it is answered or given up on.
// Whatever it asks must be safe to ask twice.
type errand struct {
	to       Peer
	in       scope
	frame    func() *wire.Frame
	patience time.Duration
	maxGap   time.Duration // zero is maxRetry

	// answered takes a reply, and reports whether it was the last.
	answered func(l letter) bool
	failed   func() // may be nil

	prompt bool // the reply comes at once from the node called, and so measures the distance
	roams  bool // the node may have moved, or be out of a client's reach

	id       uint64
	timer    timer
	gap      time.Duration
	giveUpAt time.Duration
	attempts uint32
	heard    bool // some reply has come
	firstAt  time.Duration
	sentAt   [rememberedAttempts]time.Duration
}

// run starts an errand.
func (m *Machine) run(e *errand) *errand {
	e.id, e.gap, e.firstAt, e.giveUpAt = m.newID(), unknownRetry, m.now.Mono, m.now.Mono+e.patience
	if d, ok := m.distance(e.to.Addr); ok {
		e.gap = max(minRetry, 4*d)
	}
	if e.maxGap == 0 {
		e.maxGap = maxRetry
	}
	e.gap = min(e.gap, max(e.patience/4, time.Millisecond))
	m.errands[e.id] = e
	m.attempt(e)
	return e
}

func (m *Machine) attempt(e *errand) {
	if m.now.Mono >= e.giveUpAt {
		if m.abandon(e); e.roams {
			m.detach(m.member) // a client's member may be the one that is silent
		}
		if e.failed != nil {
			e.failed()
		}
		return
	}
	f := e.frame()
	f.To, f.Call, f.Attempt = e.to.Name, e.id, e.attempts
	e.sentAt[e.attempts%rememberedAttempts] = m.now.Mono
	m.doubt(e.to.Addr, e.attempts)
	e.attempts++
	switch lost := e.roams && e.attempts > 2; {
	case lost && m.cfg.Client && e.attempts%2 == 1 && m.member != "":
		f.Cluster, f.From = m.cluster, m.cfg.Name
		m.transmit(m.member, e.in.query, m.relayed(&wire.Relay{To: e.to.Name}, f))
	case lost && !m.cfg.Client && e.attempts%4 == 3:
		m.track(e)
		fallthrough
	default:
		m.send(route{addr: e.to.Addr}, e.in, f)
	}
	m.after(&e.timer, min(e.gap, e.giveUpAt-m.now.Mono), func() { m.attempt(e) })
	e.gap = max(e.gap, min(e.gap*3/2, e.maxGap))
}

// track asks the roster whether an errand's node has a new address.
func (m *Machine) track(e *errand) {
	m.locate(e.to.Name, func(found []listing, _ error) {
		for _, l := range found {
			if l.Name == e.to.Name && !l.Silent {
				e.to.Addr = Addr(l.Addr)
			}
		}
	})
}

// abandon stops an errand, which may be nil or over already.
func (m *Machine) abandon(e *errand) {
	if e != nil {
		if e.in.followed() {
			m.traceSilence(e)
		}
		delete(m.errands, e.id)
		m.stop(&e.timer)
	}
}

func (m *Machine) onReply(l letter) {
	e := m.errands[l.Answers]
	if e == nil || l.Attempt >= e.attempts {
		return
	}
	if e.prompt && l.from.addr == e.to.Addr && e.to.Addr != m.cfg.Addr {
		m.observe(e.to.Addr, m.now.Mono-e.sent(l))
	}
	m.openShortcuts(l.from.addr, m.now.Mono-e.sent(l))
	e.giveUpAt, e.heard = m.now.Mono+e.patience, true
	if e.answered(l) {
		m.abandon(e)
	}
}

// sent returns a time no later than the sending that a reply answers.
func (e *errand) sent(reply letter) time.Duration {
	if e.attempts-reply.Attempt > rememberedAttempts {
		return e.firstAt
	}
	return e.sentAt[reply.Attempt%rememberedAttempts]
}

// order has a node do something that it answers with Done.
func (m *Machine) order(to Peer, patience time.Duration, frame func() *wire.Frame, done func(error)) {
	m.orderIn(scope{}, to, patience, frame, done)
}

func (m *Machine) orderIn(in scope, to Peer, patience time.Duration, frame func() *wire.Frame, done func(error)) {
	m.run(&errand{
		to: to, in: in, frame: frame, patience: patience, roams: to.Name != "",
		answered: func(l letter) bool {
			done(errorOf(l))
			return true
		},
		failed: func() { done(silence(to)) },
	})
}

func silence(p Peer) error {
	if p.Name == "" {
		return fmt.Errorf("%s %w", p.Addr, ErrSilent)
	}
	return fmt.Errorf("%s %w", p.Name, ErrSilent)
}

// A gather waits for several things to end, and joins their errors.
type gather struct {
	pending int
	errs    []error
	done    func(error)
}

// gathering returns a gather that waits at least until its own end is called once.
func gathering(done func(error)) *gather { return &gather{pending: 1, done: done} }

// add returns what to call when one more thing ends.
func (g *gather) add() func(error) {
	g.pending++
	return g.end
}

func (g *gather) end(err error) {
	if err != nil {
		g.errs = append(g.errs, err)
	}
	if g.pending--; g.pending == 0 {
		g.done(errors.Join(g.errs...))
	}
}
