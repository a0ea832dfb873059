package overlay

// This file is a holder's side of a lease: it keeps the lease alive, and knows until
// when it may be used. It talks to the owners directly, so it needs no head or origin.

import (
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// driftShare is the share of a term, as a divisor, that a holder gives up, so that
// its lease ends first even if its clock is 1% slow and the owner's 1% fast (rule 4).
const driftShare = 50

const (
	renewalsPerTerm = 3
	// A booking is looked at this often, in case the wall clock has jumped, and tried
	// this often once it is due.
	bookingWatch = time.Minute
	bookingRetry = 250 * time.Millisecond
)

// A lien is a lease that this node holds. Each has a share of its own at the owners, so a
// release that is still on its way cannot end the share of a later adoption.
type lien struct {
	id       LeaseID
	secret   []byte
	holder   uint64        // names its share; zero if it keeps none
	term     time.Duration // zero until an owner has said what it is
	stakes   []*stake
	expiry   timer
	state    Lease
	reshaped bool // its pieces have changed since state was made

	// The pieces that it has given back whole, and must not take up again from an adoption. The owner
	// frees them for good as soon as it hears, since the share that gave them up is the same.
	shed []shedPiece
}

type shedPiece struct {
	pieceAt
	told bool
}

func (h *lien) hasShed(owner Peer, p *piece) bool {
	return slices.ContainsFunc(h.shed, func(s shedPiece) bool { return s.pieceAt == pieceAt{owner.Name, p.id} })
}

// A stake is the part of a lease that one owner has.
type stake struct {
	owner   Peer
	pieces  []*piece
	timer   timer
	renewal *errand
}

type piece struct {
	id        uint32
	fence     uint64 // zero until it has begun
	start     int64
	deadline  time.Duration // zero until it has begun
	resources []Resource
	given     []Resource // those that it has given back
	told      int        // how many of them the owner has acknowledged
}

func (h *lien) pieces(yield func(*stake, *piece) bool) {
	for _, s := range h.stakes {
		for _, p := range s.pieces {
			if !yield(s, p) {
				return
			}
		}
	}
}

func (h *lien) begun() bool { return h.state.Deadline > 0 }

func (h *lien) stakeOf(owner Peer) *stake {
	for _, s := range h.stakes {
		if s.owner.Name == owner.Name {
			return s
		}
	}
	s := &stake{owner: owner}
	h.stakes = append(h.stakes, s)
	return s
}

func (s *stake) pieceOf(id uint32) *piece {
	for _, p := range s.pieces {
		if p.id == id {
			return p
		}
	}
	return nil
}

func (s *stake) ids() []uint32 {
	ids := make([]uint32, len(s.pieces))
	for i, p := range s.pieces {
		ids[i] = p.id
	}
	return ids
}

// takeLease begins holding what a request was granted, by grants sent no earlier
// than the time given, and ends the request's call.
func (m *Machine) takeLease(p *pending, answer *Answer, grants []*wire.Granted, sent time.Duration) {
	h := &lien{id: LeaseID(ledger.IDOf(p.secret)), secret: p.secret, holder: p.holder}
	for _, g := range grants {
		s := h.stakeOf(peerOf(g.Owner))
		for _, granted := range g.Pieces {
			s.pieces = append(s.pieces, &piece{id: granted.Id})
		}
		m.apply(h, s, g, sent)
	}
	if h.refresh(); h.begun() && m.now.Mono-sent < h.term/2 {
		m.handOver(p, answer, h, sent, nil)
		return
	}
	// Ask again: the grants were too long in coming to be sure of, or are bookings, which soon
	// lapse unless their owners hear that the caller has them.
	asked := m.now.Mono
	if m.confirming == nil {
		m.confirming = map[Call]func(error){}
	}
	m.confirming[p.call] = func(err error) {
		delete(m.confirming, p.call)
		m.handOver(p, answer, h, asked, err)
	}
	m.renewAll(h, 0, func(err error) {
		if err != nil {
			err = &Refusal{Reason: ErrIncomplete, Why: fmt.Sprintf("lease %v could not be confirmed: %v", h.id, err), Cost: answer.Cost}
		}
		if end := m.confirming[p.call]; end != nil {
			end(err)
		}
	})
}

// handOver gives a caller its new lease, or gives that back.
func (m *Machine) handOver(p *pending, answer *Answer, h *lien, renewed time.Duration, err error) {
	if err == nil && h.ranOut(m.now.Mono) {
		err = &Refusal{Reason: ErrIncomplete, Why: "the lease ran out before word of it arrived", Cost: answer.Cost}
	}
	if err == nil && p.ask.Grow != (LeaseID{}) && !m.holds(h) {
		err = fmt.Errorf("lease %v ended before it could grow", h.id)
	}
	if err != nil {
		for s, piece := range h.pieces {
			m.abortPiece(s.owner, h.secret, h.holder, piece.id, func(error) {})
		}
		m.finish(Result{Call: p.call, Err: err})
		return
	}
	answer.Resources = h.state.Resources
	m.finish(Result{Call: p.call, Answer: answer, Lease: m.keep(h, renewed)})
}

// holds reports whether the node holds a lease still, by the same share.
func (m *Machine) holds(h *lien) bool {
	held := m.liens[h.id]
	return held != nil && held.holder == h.holder
}

// keep starts renewing a lease, merged with any part of it that is held already, and
// returns its state. A detached lease is left to run out.
func (m *Machine) keep(h *lien, renewed time.Duration) *Lease {
	if h.holder == 0 {
		return h.snapshot()
	}
	whole := m.liens[h.id]
	if whole == nil {
		m.liens[h.id], whole = h, h
	}
	for _, s := range h.stakes {
		if s.pieces = slices.DeleteFunc(s.pieces, func(p *piece) bool { return whole.hasShed(s.owner, p) }); len(s.pieces) == 0 {
			continue
		}
		own := whole.stakeOf(s.owner)
		for _, p := range s.pieces {
			if own.pieceOf(p.id) == nil {
				own.pieces, whole.reshaped = append(own.pieces, p), true
			}
		}
		if !own.timer.running() || own.timer.at > renewed+whole.term/renewalsPerTerm {
			m.renewLater(whole, own, renewed)
		}
	}
	return m.publish(whole)
}

// apply takes an owner's acknowledgement of a frame sent no earlier than the time given.
func (m *Machine) apply(h *lien, s *stake, g *wire.Granted, sent time.Duration) {
	for _, acked := range g.Pieces {
		p := s.pieceOf(acked.Id)
		if p == nil {
			continue
		}
		if h.term == 0 {
			h.term = time.Duration(acked.Asked)
		}
		h.reshaped = m.revise(p, g, acked) || h.reshaped
		p.start = int64(acked.Start)
		if term := time.Duration(acked.Term); term > 0 {
			p.fence, p.deadline = acked.Fence, max(p.deadline, sent+term-term/driftShare)
		}
	}
}

// revise brings a piece's resources up to date, and reports whether they may have changed. Once it
// has begun it can only lose some, so acknowledgements may come in any order. What is left keeps
// the ids that it had, even if the owner has since numbered its devices anew.
func (m *Machine) revise(p *piece, g *wire.Granted, acked *wire.Piece) bool {
	if p.fence == 0 {
		p.resources = m.appendResources(nil, g, acked)
		sortResources(p.resources)
		return true
	}
	gone := func(r Resource) bool { return !ledger.Among(r.claim(), acked.Claims) }
	if acked.Revision == ledger.Unshrunk || !slices.ContainsFunc(p.resources, gone) {
		return false
	}
	p.resources = slices.DeleteFunc(slices.Clone(p.resources), gone)
	return true
}

// refresh brings the lease's state up to date.
func (h *lien) refresh() {
	state := &h.state
	state.ID, state.Deadline, state.Detached, state.secret, state.holder = h.id, Never, h.holder == 0, h.secret, h.holder
	for _, p := range h.pieces {
		state.Deadline, state.Start = min(state.Deadline, p.deadline), max(state.Start, p.start)
	}
	if !h.reshaped && state.pieces != nil {
		return
	}
	state.Resources, state.pieces, h.reshaped = nil, nil, false
	for s, p := range h.pieces {
		if state.pieces = append(state.pieces, ownedPiece{s.owner, p.id}); state.Resources == nil {
			state.Resources = slices.Clip(p.resources) // which are sorted, and never changed in place
		} else {
			state.Resources = append(state.Resources, p.resources...)
		}
	}
	if len(state.pieces) > 1 {
		sortResources(state.Resources)
	}
}

// ranOut reports whether the lease has begun, and has passed its deadline.
func (h *lien) ranOut(now time.Duration) bool {
	h.refresh()
	return h.begun() && h.state.Deadline <= now
}

func (h *lien) snapshot() *Lease {
	h.refresh()
	return new(h.state)
}

// publish tells the driver of a lease's state, and has the lease end at its deadline.
func (m *Machine) publish(h *lien) *Lease {
	h.state.boot = m.boot
	state := h.snapshot()
	m.batch.Leases = append(m.batch.Leases, *state)
	var first *stake
	deadline := Never
	for s, p := range h.pieces {
		if p.deadline > 0 && p.deadline < deadline {
			first, deadline = s, p.deadline
		}
	}
	if first != nil {
		m.after(&h.expiry, deadline-m.now.Mono, func() {
			m.drop(h, fmt.Errorf("%w: %s did not renew it in time, or its resources are booked", ErrLost, first.owner.Name))
		})
	}
	return state
}

// drop stops holding a lease. Its owners are not told.
func (m *Machine) drop(h *lien, why error) {
	if m.liens[h.id] != h {
		return
	}
	delete(m.liens, h.id)
	m.stop(&h.expiry)
	for _, s := range h.stakes {
		m.stop(&s.timer)
		m.abandon(s.renewal)
	}
	h.state.Deadline, h.state.Err = 0, why
	m.batch.Leases = append(m.batch.Leases, h.state)
}

// renewLater sets the time of a stake's next renewal.
func (m *Machine) renewLater(h *lien, s *stake, renewed time.Duration) {
	wait := renewed + h.term/renewalsPerTerm - m.now.Mono
	if at := slices.IndexFunc(s.pieces, func(p *piece) bool { return p.deadline == 0 }); at >= 0 {
		if wait = min(time.Duration(s.pieces[at].start-m.now.Wall), bookingWatch); wait <= 0 {
			wait = min(bookingRetry, h.term/renewalsPerTerm)
		}
	}
	m.after(&s.timer, wait, func() {
		m.abandon(s.renewal)
		s.renewal = m.renew(h, s, h.term, max(h.term, callPatience), func(sent time.Duration, err error) {
			switch {
			case err == nil:
				for _, p := range s.pieces {
					if p.told < len(p.given) {
						m.giveBack(h, s, p, func(error) {})
					}
				}
				m.renewLater(h, s, sent)
				m.publish(h)
			case isLost(err) || h.state.Start > 0 && !h.begun() && m.now.Wall > h.state.Start+int64(h.term):
				m.drop(h, asLost(err))
			default:
				m.renewLater(h, s, m.now.Mono)
			}
		})
	})
}

// renew asks one owner to extend its stake, and reports when the frame that it
// acknowledged was sent.
func (m *Machine) renew(h *lien, s *stake, term, patience time.Duration, done func(time.Duration, error)) *errand {
	msg := &wire.Renew{Secret: h.secret, Holder: h.holder, Term: int64(term)}
	for _, p := range s.pieces {
		msg.Pieces = append(msg.Pieces, &wire.Piece{Id: p.id, Fence: p.fence})
	}
	return m.callOwner(h, s, patience, func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Renew{Renew: msg}} }, done)
}

