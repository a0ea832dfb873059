// Package ledger is an owner's account of its own resources: what is leased,
// booked and held. Only the owner grants, so this is the one place where a
// resource could be granted twice. The numbered rules in comments are those of
// docs/guarantees.md.
package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

// Table is where the ledger keeps its records.
const Table store.Table = "leases"

// Bounds on a ledger.
const (
	maxEntries = 1 << 16
	maxShares  = 64
)

const never = time.Duration(1<<63 - 1)

// Config ties a ledger to its node.
type Config struct {
	MaxTerm time.Duration
	Boot    uint64 // differs for each run of the node

	// Save queues a write, and returns the number of the batch that it is in.
	// Batches reach the store in order.
	Save func(store.Record) uint64
}

// A Ledger accounts for one node's resources.
type Ledger struct {
	cfg  Config
	now  time.Duration
	wall int64

	units
	leased []codec.Amount // by unit

	entries  map[pieceKey]*entry
	expiry   byDeadline
	bookings []*entry
	holds    []*hold // earliest rank first
	ended    endedSet

	standing        wire.Standing
	quarantineUntil time.Duration
	fence           uint64
	struck          uint64 // the last batch that ends a booking or revokes a lease, for repeats to wait for
	edition         uint64 // of the hardware
	freed, changed  bool
	closed          *wire.Blocker
	limit           int // on jobs; zero is none
}

// New returns an empty ledger.
func New(cfg Config, now time.Duration, wall int64) *Ledger {
	return &Ledger{
		cfg: cfg, now: now, wall: wall, fence: uint64(max(wall, 0)), units: units{host: &codec.Host{}, first: []int{0}},
		entries: map[pieceKey]*entry{}, ended: endedSet{horizon: now, wallHorizon: wall},
	}
}

// Restore takes back one stored record. Each lease gets the whole of its longest
// term again (rule 1), which is why renewals need no write.
func (l *Ledger) Restore(r store.Record) error {
	if r.Key == standingKey {
		if err := l.standing.UnmarshalVT(r.Value); err != nil {
			return fmt.Errorf("reading the ledger's standing: %w", err)
		}
		l.fence = max(l.fence, l.standing.FenceCeiling)
		l.quarantineUntil = l.now + time.Duration(l.standing.Quarantine)
		return nil
	}
	e := &entry{restored: true}
	if err := e.UnmarshalVT(r.Value); err != nil || len(e.Lease) != IDSize {
		return fmt.Errorf("reading lease record %x: it is malformed", r.Key)
	}
	e.until = l.now + time.Duration(e.Longest)
	for _, holder := range e.Holders {
		e.shares = append(e.shares, share{holder: holder, until: e.until})
	}
	if e.Ended {
		e.until = 0
	} else if e.Provisional {
		e.until = max(e.until, l.now+minProvisional)
	}
	l.fence = max(l.fence, e.Fence)
	l.insert(e)
	return nil
}

// Advance sets the time, and ends whatever has run out.
func (l *Ledger) Advance(now time.Duration, wall int64) {
	l.now, l.wall = now, wall
	for len(l.expiry) > 0 && l.expiry[0].deadline <= now {
		e := l.expiry[0]
		if l.reschedule(e); e.deadline <= now {
			l.remove(e)
		}
	}
	l.lapseHolds()
	if l.standing.Quarantine > 0 && now >= l.quarantineUntil {
		l.endQuarantine()
		l.saveStanding()
	}
}

// Wake returns when Advance must next be called.
func (l *Ledger) Wake() time.Duration {
	wake := never
	if len(l.expiry) > 0 {
		wake = l.expiry[0].deadline
	}
	for _, h := range l.holds {
		wake = min(wake, h.until)
	}
	if l.standing.Quarantine > 0 {
		wake = min(wake, l.quarantineUntil)
	}
	return wake
}

// Changes reports whether anything has become free since the last call, and
// whether anything has changed at all.
func (l *Ledger) Changes() (freed, changed bool) {
	freed, changed = l.freed, l.changed || l.freed
	l.freed, l.changed = false, false
	return freed, changed
}

// Len returns the number of leases and bookings.
func (l *Ledger) Len() int { return len(l.entries) }

// Inherits reports whether anything that was granted before the node last started may still be held.
func (l *Ledger) Inherits() bool {
	return l.Quarantined() || slices.ContainsFunc(l.expiry, func(e *entry) bool { return e.restored })
}

// Revalue notes that dynamic values have changed, so that more may suit a waiter.
func (l *Ledger) Revalue() { l.freed = true }
