package client

// This file tells a late copy of a request that may wait from a new one. As a waiter, a copy could
// pre-empt a lease or be granted one for nobody. It is turned back, and a client that still wants it asks anew.

import "github.com/gohard/go-hard/overlay/internal/wire"

// maxSessions is how many sessions a member remembers the forgotten requests of. It keeps up to twice that.
const maxSessions = 1 << 14

// forgotten has, for each session, the latest sending of any request that the member may have had and no longer knows.
type forgotten struct{ newer, older map[uint64]uint64 }

func (f *forgotten) upTo(session uint64) uint64 { return max(f.newer[session], f.older[session]) }

func (f *forgotten) note(session, sending uint64) {
	if sending <= f.upTo(session) {
		return
	}
	if f.newer == nil || len(f.newer) >= maxSessions {
		f.newer, f.older = map[uint64]uint64{}, f.newer
	}
	f.newer[session] = sending
}

// mayBeLate reports whether a request that is not known here may have been, in this run or an earlier one.
func (v *Server) mayBeLate(msg *wire.MainQuery) bool {
	return msg.Boot != 0 && !msg.AtOnce && (msg.Boot != v.loop.Boot() || msg.Sending <= v.forgotten.upTo(msg.Session))
}

// forget drops whatever service a request has.
func (v *Server) forget(id uint64) {
	if s := v.services[id]; s != nil {
		v.forgotten.note(s.session, s.sending)
		delete(v.services, id)
	}
}
