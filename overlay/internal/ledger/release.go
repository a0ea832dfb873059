package ledger

import (
	"bytes"
	"slices"

	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Release ends a holder's share in pieces of a lease. It returns a batch that the
// answer must wait for, which is zero when the write may lag.
func (l *Ledger) Release(msg *wire.Release) (batch uint64) {
	return l.ReleaseOwn(IDOf(msg.Secret), msg)
}

// ReleaseOwn is Release for the ledger's own node, which need not show the secret.
func (l *Ledger) ReleaseOwn(id ID, msg *wire.Release) (batch uint64) {
	for _, piece := range msg.Pieces[:min(len(msg.Pieces), MaxPieces)] {
		key := pieceKey{id, piece}
		e := l.entries[key]
		switch {
		case e == nil || e.lingers():
			l.ended.add(key, l.now, l.wall) // its grant may still be on the way
			batch = l.struck
		case msg.Manner == wire.Release_MANNER_DETACH:
			l.detach(e, msg.Holder)
		case e.Booked:
			l.struck = l.remove(e) // a booking that came back would not soon run out
			batch = l.struck
		default:
			l.endShare(e, msg.Holder)
		}
	}
	return batch
}

// endShare stops all renewals. The resources are free once every other holder's
// share has ended too (rule 3).
func (l *Ledger) endShare(e *entry, holder uint64) {
	e.shares = slices.DeleteFunc(e.shares, func(s share) bool { return s.holder == holder })
	e.Ended, e.until = true, 0
	if l.reschedule(e); e.deadline <= l.now {
		l.remove(e)
	} else {
		l.save(e)
	}
}

func (l *Ledger) detach(e *entry, holder uint64) {
	i := e.shareOf(holder)
	if i < 0 {
		return
	}
	if e.Ended {
		l.endShare(e, holder)
		return
	}
	e.until = max(e.until, e.shares[i].until)
	e.shares = slices.Delete(e.shares, i, i+1)
	l.save(e)
}

// Shrink gives back some units of a lease. Other holders learn of it only when
// they renew, so the units stay out of use until their present shares end.
func (l *Ledger) Shrink(msg *wire.Shrink) Receipt {
	entries, lost := l.pieces(msg.Secret, msg.Pieces)
	receipt := Receipt{Lost: lost}
	for i, e := range entries {
		var kept, given []*wire.Claim
		for _, c := range e.Claims {
			if Among(c, msg.Pieces[i].Claims) {
				given = append(given, c)
			} else {
				kept = append(kept, c)
			}
		}
		if len(given) > 0 {
			l.charge(e, -1)
			e.Claims, e.portions, e.Revision = kept, l.locate(kept), e.Revision+1
			l.charge(e, 1)
			l.linger(e, given, msg.Holder)
			l.save(e)
			l.freed = true
		}
		receipt.Pieces = append(receipt.Pieces, e.piece(0, true))
		receipt.Batch = max(receipt.Batch, e.batch)
	}
	return receipt
}

// Among reports whether a claim is in a list. It tells claims apart by what they were for
// too, since several may be on one pool.
func Among(c *wire.Claim, list []*wire.Claim) bool {
	return slices.ContainsFunc(list, func(o *wire.Claim) bool {
		return o.Index == c.Index && o.Kind == c.Kind && o.Item == c.Item && slices.Equal(o.Copy, c.Copy)
	})
}

// Disown stops the renewal of every lease, and drops every booking. Each holder is told at
// its next renewal, and its resources stay out of use until then.
func (l *Ledger) Disown() {
	for _, e := range slices.Clone(l.expiry) {
		l.disown(e)
	}
}

// DisownStranded is Disown, for what has certain stranded claims.
func (l *Ledger) DisownStranded(which func(*wire.Claim) bool) {
	for _, e := range slices.Clone(l.expiry) {
		if slices.ContainsFunc(l.strandedOf(e), which) {
			l.disown(e)
		}
	}
}

func (l *Ledger) disown(e *entry) {
	if e.Booked {
		l.remove(e)
	} else if !e.Ended {
		e.Ended = true
		l.save(e)
	}
}

// lingers reports whether an entry was made by linger. It only borrows its piece's number,
// which may be that of a pledge whose undoing is still on the way.
func (e *entry) lingers() bool { return e.Revision == 0 }

// linger keeps claims for an entry's other holders, as an ended piece that can only run out.
func (l *Ledger) linger(from *entry, claims []*wire.Claim, except uint64) {
	others := slices.DeleteFunc(slices.Clone(from.shares), func(s share) bool { return s.holder == except || s.until <= l.now })
	if len(others) == 0 {
		return
	}
	e := &entry{shares: others, restored: from.restored, Entry: wire.Entry{
		Lease: from.Lease, Piece: from.Piece, Claims: claims, Fence: from.Fence, Longest: from.Longest,
		Ended: true, User: from.User, Note: from.Note,
	}}
	for l.entries[e.key()] != nil {
		e.Piece++
	}
	l.insert(e)
	l.save(e)
}

// Revoke ends every piece of a lease at once, whoever holds it. It returns the
// batch that records it.
func (l *Ledger) Revoke(lease []byte) (batch uint64) {
	for _, e := range slices.Clone(l.expiry) {
		if bytes.Equal(e.Lease, lease) {
			l.struck = l.remove(e)
		}
	}
	return l.struck
}
