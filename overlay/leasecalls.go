package overlay

// This file is what a caller can do with a lease.

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// ownerPatience is how long a caller waits for an owner, which may have moved.
const ownerPatience = 5 * time.Second

func isLost(err error) bool { return errors.Is(err, ErrLost) }

func asLost(err error) error {
	if isLost(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrLost, err)
}

func lienOf(handle *wire.Handle, holder uint64) *lien {
	h := &lien{id: LeaseID(ledger.IDOf(handle.Secret)), secret: handle.Secret, holder: holder}
	for _, w := range handle.Stakes {
		s := h.stakeOf(peerOf(w.Owner))
		for _, id := range w.Pieces {
			s.pieces = append(s.pieces, &piece{id: id})
		}
	}
	return h
}

// withHandle starts a call on the lease that a handle names.
func (m *Machine) withHandle(now Time, handle Handle, do func(Call, *lien)) Call {
	m.advance(now)
	call := Call(m.newID())
	if opened, err := handle.open(); err != nil {
		m.finish(Result{Call: call, Err: err})
	} else {
		do(call, lienOf(opened, 0))
	}
	return call
}

// Adopt makes this node a holder of a lease, beside any others. Its Result has the Lease.
func (m *Machine) Adopt(now Time, handle Handle) Call {
	return m.withHandle(now, handle, func(call Call, h *lien) {
		if h.holder = m.newID(); m.liens[h.id] != nil {
			h.holder = m.liens[h.id].holder
		}
		m.confirm(call, h, 0)
	})
}

// Renew extends a lease once, without holding it. A term of zero is the one that the
// lease was made with. Its Result has the Lease.
func (m *Machine) Renew(now Time, handle Handle, term time.Duration) Call {
	return m.withHandle(now, handle, func(call Call, h *lien) {
		if term != 0 && term < MinTerm {
			m.finish(Result{Call: call, Err: &codec.InputError{Message: fmt.Sprintf("the term is %v, but must be at least %v", term, MinTerm)}})
			return
		}
		m.confirm(call, h, term)
	})
}

func (m *Machine) confirm(call Call, h *lien, term time.Duration) {
	began, held := m.now.Mono, m.holds(h)
	m.adoptions++
	m.renewAll(h, term, func(err error) {
		if m.adoptions--; err == nil && held && !m.holds(h) {
			err = fmt.Errorf("%w: this node let it go while adopting it again", ErrLost)
		}
		if err == nil && h.ranOut(m.now.Mono) {
			err = fmt.Errorf("%w: its owners took longer than its term to answer", ErrLost)
		}
		if err != nil {
			m.finish(Result{Call: call, Err: err})
			return
		}
		m.finish(Result{Call: call, Lease: m.keep(h, began)})
	})
}

// Release ends this node's share of a lease, whether or not it holds it, and stops
// all renewals. If the Result is an error, the lease runs out its term at the owners
// that did not answer.
func (m *Machine) Release(now Time, handle Handle) Call {
	return m.withHandle(now, handle, func(call Call, h *lien) { m.letGo(call, h, wire.Release_MANNER_RELEASE, ErrReleased) })
}

// ReleaseLease is Release, for a lease whose state the caller has. It and Detach do nothing
// if that holding has ended, and this node has adopted the lease again since.
func (m *Machine) ReleaseLease(now Time, l *Lease) Call {
	return m.withLease(now, l, wire.Release_MANNER_RELEASE, ErrReleased)
}

// Detach ends this node's share of a lease, which runs out its term unless another
// process renews or adopts it.
func (m *Machine) Detach(now Time, l *Lease) Call {
	return m.withLease(now, l, wire.Release_MANNER_DETACH, ErrDetached)
}

func (m *Machine) withLease(now Time, l *Lease, manner wire.Release_Manner, why error) Call {
	m.advance(now)
	call, h := Call(m.newID()), m.liens[l.ID]
	switch {
	case h == nil:
		if h = lienOf(l.handle(), 0); l.boot == m.boot {
			h.holder = l.holder // it was lost, but its owners may not think so yet
		}
	case l.boot == m.boot && l.holder != h.holder, l.Detached && manner == wire.Release_MANNER_DETACH:
		m.finish(Result{Call: call})
		return call
	}
	m.letGo(call, h, manner, why)
	return call
}

