package overlay

// This file turns a fit into holds and grants at its owners, all or nothing.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/query"
)

const (
	// maxAttempts bounds the plans that one pass of searching may lose to rivals.
	maxAttempts = 32
	// acceptGrace is how long after its hold lapses an offer may still be accepted.
	acceptGrace = time.Minute
)

// A commitment is what a request has asked of its owners.
type commitment struct {
	plan       *plan
	attempts   int
	holders    []Peer // the nodes that may hold something for it
	holdSerial uint32
	aborting   int           // owners that may still have a piece of a failed plan
	sentAt     time.Duration // no later than the first grant that counts
	winner     Peer          // the owner that settled it
	spurned    []string      // those that did so too late, and whose pieces are being undone
	pledges
}

// A plan is a fit, by owner.
type plan struct {
	shares  []*planShare
	pledges []*pledge // what it needs beside them
	exact   bool
	latency query.Latency
	piece   uint32 // zero until grants are sent
	pending int
}

type planShare struct {
	*owner
	claims  []*wire.Claim
	unheld  bool // some of it is not held yet
	granted *wire.Granted
}

func (r *request) planOf(fit query.Fit, stocks []query.Stock) *plan {
	p := &plan{exact: fit.Exact, latency: fit.Latency}
	byStock := map[int]*planShare{}
	taken := map[[3]int]codec.Amount{}
	for _, pick := range fit.Picks {
		share := byStock[pick.Stock]
		if share == nil {
			share = &planShare{owner: r.owners[pick.Stock]}
			byStock[pick.Stock], p.shares = share, append(p.shares, share)
		}
		share.claims = append(share.claims, share.claimOf(pick))
		unit, held := [3]int{pick.Stock, pick.Vnode, pick.Unit}, stocks[pick.Stock].Held
		taken[unit] += pick.Amount
		share.unheld = share.unheld || held == nil || held[pick.Vnode][pick.Unit] < taken[unit]
	}
	return p
}

func (p *plan) has(name string) bool {
	return slices.ContainsFunc(p.shares, func(s *planShare) bool { return s.Name == name })
}

// reply describes a plan, by its grants where it has any.
func (p *plan) reply() *wire.MainReply {
	reply := &wire.MainReply{Status: wire.Status_STATUS_OK, Latency: int64(p.latency.Worst), LatencyBasis: uint32(p.latency.Basis)}
	for _, pl := range p.pledges {
		reply.Owners = append(reply.Owners, pl.Granted)
	}
	for _, s := range p.shares {
		g := s.granted
		if g == nil {
			g = &wire.Granted{Owner: s.wire(), Host: s.bytes, Pieces: []*wire.Piece{{Claims: s.claims}}}
		}
		reply.Owners = append(reply.Owners, g)
	}
	return reply
}

// proceed acts on a fit.
func (m *Machine) proceed(r *request, fit query.Fit) {
	m.stopSearches(r, Enough)
	p := r.planOf(fit, r.stocks())
	r.plan = p
	if r.Mode == wire.Mode_MODE_FIND {
		m.end(r, p.reply())
		return
	}
	if m.usePledges(r, p); r.passes == 0 {
		m.declineBut(r, p.has)
	}
	unheld := slices.ContainsFunc(p.shares, func(s *planShare) bool { return s.unheld })
	switch {
	case r.Mode == wire.Mode_MODE_DISCOVER:
		m.hold(r, wire.Obstacle_OBSTACLE_OFFER, m.present)
	case len(p.shares) == 0:
		m.granted(r)
	case unheld && len(p.shares) > 1:
		m.hold(r, wire.Obstacle_OBSTACLE_HOLD, m.grant)
	default:
		m.grant(r)
	}
}

// hold has every owner of the plan hold its share, and goes on if they all do.
func (m *Machine) hold(r *request, as wire.Obstacle, then func(*request)) {
	m.shift(r, Holding)
	p := r.plan
	for _, s := range p.shares {
		if s.unheld || as == wire.Obstacle_OBSTACLE_OFFER {
			r.noteHolder(s.Peer)
			m.askShare(r, s, m.holdFrame(r, as, s.claims, p.exact), then)
		}
	}
}

