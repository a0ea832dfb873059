package ledger

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Why a lease cannot be renewed.
const (
	lostUnknown  = "it has expired, or was released or revoked"
	lostReleased = "it was released"
	lostCrowded  = "too many processes hold it"
	lostGarbled  = "its pieces are too many, or repeated"
	lostBooked   = "its resources are booked from now"
	lostDoubted  = "it is in quarantine, and renews a lease only for those who hold it already"
)

// MaxPieces bounds the pieces of one lease at one owner.
const MaxPieces = 1024

// pieces returns a lease's entries, or the reason that one cannot be used. A holder shows the
// fence of each that it has seen begin.
func (l *Ledger) pieces(secret []byte, asked []*wire.Piece) ([]*entry, string) {
	if len(asked) > MaxPieces {
		return nil, lostGarbled
	}
	id := IDOf(secret)
	entries := make([]*entry, len(asked))
	for i, p := range asked {
		switch entries[i] = l.entries[pieceKey{id, p.GetId()}]; {
		case entries[i] == nil:
			return nil, lostUnknown
		case entries[i].Ended:
			return nil, lostReleased
		case p.GetFence() != 0 && p.GetFence() != entries[i].Fence: // it ended, and a late request had it granted anew (rule 2)
			return nil, lostUnknown
		case p.GetFence() == 0 && !entries[i].Booked && l.Quarantined(): // it may have been given back since (rule 6)
			return nil, lostDoubted
		case slices.Contains(entries[:i], entries[i]):
			return nil, lostGarbled
		}
	}
	return entries, ""
}

// Renew extends a holder's share in pieces of a lease, adding the share if it is
// new (rule 3). It confirms a booking, and begins one whose time has come (rule 8).
func (l *Ledger) Renew(msg *wire.Renew) Receipt {
	entries, lost := l.pieces(msg.Secret, msg.Pieces)
	receipt := Receipt{Lost: lost}
	for i, e := range entries {
		known := msg.Pieces[i].GetFence() != 0
		term, lost := l.renew(e, msg, known)
		if lost != "" {
			return Receipt{Lost: lost}
		}
		// Revisions are not compared, since a store that was imported may give one out twice.
		receipt.Pieces = append(receipt.Pieces, e.piece(term, !known || e.Revision > Unshrunk))
		receipt.Batch = max(receipt.Batch, e.reliesOn(msg.Holder, term))
	}
	return receipt
}

// renew returns the term that one entry gets, which is zero for a booking, or why it gets none.
// The entry is known if the holder has seen it begin.
func (l *Ledger) renew(e *entry, msg *wire.Renew, known bool) (term time.Duration, lost string) {
	founded, joined := e.Booked && l.begin(e) || e.Provisional, false
	e.Provisional, e.doubted = false, 0
	if !e.Booked {
		e.shares = slices.DeleteFunc(e.shares, func(s share) bool { return s.until <= l.now })
		switch term = l.termFor(e, time.Duration(msg.Term)); {
		case term == 0 && known: // the deadline that the holder has stands (rule 4)
		case term == 0:
			lost = lostBooked
		case len(e.shares) >= maxShares && e.shareOf(msg.Holder) < 0:
			term, lost = 0, lostCrowded
		default:
			joined = e.extend(msg.Holder, l.now+term)
		}
	}
	if l.reschedule(e); founded || joined || int64(term) > e.Longest {
		e.Longest = max(e.Longest, int64(term))
		l.save(e)
	}
	if founded {
		e.basis = e.batch
	}
	if joined {
		e.shares[e.shareOf(msg.Holder)].batch = e.batch
	}
	return term, lost
}

// reliesOn returns the batch without which a restart would not honour a renewal. It leaves
// out what others have queued, so that a full disk does not cost a holder its lease.
func (e *entry) reliesOn(holder uint64, term time.Duration) uint64 {
	if int64(term) > e.Asked {
		return e.batch
	}
	if i := e.shareOf(holder); i >= 0 {
		return max(e.basis, e.shares[i].batch)
	}
	return e.basis
}

// termFor caps a term by MaxTerm (rule 6), and at the start of any booking that
// needs the entry's resources (rule 8), but not within the time that was booked for the entry itself.
func (l *Ledger) termFor(e *entry, asked time.Duration) time.Duration {
	if asked <= 0 {
		asked = time.Duration(e.Asked)
	}
	term := min(asked, l.cfg.MaxTerm)
	for _, b := range l.bookings {
		if b.overlaps(l.wall, int64(term)) && l.crowdsOut(e, b) {
			term = max(0, time.Duration(int64(b.Start)-l.wall))
		}
	}
	return max(term, min(asked, l.cfg.MaxTerm, time.Duration(int64(e.Start)+e.Asked-l.wall)))
}

// crowdsOut reports whether a booking would lack anything at its start if an entry were
// renewed past that, beside the other bookings for that moment and the leases that reach it already.
func (l *Ledger) crowdsOut(e, booking *entry) bool {
	shares := func(p Portion) bool {
		return slices.ContainsFunc(booking.portions, func(b Portion) bool { return b.Unit == p.Unit })
	}
	if !slices.ContainsFunc(e.portions, shares) {
		return false
	}
	start, needed := max(int64(booking.Start), l.wall), make([]codec.Amount, len(l.leased))
	for _, other := range l.expiry {
		if other == e || other.Booked && other.overlaps(start, 0) || !other.Booked && !l.endsBy(other, start) {
			l.credit(needed, other.portions, 1)
		}
	}
	return slices.ContainsFunc(e.portions, func(p Portion) bool { return shares(p) && needed[p.Unit] > l.capacity(p.Unit) })
}

// begin turns a booking into a lease, if it is due and its resources are free.
func (l *Ledger) begin(e *entry) bool {
	if l.wall < int64(e.Start) || !l.open() || len(e.portions) != len(e.Claims) {
		return false
	}
	used := slices.Clone(l.leased)
	for _, p := range e.portions {
		if used[p.Unit] += p.Amount; used[p.Unit] > l.capacity(p.Unit) {
			return false
		}
	}
	l.charge(e, -1)
	e.Booked, e.Fence, e.until = false, l.nextFence(), 0
	l.charge(e, 1)
	return true
}
