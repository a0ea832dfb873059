package holder

// This file begins holding: what a request was granted, or a lease that a handle names.

import (
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// leastLeft is the least of a new lease that is worth handing over, since it takes a moment to reach the caller.
const leastLeft = lease.MinTerm / 10

// Grants is what one request was granted.
type Grants struct {
	Request uint64
	ID      lease.ID
	Secret  []byte
	Share   uint64 // zero for a detached lease
	Grows   bool   // they are to be added to a lease that is held
	Owners  []*wire.Granted
	Sent    time.Duration // no later than the sending of any frame that asked for them
}

// An UnconfirmedError says that grants came too late to be sure of, and were given back.
type UnconfirmedError struct{ Why string }

func (e *UnconfirmedError) Error() string { return e.Why }

// Take begins holding what a request was granted. Done gets what that adds, and the whole lease.
// After an error, all of it has been given back.
func (h *Holder) Take(g Grants, done func(added, whole State, err error)) {
	l := newHeld(g.ID, g.Secret, g.Share)
	for _, granted := range g.Owners {
		o := l.ownerOf(rpc.PeerOf(granted.Owner))
		for _, p := range granted.Pieces {
			o.pieces = append(o.pieces, &piece{Piece: Piece{ID: p.GetId()}})
		}
		l.apply(o, granted, g.Sent)
	}
	now := h.loop.Now()
	if h.refresh(l); l.begun() && now-g.Sent < l.term/2 {
		done(h.handOver(l, g.Grows, g.Sent, nil))
		return
	}
	// Ask again: the grants were too long in coming to be sure of, or are bookings, which soon
	// lapse unless their owners hear that the caller has them.
	if h.confirming == nil {
		h.confirming = map[uint64]func(error){}
	}
	request, grows := g.Request, g.Grows
	h.confirming[request] = func(err error) {
		delete(h.confirming, request)
		done(h.handOver(l, grows, now, err))
	}
	h.renewAll(l, 0, func(err error) {
		if err != nil {
			err = &UnconfirmedError{fmt.Sprintf("lease %x could not be confirmed: %v", l.ID, err)}
		}
		h.Cancel(request, err)
	})
}

// Cancel ends a Take that is still under way, with an error.
func (h *Holder) Cancel(request uint64, err error) {
	if end := h.confirming[request]; end != nil {
		end(err)
	}
}

// handOver keeps new pieces, or gives them back.
func (h *Holder) handOver(l *held, grows bool, renewed time.Duration, err error) (added, whole State, _ error) {
	switch spent := h.ranOut(l) || l.begun() && l.Deadline-h.loop.Now() < leastLeft; {
	case err != nil:
	case spent && l.Evicted:
		err = &UnconfirmedError{"the lease was pre-empted before word of it arrived"}
	case spent:
		err = &UnconfirmedError{"the lease ran out before word of it arrived"}
	case grows && !h.holds(l):
		err = fmt.Errorf("lease %x ended before it could grow", l.ID)
	default:
		added = l.State
		return added, h.keep(l, renewed), nil
	}
	h.letGo(l, wire.Release_MANNER_RELEASE, func(error) {})
	return State{}, State{}, err
}

// Growth returns the state and the term of a lease that may take more pieces.
func (h *Holder) Growth(id lease.ID) (State, time.Duration, error) {
	switch l := h.leases[id]; {
	case l == nil || !l.begun():
		return State{}, 0, fmt.Errorf("lease %x cannot grow: it has ended, or not begun", id)
	case slices.ContainsFunc(l.owners, func(o *owner) bool { return len(o.pieces) >= lease.MaxPieces }):
		return State{}, 0, fmt.Errorf("lease %x cannot grow more than %d times at one owner", id, lease.MaxPieces)
	default:
		return l.State, l.term, nil
	}
}

// Adopt makes this node a holder of a lease, beside any others. It takes over from the earlier runs on
// its own store, which must be dead for this one to have that.
func (h *Holder) Adopt(handle *wire.Handle, done func(State, error)) {
	if h.cfg.Store == 0 {
		h.confirm(h.adoptionOf(handle), 0, done)
	} else {
		h.takeOver(handle, h.isOfStore, done)
	}
}

func (h *Holder) adoptionOf(handle *wire.Handle) *held {
	l := heldOf(handle, h.NewShare())
	if kept := h.leases[l.ID]; kept != nil {
		l.Share = kept.Share
	}
	return l
}

// TakeOver is Adopt, for a caller that knows every other process that holds the lease to be dead. It then
// detaches their shares for them, by name, so that a late frame cannot touch a later holder's (rule 3).
func (h *Holder) TakeOver(handle *wire.Handle, done func(State, error)) {
	h.takeOver(handle, func(uint64) bool { return true }, done)
}

func (h *Holder) takeOver(handle *wire.Handle, dead func(share uint64) bool, done func(State, error)) {
	l := h.adoptionOf(handle)
	for _, o := range l.owners {
		o.takingOver = true
	}
	h.confirm(l, 0, func(s State, err error) {
		for _, o := range l.owners {
			for _, share := range o.holders {
				if err == nil && dead(share) && share != s.Share && !slices.Contains(h.adoptions, share) {
					h.tell(o.Peer, l.ID, &wire.Release{Secret: l.Secret, Holder: share, Pieces: o.ids(), Manner: wire.Release_MANNER_DETACH}, func(error) {})
				}
			}
			o.takingOver, o.holders = false, nil
		}
		done(s, err)
	})
}

// Renew extends a lease once, without holding it. A term of zero is the one that it was made with.
func (h *Holder) Renew(handle *wire.Handle, term time.Duration, done func(State, error)) {
	h.confirm(heldOf(handle, 0), term, done)
}

func (h *Holder) confirm(l *held, term time.Duration, done func(State, error)) {
	began, holding := h.loop.Now(), h.holds(l)
	h.adoptions = append(h.adoptions, l.Share)
	h.renewAll(l, term, func(err error) {
		at := slices.Index(h.adoptions, l.Share)
		h.adoptions = slices.Delete(h.adoptions, at, at+1)
		switch {
		case err != nil:
			done(State{}, err)
		case holding && !h.holds(l):
			done(State{}, fmt.Errorf("%w: this node let it go while adopting it again", ErrLost))
		case h.ranOut(l):
			done(State{}, fmt.Errorf("%w: its owners took longer than its term to answer", ErrLost))
		default:
			h.stopTrying(l.ID)
			done(h.keep(l, began), nil)
		}
	})
}
