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
)

// MaxPieces bounds the pieces of one lease at one owner.
const MaxPieces = 1024

// pieces returns a lease's entries, or the reason that one cannot be used.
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
		case slices.Contains(entries[:i], entries[i]):
			return nil, lostGarbled
		}
	}
	return entries, ""
}

// Renew extends a holder's share in pieces of a lease, adding the share if it is
// new (rule 3), and begins a booking whose time has come (rule 8).
func (l *Ledger) Renew(msg *wire.Renew) Receipt {
	entries, lost := l.pieces(msg.Secret, msg.Pieces)
	receipt := Receipt{Lost: lost}
	for i, e := range entries {
		write := e.Booked && l.begin(e)
		term := time.Duration(0)
		if !e.Booked {
			e.shares = slices.DeleteFunc(e.shares, func(s share) bool { return s.until <= l.now })
			if len(e.shares) >= maxShares && e.shareOf(msg.Holder) < 0 {
				return Receipt{Lost: lostCrowded}
			}
			term = l.termFor(e, time.Duration(msg.Term))
			write = e.extend(msg.Holder, l.now+term) || write
			l.reschedule(e)
		}
		if int64(term) > e.Longest {
			e.Longest, write = int64(term), true
		}
		if write {
			l.save(e)
		}
		e.doubted = 0
		receipt.Pieces = append(receipt.Pieces, e.piece(term, msg.Pieces[i].Revision != e.Revision))
		receipt.Batch = max(receipt.Batch, e.batch)
	}
	return receipt
}

// termFor caps a term by MaxTerm (rule 6), and at the start of any booking that
// needs the entry's resources (rule 8).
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
	return term
}

// crowdsOut reports whether a booking would lack anything if an entry were renewed past
// its start, beside the entries that reach that far already.
func (l *Ledger) crowdsOut(e, booking *entry) bool {
	shares := func(p Portion) bool {
		return slices.ContainsFunc(booking.portions, func(b Portion) bool { return b.Unit == p.Unit })
	}
	if !slices.ContainsFunc(e.portions, shares) {
		return false
	}
	start, needed := int64(booking.Start), make([]codec.Amount, len(l.leased))
	for _, other := range l.expiry {
		if other == e || other.Booked && other.overlaps(start, booking.Asked) || !other.Booked && !l.endsBy(other, max(start, l.wall)) {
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