// callOwner makes a call that an owner answers with Granted.
func (m *Machine) callOwner(h *lien, s *stake, patience time.Duration, frame func() *wire.Frame, done func(time.Duration, error)) *errand {
	e := &errand{to: s.owner, frame: frame, patience: patience, roams: true, maxGap: min(max(patience/30, minRetry), 2*time.Second)}
	e.failed = func() { done(0, silence(s.owner)) }
	e.answered = func(l letter) bool {
		g := l.GetGranted()
		switch {
		case g == nil:
			return false
		case g.Lost != "":
			done(0, fmt.Errorf("%w: %s says that %s", ErrLost, s.owner.Name, g.Lost))
		default:
			if addr := Addr(g.Owner.GetAddr()); addr != s.owner.Addr {
				s.owner.Addr, h.reshaped = addr, true
			}
			m.apply(h, s, g, e.sent(l))
			done(e.sent(l), nil)
		}
		return true
	}
	return m.run(e)
}

// renewAll renews every stake of a lease, once.
func (m *Machine) renewAll(h *lien, term time.Duration, done func(error)) {
	all := gathering(done)
	for _, s := range h.stakes {
		end := all.add()
		m.renew(h, s, term, ownerPatience, func(_ time.Duration, err error) { end(err) })
	}
	all.end(nil)
}
