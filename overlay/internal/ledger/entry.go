package ledger

import (
	"container/heap"
	"encoding/binary"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/journal"
	"github.com/gohard/go-hard/overlay/internal/lease"
	"github.com/gohard/go-hard/overlay/internal/rpc"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

type pieceKey struct {
	lease lease.ID
	piece uint32
}

func (k pieceKey) record() string {
	return string(binary.BigEndian.AppendUint32(append(make([]byte, 0, lease.IDSize+4), k.lease[:]...), k.piece))
}

// An entry is one piece of a lease, or of a booking.
type entry struct {
	wire.Entry

	portions []Portion // what it keeps from others
	intact   bool      // the host still has its units as they were granted

	shares    []share       // one for each process that holds it (rule 3)
	until     time.Duration // the deadline that belongs to no process
	deadline  time.Duration // the latest of them all
	tentative time.Duration // until then, its origin may well release it again
	sharedBy  uint64        // its request, if other owners were asked for pieces too
	position  int           // in the heap

	record    string        // its key in the store
	batch     uint64        // that has its latest write
	basis     uint64        // that any renewal relies on
	first     journal.Point // from which it is honoured
	sealed    []byte        // its record as it was granted, while it is unsynced
	matured   uint64        // that has it as an ordinary entry, if it was unsynced
	restored  bool          // it was granted before the node last started
	unrenewed bool          // and has not been renewed since
	brief     bool          // its grant acknowledges no term, since the ledger keeps it for less (rule 9)
	undone    bool          // its origin has not kept it
	extended  bool          // it has been renewed well after it began, and so may be again
}

// A share is one holder's part in an entry.
type share struct {
	holder uint64
	at     rpc.Route // where it was last heard from; unknown after a restart
	until  time.Duration
	batch  uint64 // that first has it
}

// plannedEnd returns the wall time until which an entry may want its resources, as far as its
// terms say. A lease that is not renewed ends sooner.
func (e *entry) plannedEnd() int64 {
	switch {
	case e.End != 0:
		return int64(e.End)
	case e.Renews:
		return forever
	}
	return int64(e.Start) + e.Asked
}

func (e *entry) key() pieceKey { return pieceKey{lease.ID(e.Lease), e.Piece} }

func (e *entry) shareOf(holder uint64) int {
	return slices.IndexFunc(e.shares, func(s share) bool { return s.holder == holder })
}

// extend moves a holder's deadline later, never earlier (rule 4). It reports
// whether the holder is new.
func (e *entry) extend(holder uint64, at rpc.Route, until time.Duration) bool {
	if holder == 0 {
		e.until = max(e.until, until)
		return false
	}
	if i := e.shareOf(holder); i >= 0 {
		e.shares[i].at, e.shares[i].until = at, max(e.shares[i].until, until)
		return false
	}
	e.shares = append(e.shares, share{holder: holder, at: at, until: until})
	return true
}

func (l *Ledger) deadlineOf(e *entry) time.Duration {
	if e.Booked {
		end := l.now + time.Duration(int64(e.Start)+e.Asked-l.wall)
		if e.Provisional { // its caller may never have heard of it
			return min(end, e.until)
		}
		return end
	}
	deadline := e.until
	for _, s := range e.shares {
		deadline = max(deadline, s.until)
	}
	return deadline
}

func (l *Ledger) reschedule(e *entry) {
	e.deadline = l.deadlineOf(e)
	heap.Fix(&l.expiry, e.position)
}

func (l *Ledger) insert(e *entry) {
	if e.portions == nil {
		l.place(e)
	}
	l.entries[e.key()], e.record, e.deadline = e, e.key().record(), l.deadlineOf(e)
	heap.Push(&l.expiry, e)
	l.charge(e, 1)
}

// charge counts an entry against the resources, or with a sign of -1 stops doing so.
func (l *Ledger) charge(e *entry, sign codec.Amount) {
	switch {
	case e.Booked && sign > 0:
		l.bookings = append(l.bookings, e)
	case e.Booked:
		l.bookings = slices.DeleteFunc(l.bookings, func(b *entry) bool { return b == e })
	default:
		for _, p := range e.portions {
			l.leased[p.Unit] += sign * p.Amount
		}
		if sign < 0 && l.promised {
			l.noteFreed(e)
		}
	}
}

// remove frees an entry's resources. The write may lag, since any grant that
// relies on it comes later in the same queue (rule 5).
func (l *Ledger) remove(e *entry) uint64 {
	delete(l.entries, e.key())
	heap.Remove(&l.expiry, e.position)
	l.charge(e, -1)
	l.ended.add(e.key(), l.now, l.wall)
	batch := l.cfg.Save(store.Record{Table: Table, Key: e.record})
	if !e.Unsynced {
		l.barrier = batch
	}
	l.reportOf(Ended, e, batch)
	return batch
}

// save queues the write of an entry, and returns its record.
func (l *Ledger) save(e *entry) []byte {
	e.Holders = e.Holders[:0]
	for _, s := range e.shares {
		e.Holders = append(e.Holders, s.holder)
	}
	record := store.Record{Table: Table, Key: e.record}
	if !l.cfg.Discards {
		record.Value = wire.Encode(&e.Entry)
	}
	if e.batch = l.cfg.Save(record); e.Ended {
		l.reportOf(Stopped, e, e.batch)
	}
	return record.Value
}

// piece describes an entry to its holder.
func (e *entry) piece(term time.Duration, withClaims bool) *wire.Piece {
	p := &wire.Piece{
		Id: e.Piece, Fence: e.Fence, Term: int64(term), Revision: e.Revision,
		Start: e.Start, Asked: e.Asked, Booked: e.Booked, Grace: e.Grace, Preempted: e.Preempted,
	}
	if withClaims {
		p.Claims = e.Claims
	}
	return p
}

// Leased returns the amount of each unit that is under a lease. It must not be changed.
func (l *Ledger) Leased() []codec.Amount { return l.leased }

// Reports describes up to limit leases and bookings.
func (l *Ledger) Reports(limit int) []*wire.LeaseReport {
	var all []*wire.LeaseReport
	for _, e := range l.expiry[:min(limit, len(l.expiry))] {
		all = append(all, l.describe(e))
	}
	return all
}

func (l *Ledger) describe(e *entry) *wire.LeaseReport {
	r := &wire.LeaseReport{
		Id: e.Lease, User: e.User, Note: e.Note, Left: int64(e.deadline - l.now), Fence: e.Fence, Claims: e.Claims,
		Began: e.Began, End: e.End, Held: len(e.shares) > 0 && !e.Ended, Preemptible: e.Grace != nil,
	}
	if e.Booked {
		r.Start = int64(e.Start)
	}
	return r
}

// byDeadline is a heap of entries.
type byDeadline []*entry

var _ heap.Interface = (*byDeadline)(nil)

func (h byDeadline) Len() int           { return len(h) }
func (h byDeadline) Less(i, j int) bool { return h[i].deadline < h[j].deadline }
func (h byDeadline) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *byDeadline) Push(x any) {
	e := x.(*entry)
	e.position = len(*h)
	*h = append(*h, e)
}

func (h *byDeadline) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}
