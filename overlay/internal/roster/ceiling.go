package roster

// This file keeps the node's ceilings true, which package atlas gives to its heads.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/atlas"
	"github.com/gohard/go-hard/overlay/internal/rpc"
)

// maxHeldUp bounds the calls that wait for a withdrawal. Any more are dropped, and so made again.
const maxHeldUp = 4096

// heldUpFor bounds how long they wait, so that a node that is cut off from its heads still answers
// in time. Its owner then withholds what they free.
const heldUpFor = rpc.RoamingPatience - time.Second

// Promised reports whether a head may have a ceiling on what is free on this node.
func (r *Roster) Promised() bool { return slices.ContainsFunc(r.places, (*atlas.Map).Promised) }

// readRoom promises nothing new while a call waits for the last promise to be withdrawn.
func (r *Roster) readRoom() (room codec.Room, firm bool, until time.Duration) {
	if len(r.heldUp) > 0 {
		return nil, false, 0
	}
	return r.room()
}

// WithdrawCeiling takes back the node's ceiling, and reports whether more may come free here at once.
func (r *Roster) WithdrawCeiling() bool {
	for _, p := range r.places {
		p.Withdraw(r.loop.Now())
	}
	return len(r.heldUp) == 0 && !r.Promised()
}

// Free calls free, which may make more free here, once the node's ceiling is withdrawn.
func (r *Roster) Free(free func()) {
	switch {
	case r.WithdrawCeiling():
		free()
	case len(r.heldUp) == 0:
		r.loop.After(&r.holdingUp, heldUpFor, r.resume)
		fallthrough
	case len(r.heldUp) < maxHeldUp:
		r.heldUp = append(r.heldUp, free)
	}
}

// resume goes on with what has waited for a withdrawal.
func (r *Roster) resume() {
	r.loop.Stop(&r.holdingUp)
	for _, free := range r.heldUp {
		r.loop.Soon(free)
	}
	r.heldUp = nil
}

// Vouches reports whether a sweep that starts at one of the node's places may go by ceilings.
func (r *Roster) Vouches(place *atlas.Map) bool { return place.Vouches(r.loop.Now()) }
