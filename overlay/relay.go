package overlay

import "github.com/gohard/go-hard/overlay/internal/wire"

// maxRelaying bounds the bytes of the frames that wait to be passed on.
const maxRelaying = 16 << 20

// relayed wraps a frame that goes by way of a member.
func (m *Machine) relayed(r *wire.Relay, f *wire.Frame) *wire.Frame {
	r.Frame = wire.Encode(f)
	return &wire.Frame{Cluster: m.cluster, Body: &wire.Frame_Relay{Relay: r}}
}

// onRelay handles any of the three legs between a client and an owner that it
// cannot dial: to the member, on to the owner, and back through the member.
func (m *Machine) onRelay(l letter, r *wire.Relay) {
	switch {
	case m.cfg.Client || l.from.client != "":
	case r.GetTo() != "":
		if relayable(r.Frame) {
			m.passOn(l, r)
		}
	case l.access < MemberAccess || r.GetRole() > uint32(OperatorAccess):
	case r.GetRole() != 0:
		// Members are trusted not to lie, so the client has the role that its member saw.
		m.open(route{l.from.addr, r.Client}, Access(r.Role), r.Frame)
	default:
		var inner wire.Frame
		if inner.UnmarshalVT(r.GetFrame()) == nil {
			m.transmit(Addr(r.Client), 0, &inner)
		}
	}
}

// relayable reports whether a frame is one that a client sends to an owner.
func relayable(frame []byte) bool {
	var f wire.Frame
	if f.UnmarshalVT(frame) != nil {
		return false
	}
	return f.GetRenew() != nil || f.GetRelease() != nil || f.GetShrink() != nil || f.GetDrain() != nil || f.GetRevoke() != nil
}

// passOn sends a client's frame to an owner, but only to one that is a member:
// a client cannot have a member dial an address of its choosing.
func (m *Machine) passOn(l letter, r *wire.Relay) {
	size := r.SizeVT()
	if m.relaying+size > maxRelaying {
		return // it will be asked again
	}
	m.relaying += size
	m.locate(r.To, func(found []listing, _ error) {
		m.relaying -= size
		for _, owner := range found {
			if owner.Name == r.To {
				onward := &wire.Relay{Client: string(l.from.addr), Role: uint32(l.access), Frame: r.Frame}
				if owner.Name == m.cfg.Name {
					m.open(l.from, l.access, r.Frame)
				} else {
					m.send(route{addr: Addr(owner.Addr)}, scope{}, &wire.Frame{Body: &wire.Frame_Relay{Relay: onward}})
				}
				return
			}
		}
	})
}