func (m *Machine) letGo(call Call, h *lien, manner wire.Release_Manner, why error) {
	held := m.liens[h.id]
	if h == held && h.begun() && len(h.stakes) == 1 && h.stakes[0].owner == m.self() && !m.cfg.Client {
		// All of it is in this node's ledger, and only a booking's end must wait for a write.
		m.drop(h, why)
		m.ledger.ReleaseOwn(ledger.ID(h.id), &wire.Release{Holder: h.holder, Pieces: h.stakes[0].ids(), Manner: manner})
		m.finish(Result{Call: call})
		return
	}
	if held != nil {
		m.drop(held, why)
		for s, p := range h.pieces { // the handle may be older or newer than what is held
			if own := held.stakeOf(s.owner); own.pieceOf(p.id) == nil {
				own.pieces = append(own.pieces, p)
			}
		}
		h = held
	}
	all := gathering(func(err error) { m.finish(Result{Call: call, Err: err}) })
	for _, s := range h.stakes {
		msg := &wire.Release{Secret: h.secret, Holder: h.holder, Pieces: s.ids(), Manner: manner}
		m.order(s.owner, ownerPatience, func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Release{Release: msg}} }, all.add())
	}
	all.end(nil)
}

// Shrink gives back some of a held lease's resources. They are no longer the holder's from
// the moment of the call, and an owner that does not answer is told again with each
// renewal. Its Result has the Lease.
func (m *Machine) Shrink(now Time, lease LeaseID, resources []Resource) Call {
	m.advance(now)
	call, h := Call(m.newID()), m.liens[lease]
	if err := checkShrink(h, lease, resources); err != nil {
		m.finish(Result{Call: call, Err: err})
		return call
	}
	all := gathering(func(err error) {
		if isLost(err) {
			m.drop(h, err)
		}
		if m.liens[lease] != h {
			m.finish(Result{Call: call, Err: h.state.Err})
			return
		}
		m.shed(h)
		m.finish(Result{Call: call, Lease: m.publish(h), Err: err})
	})
	for s, p := range h.pieces {
		kept := slices.DeleteFunc(slices.Clone(p.resources), func(r Resource) bool { return r.among(resources) })
		if len(kept) < len(p.resources) {
			p.given = append(p.given, slices.DeleteFunc(slices.Clone(p.resources), func(r Resource) bool { return !r.among(resources) })...)
			p.resources, h.reshaped = kept, true
			m.giveBack(h, s, p, all.add())
		}
	}
	m.publish(h)
	all.end(nil)
	return call
}

// among reports whether a list has this very resource: several may be of one pool.
func (r Resource) among(list []Resource) bool {
	return slices.ContainsFunc(list, func(o Resource) bool {
		return o.ID == r.ID && o.Device == r.Device && o.Item == r.Item && o.Fence == r.Fence && slices.Equal(o.Copy, r.Copy)
	})
}

func checkShrink(h *lien, lease LeaseID, resources []Resource) error {
	if h == nil || !h.begun() {
		return fmt.Errorf("lease %v cannot shrink: it has ended, or not begun", lease)
	}
	for _, r := range resources {
		if !r.among(h.state.Resources) {
			return &codec.InputError{Message: fmt.Sprintf("lease %v has no resource %q", lease, r.ID)}
		}
	}
	if !slices.ContainsFunc(h.state.Resources, func(r Resource) bool { return !r.among(resources) }) {
		return &codec.InputError{Message: "a lease cannot shrink to nothing: release it instead"}
	}
	return nil
}

// giveBack tells an owner of all that a piece has given back.
func (m *Machine) giveBack(h *lien, s *stake, p *piece, done func(error)) {
	given, told := &wire.Piece{Id: p.id, Fence: p.fence}, len(p.given)
	for _, r := range p.given {
		given.Claims = append(given.Claims, r.claim())
	}
	msg := &wire.Shrink{Secret: h.secret, Holder: h.holder, Pieces: []*wire.Piece{given}}
	m.callOwner(h, s, ownerPatience, func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Shrink{Shrink: msg}} }, func(_ time.Duration, err error) {
		if err == nil {
			p.told = max(p.told, told)
		}
		done(err)
	})
}

// shed stops depending on owners that have nothing left of a lease. Their empty
// pieces run out by themselves.
func (m *Machine) shed(h *lien) {
	if m.adoptions == 0 { // any later one will find these empty
		h.shed = slices.DeleteFunc(h.shed, func(s shedPiece) bool { return s.told })
	}
	h.stakes = slices.DeleteFunc(h.stakes, func(s *stake) bool {
		s.pieces = slices.DeleteFunc(s.pieces, func(p *piece) bool {
			if len(p.resources) == 0 {
				h.shed = append(h.shed, shedPiece{pieceAt{s.owner.Name, p.id}, p.told == len(p.given)})
			}
			return len(p.resources) == 0
		})
		if len(s.pieces) == 0 {
			m.stop(&s.timer)
			m.abandon(s.renewal)
		}
		return len(s.pieces) == 0
	})
	h.reshaped = true
}
