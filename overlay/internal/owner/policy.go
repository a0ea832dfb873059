package owner

// This file is an owner's part in the policy. It ends the leases of revoked users, grants what counts
// against a cap only on a permit of the ballot that it follows, and tells that keeper what ends.

import (
	"cmp"
	"time"

	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/ledger"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/policy"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/spans"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// following is the count that an owner is in.
type following struct {
	// The ballot is not stored. It starts at the time of day, which is more than any of an earlier run.
	ballot uint64
	keeper rpc.Peer // has no name until the owner has been counted
	freed  []*wire.Counted

	backup   *wire.Backup
	backupAt time.Duration
}

// SetPolicy replaces the policy.
func (o *Owner) SetPolicy(rules *policy.Rules) {
	if o.rules = rules; !rules.Capped() {
		o.following = following{ballot: o.following.ballot}
	}
	o.evictRevoked()
}

func (o *Owner) evictRevoked() {
	if o.rules == nil {
		return
	}
	for _, id := range o.ledger.LeasesOf(o.rules.Revokes) {
		_, holders := o.ledger.Revoke(&wire.Revoke{Lease: id[:]})
		o.tellEvicted(id[:], holders)
	}
}

// grant is the ledger's Grant, if the policy allows it.
func (o *Owner) grant(a ledger.Asker, g *wire.Grant) (ledger.Receipt, bool) {
	if o.rules == nil {
		return o.ledger.Grant(a, g)
	}
	f := &o.following
	counts := o.rules.Counted(a.User, a.Grace, g.Claims) != nil
	permitted := f.keeper.Name != "" && g.Permit.GetNumber() == f.ballot
	if !o.rules.Revokes(a.User) && (permitted || !counts) {
		if receipt, ok := o.ledger.Grant(a, g); ok || g.Permit == nil {
			return receipt, ok
		}
	}
	if g.Permit != nil {
		o.void(a, g, permitted)
	}
	return ledger.Receipt{}, false
}

// void tells a keeper that a piece which it has permitted will never be granted.
func (o *Owner) void(a ledger.Asker, g *wire.Grant, follows bool) {
	id, t := ledger.PieceID{Lease: lease.ReadID(a.Lease), Piece: g.Piece}, o.tally()
	if o.ledger.Bar(id) {
		t.Pieces = []*wire.Counted{o.nameOf(id)}
	}
	if !follows {
		t.Refused = g.Permit.Number
	}
	o.rpc.Send(rpc.PeerOf(g.Permit.Keeper).Route(), spans.Scope{}, tallyFrame(t))
}

func (o *Owner) tally() *wire.Tally {
	return &wire.Tally{Owner: o.rpc.Self().Wire(), Ballot: o.following.ballot}
}

func tallyFrame(t *wire.Tally) *wire.Frame { return &wire.Frame{Body: &wire.Frame_Tally{Tally: t}} }

func (o *Owner) nameOf(id ledger.PieceID) *wire.Counted {
	return &wire.Counted{Lease: id.Lease[:], Piece: id.Piece, Owner: o.rpc.Self().Name}
}

// counted describes a piece to a keeper. It has no amounts if it does not count, or has ended.
func (o *Owner) counted(id ledger.PieceID) *wire.Counted {
	c := o.nameOf(id)
	if e, term := o.ledger.Entry(id); e != nil {
		c.User, c.Amounts, c.Term = e.User, o.rules.Counted(e.User, e.Grace, e.Claims).Wire(), int64(term)
		if c.End = e.End; e.Booked {
			c.Start = e.Start
		}
	}
	return c
}

// Tally follows a ballot unless the owner has seen a higher one, and lists the pieces that count.
func (o *Owner) Tally(b *wire.Ballot) *wire.Tally {
	f, t := &o.following, o.tally()
	if f.keeper.Name != "" {
		t.Keeper = f.keeper.Wire()
	}
	if b.GetNumber() < f.ballot || b.GetKeeper().GetName() == "" {
		return t
	}
	f.ballot, f.keeper, f.freed, t.Ballot = b.Number, rpc.PeerOf(b.Keeper), nil, b.Number
	for _, id := range o.ledger.Pieces(nil) {
		if c := o.counted(id); len(c.Amounts) > 0 {
			t.Pieces = append(t.Pieces, c)
		}
	}
	if f.backup != nil {
		t.Backup = &wire.Backup{Ballot: f.backup.Ballot, Serial: f.backup.Serial}
		for _, c := range f.backup.Pieces {
			aged := &wire.Counted{}
			_ = aged.UnmarshalVT(wire.Encode(c))                     // a copy
			if aged.Owner != f.backup.Ballot.GetKeeper().GetName() { // that owner was silent already
				aged.Term -= int64(o.loop.Now() - f.backupAt)
			}
			t.Backup.Pieces = append(t.Backup.Pieces, aged)
		}
	}
	return t
}

// OnAudit says what has become of some pieces. It leaves out any that may yet be granted.
func (o *Owner) OnAudit(m rpc.Message, audit *wire.Audit) {
	t := o.tally()
	for _, c := range audit.GetPieces() {
		id := ledger.PieceID{Lease: lease.ReadID(c.GetLease()), Piece: c.GetPiece()}
		if c.GetOverdue() {
			o.ledger.Bar(id)
		}
		if e, _ := o.ledger.Entry(id); e != nil || o.ledger.Barred(id) {
			t.Pieces = append(t.Pieces, o.counted(id))
		}
	}
	o.rpc.Reply(m, tallyFrame(t))
}

// OnBackup keeps a keeper's copy, for the next count.
func (o *Owner) OnBackup(m rpc.Message, b *wire.Backup) {
	f := &o.following
	if cmp.Or(cmp.Compare(b.GetBallot().GetNumber(), f.backup.GetBallot().GetNumber()), cmp.Compare(b.GetSerial(), f.backup.GetSerial())) > 0 {
		f.backup, f.backupAt = b, o.loop.Now()
	}
	o.rpc.ReplyDone(m, nil)
}

// concernsKeeper reports whether an event is of a piece that may be in the count.
func (o *Owner) concernsKeeper(e Event) bool {
	return o.following.keeper.Name != "" && e.Entry.Grace == nil && len(o.rules.User(e.Entry.User).Caps) > 0
}

// noteFreed keeps, for the keeper, word of a piece that has shrunk or ended.
func (o *Owner) noteFreed(e Event) {
	if f := &o.following; o.concernsKeeper(e) {
		f.freed = append(f.freed, o.counted(ledger.PieceID{Lease: e.Lease, Piece: e.Piece}))
	}
}

// noteLonger tells the keeper of a piece whose term is longer than it was permitted with. It says that
// twice, since the keeper cannot ask once it matters, which is when the owner has died.
func (o *Owner) noteLonger(e Event) {
	if o.concernsKeeper(e) {
		o.noteFreed(e)
		o.loop.After(&loop.Timer{}, rpc.MinRetry, func() {
			o.noteFreed(e)
			o.tellFreed()
		})
	}
}

// tellFreed says that once. The keeper asks if it matters.
func (o *Owner) tellFreed() {
	if f := &o.following; len(f.freed) > 0 {
		t := o.tally()
		t.Pieces, f.freed = f.freed, nil
		o.rpc.Send(f.keeper.Route(), spans.Scope{}, tallyFrame(t))
	}
}