// holdFrame returns the frame that replaces what a request holds at an owner.
func (m *Machine) holdFrame(r *request, as wire.Obstacle, claims []*wire.Claim, exact bool) func() *wire.Frame {
	r.holdSerial++
	h := &wire.Hold{Terms: r.Terms, Claims: claims, Exact: exact, As: as, Request: r.Request, Serial: r.holdSerial}
	if as == wire.Obstacle_OBSTACLE_WAITER {
		h.Origin = m.self().wire()
	}
	return func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Hold{Hold: h}} }
}

// grant asks every owner of the plan for its piece of the lease.
func (m *Machine) grant(r *request) {
	m.shift(r, Granting)
	p := r.plan
	p.piece, r.sentAt = uint32(m.newID()), m.now.Mono
	for _, s := range p.shares {
		g := &wire.Grant{
			Terms: r.Terms, Piece: p.piece, Claims: s.claims, Exact: p.exact, Ticket: s.offer.Ticket,
			Shared: len(p.shares)+len(p.pledges) > 1, Request: r.Request,
		}
		m.askShare(r, s, func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Grant{Grant: g}} }, m.granted)
	}
}

// askShare makes one call of a round. The round goes on when all have agreed, and
// fails as soon as one has not.
func (m *Machine) askShare(r *request, s *planShare, frame func() *wire.Frame, then func(*request)) {
	p := r.plan
	p.pending++
	r.errands = append(r.errands, m.run(&errand{
		to: s.Peer, in: r.in, frame: frame, patience: callPatience,
		answered: func(l letter) bool {
			if o := l.GetOffer(); o != nil {
				m.keepOffer(r, o, nil)
			}
			s.granted = l.GetGranted()
			if s.granted == nil && (l.GetOffer() == nil || l.GetOffer().Refused) {
				m.retry(r)
			} else if p.pending--; p.pending == 0 {
				then(r)
			}
			return true
		},
		failed: func() {
			r.dropOwner(s.Name)
			m.retry(r)
		},
	}))
}

// granted ends a request all of whose owners have acknowledged.
func (m *Machine) granted(r *request) {
	r.holders = slices.DeleteFunc(r.holders, func(p Peer) bool { return r.plan.has(p.Name) })
	for _, p := range r.plan.pledges {
		p.fate, r.sentAt = redeemed, r.began.Mono
	}
	m.end(r, r.plan.reply())
}

// retry drops a plan that has failed, and looks for another.
func (m *Machine) retry(r *request) {
	m.shift(r, Searching)
	m.abort(r)
	r.refitAt = 0
	if r.attempts++; r.attempts%maxAttempts == 0 || r.timedOut && r.attempts%2 == 0 {
		m.giveUp(r, &wire.MainReply{
			Status: wire.Status_STATUS_INCOMPLETE, SilentHosts: r.silent,
			Why: "whatever was found was taken, or its owner fell silent, before it could be granted",
		})
		r.resting = true
		return
	}
	m.evaluateSoon(r)
}

// present shows a Discover's caller what is held for it.
func (m *Machine) present(r *request) {
	m.shift(r, Offered)
	m.stop(&r.deadline)
	m.after(&r.timer, OfferTerm+acceptGrace, func() { m.end(r, &wire.MainReply{Status: wire.Status_STATUS_CANCELLED}) })
	reply := r.plan.reply()
	r.span.outcome(reply)
	r.span.end()
	reply.Messages, reply.Path = r.frames, r.steps
	r.done(reply, 0)
}

func (m *Machine) accept(r *request) {
	r.Mode, r.timedOut = wire.Mode_MODE_RESERVE, false
	r.span = m.begin(r.in, "accept")
	r.in = r.span.within(r.in)
	m.limitTime(r)
	m.grant(r)
}
