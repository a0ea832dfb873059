package overlay

// This file gives back what a request does not keep. A grant is undone by a release, which is
// repeated until it is acknowledged. A hold is declined once, since it soon lapses anyway.

import (
	"slices"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// abort undoes whatever grants the request's plan may have had.
func (m *Machine) abort(r *request) {
	p := r.plan
	r.plan = nil
	switch {
	case p == nil && r.phase == Granting:
		m.undo(r, m.self(), r.piece)
	case p != nil && p.piece != 0:
		for _, s := range p.shares {
			s.stock.Held = nil // a grant ends the holds
			m.undo(r, s.Peer, p.piece)
		}
	}
}

func (m *Machine) undo(r *request, owner Peer, piece uint32) {
	r.aborting++
	msg := &wire.Release{Secret: r.Secret, Holder: r.Terms.Holder, Pieces: []uint32{piece}}
	m.recall(scope{query: Call(r.Id)}, owner, msg, func(error) { r.aborting-- })
}

// abortPiece releases a piece that no caller was given.
func (m *Machine) abortPiece(owner Peer, secret []byte, holder uint64, piece uint32, done func(error)) {
	m.recall(scope{}, owner, &wire.Release{Secret: secret, Holder: holder, Pieces: []uint32{piece}}, done)
}

// recall is abortPiece, at the cost of a request.
func (m *Machine) recall(in scope, owner Peer, msg *wire.Release, done func(error)) {
	m.orderIn(in, owner, callPatience, func() *wire.Frame { return &wire.Frame{Body: &wire.Frame_Release{Release: msg}} }, done)
}

func (r *request) noteHolder(p Peer) {
	if !slices.Contains(r.holders, p) {
		r.holders = append(r.holders, p)
	}
}

// declineAll gives back whatever the request holds, or was pledged and does not keep.
func (m *Machine) declineAll(r *request) {
	m.forswear(r)
	m.declineBut(r, func(string) bool { return false })
}

// declineBut gives back what the request holds, except at some owners.
func (m *Machine) declineBut(r *request, keep func(name string) bool) {
	r.holders = slices.DeleteFunc(r.holders, func(p Peer) bool {
		if keep(p.Name) {
			return false
		}
		if o := r.byName[p.Name]; o != nil {
			o.stock.Held = nil
		}
		m.decline(p, scope{query: Call(r.Id)}, r.holdSerial)
		return true
	})
}

// decline gives back a hold. If the frame is lost, the hold soon lapses.
func (m *Machine) decline(owner Peer, in scope, serial uint32) {
	m.post(route{addr: owner.Addr}, in, &wire.Frame{Body: &wire.Frame_Decline{Decline: &wire.Decline{Serial: serial}}}, false)
}
