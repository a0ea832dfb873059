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
)

// pieces returns a lease's entries, or the reason that one cannot be used.
func (l *Ledger) pieces(secret []byte, asked []*wire.Piece) ([]*entry, string) {
	id := IDOf(secret)
	entries := make([]*entry, len(asked))
	for i, p := range asked {
		switch entries[i] = l.entries[pieceKey{id, p.GetId()}]; {
		case entries[i] == nil:
			return nil, lostUnknown
		case entries[i].Ended:
			return nil, lostReleased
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
	var booked []codec.Amount
	for _, b := range l.bookings {
		if b.overlaps(l.wall, int64(term)) {
			if booked == nil {
				booked = make([]codec.Amount, len(l.leased))
			}
			l.credit(booked, b.portions, 1)
		}
	}
	if booked == nil {
		return term
	}
	for _, b := range l.bookings {
		contested := func(p Portion) bool {
			return l.leased[p.Unit]+booked[p.Unit] > l.capacity(p.Unit) &&
				slices.ContainsFunc(e.portions, func(own Portion) bool { return own.Unit == p.Unit })
		}
		if b.overlaps(l.wall, int64(term)) && slices.ContainsFunc(b.portions, contested) {
			term = max(0, time.Duration(int64(b.Start)-l.wall))
		}
	}
	return term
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
