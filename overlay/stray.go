package overlay

// This file is for grants that their origin did not ask for by name, which are settlements
// and pledges, and that it hears of late or not at all.

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// remindAfter is how long after such a grant its owner tells the origin again.
const remindAfter = 2 * time.Second

// A pieceAt names one owner's piece of a lease.
type pieceAt struct {
	owner string
	piece uint32
}

// remind tells an origin of a piece once more, in case the first word was lost. That is worth
// a frame only if the piece would otherwise be out of use for long.
func (m *Machine) remind(a ledger.Asker, piece uint32, origin Peer) {
	if origin == m.self() || time.Duration(a.Term) <= DefaultTerm && a.Start == 0 {
		return
	}
	m.after(&timer{}, remindAfter, func() {
		if receipt, ok := m.ledger.Repeat(a.Lease, piece); ok {
			m.acknowledge(receipt, scope{query: Call(a.Query)}, nil, func(in scope, f *wire.Frame) { m.send(route{addr: origin.Addr}, in, f) })
		}
	})
}

// abortStray undoes a piece that was granted to a request which has ended without it. If the
// request is forgotten, the piece is left to run out.
func (m *Machine) abortStray(id Call, owner *wire.Peer, piece uint32) {
	f := m.history.find(id)
	switch {
	case f == nil || f.secret == nil:
	case piece == f.piece && f.winner.Name != owner.GetName(),
		isPledge(f.piece, piece) && !slices.Contains(f.redeemed, pieceAt{owner.GetName(), piece}):
		m.recall(scope{query: id}, peerOf(owner), &wire.Release{Secret: f.secret, Holder: f.holder, Pieces: []uint32{piece}}, func(error) {})
	}
}

// lastWrite returns the batch of the last settlement or pledge that a request has here. Nothing
// may say that those resources are taken until the origin can be told that they are its own.
func (m *Machine) lastWrite(a ledger.Asker) uint64 {
	receipt, _ := m.ledger.Repeat(a.GetLease(), a.GetPiece())
	batch := receipt.Batch
	for receipt := range m.pledgesTo(a) {
		batch = max(batch, receipt.Batch)
	}
	return batch
}
