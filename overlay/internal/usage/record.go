package usage

// This file follows the pieces that are running.

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/loop"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Record is one owner's usage. It keeps none of the entries that it is shown.
type Record struct {
	loop    *loop.Loop
	journal *journal.Journal

	running []*running
	byID    map[lease.ID]*running
	doubted int      // pieces
	spare   *running // the last to have ended, to use again

	spans  []*span // about in the order of their ends
	serial uint64  // of the last span
	named  int     // accounts that have spans

	accounts []*account    // by name
	halfLife time.Duration // that their use is decayed with; zero if it must be counted again

	log  log
	mark marker
}

// running is what one lease has of this owner.
type running struct {
	id       lease.ID
	position int
	pieces   []piece
	room     [1]piece
}

type piece struct {
	id      uint32
	account *account
	amounts Amounts
	began   time.Duration

	doubted bool
	known   time.Duration // the last time that it is known to have been valid
	likely  time.Duration // until then its holder may simply not have needed to renew it
}

// Config says what a record does beside counting.
type Config struct {
	Logs  bool // each grant and each end is a notice
	Marks bool // its driver keeps a mark
}

// New returns an empty record.
func New(l *loop.Loop, j *journal.Journal, cfg Config) *Record {
	return &Record{loop: l, journal: j, log: log{on: cfg.Logs}, mark: marker{on: cfg.Marks}}
}

func (r *Record) piece(id lease.ID, number uint32) (*running, *piece) {
	l := r.byID[id]
	if l == nil {
		return nil, nil
	}
	for i := range l.pieces {
		if l.pieces[i].id == number {
			return l, &l.pieces[i]
		}
	}
	return l, nil
}

func (r *Record) add(e *wire.Entry, p piece) {
	id := lease.ReadID(e.Lease)
	l := r.byID[id]
	if l == nil {
		if r.byID == nil {
			r.byID = map[lease.ID]*running{}
		}
		if l, r.spare = r.spare, nil; l == nil {
			l = &running{}
		}
		*l = running{id: id, position: len(r.running)}
		l.pieces, r.byID[id], r.running = l.room[:0], l, append(r.running, l)
	}
	p.id, p.account = e.Piece, r.account(e.User)
	p.account.pieces++
	r.hold(p.account, p.amounts)
	l.pieces = append(l.pieces, p)
	r.keepMarking()
}

// Began notes a piece that has just been granted, or has begun as a booking, with the claims that it had then.
func (r *Record) Began(e *wire.Entry, claims []*wire.Claim) {
	amounts := amountsOf(claims)
	r.add(e, piece{amounts: amounts, began: r.loop.Now()})
	r.logGrant(e, amounts)
}

// Renewed notes that a piece is valid now.
func (r *Record) Renewed(e *wire.Entry) {
	if r.doubted == 0 {
		return
	}
	if _, p := r.piece(lease.ReadID(e.Lease), e.Piece); p != nil && p.doubted {
		p.doubted = false
		r.doubted--
	}
}

// Shrank notes that a piece has only some claims left.
func (r *Record) Shrank(e *wire.Entry, claims []*wire.Claim) {
	r.Renewed(e)
	if _, p := r.piece(lease.ReadID(e.Lease), e.Piece); p != nil {
		kept := amountsOf(claims)
		r.settle(p, p.amounts.plus(kept.negated()), r.loop.Now(), nil)
		p.amounts = kept
	}
}

// Ended notes that a piece's resources are free. Its deadline matters if the node has been paused past it.
// One that was undone counts as use, but as no lease.
func (r *Record) Ended(e *wire.Entry, deadline time.Duration, undone bool) {
	l, p := r.piece(lease.ReadID(e.Lease), e.Piece)
	if p == nil {
		return
	}
	until := r.loop.Now()
	if p.doubted { // a release may have said more than was known
		until = min(until, r.timeAt(e.Known))
	}
	if !e.Ended {
		until = min(until, deadline)
	}
	until = max(until, p.began)
	var ids []uint64
	if len(l.pieces) == 1 && !undone {
		ids = []uint64{shortID(l.id)}
	}
	batch := r.settle(p, p.amounts, until, ids)
	r.logEnd(e, p, until, undone)
	r.markEnd(end{l.id, p.id, r.wallAt(until), batch})
	r.remove(l, p)
}

func shortID(id lease.ID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// countsUntil returns how far a running piece counts for now.
func (r *Record) countsUntil(p *piece) time.Duration {
	if p.doubted && r.loop.Now() > p.likely {
		return min(p.known, r.loop.Now())
	}
	return r.loop.Now()
}

// settle moves some of what a piece has into a span, and returns the batch that has that.
func (r *Record) settle(p *piece, amounts Amounts, end time.Duration, ids []uint64) uint64 {
	r.hold(p.account, amounts.negated())
	if r.loop.Now()-end > brief { // its account has been charged for too long
		r.halfLife = 0
	}
	return r.keep(span{
		account: p.account, from: r.wallAt(p.began), to: r.wallAt(end), totals: amounts.times((end - p.began).Seconds()), leases: leases{ids: ids},
	})
}

// wallAt dates a time by the wall clock as it is now, so that no length depends on how that has been set.
func (r *Record) wallAt(t time.Duration) int64 { return r.loop.Wall() + int64(t-r.loop.Now()) }

// timeAt undoes wallAt.
func (r *Record) timeAt(wall uint64) time.Duration {
	return r.loop.Now() + time.Duration(int64(wall)-r.loop.Wall())
}

func (r *Record) remove(l *running, p *piece) {
	if p.doubted {
		r.doubted--
	}
	p.account.pieces--
	r.closeIfEmpty(p.account)
	number := p.id
	if l.pieces = slices.DeleteFunc(l.pieces, func(p piece) bool { return p.id == number }); len(l.pieces) > 0 {
		return
	}
	last := len(r.running) - 1
	r.running[l.position], r.running[last].position = r.running[last], l.position
	r.running[last], r.running = nil, r.running[:last]
	delete(r.byID, l.id)
	r.spare = l
}
