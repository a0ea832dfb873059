package ledger

// This file is the ledger's state beside its entries: whether it grants at all, and its fences.

import (
	"slices"

	"github.com/gohard/go-hard/overlay/internal/wire"
	"github.com/gohard/go-hard/store"
)

const standingKey = "standing"

// fenceBlock is how many fences one write of the counter pays for.
const fenceBlock = 1 << 16

// Close gives a reason outside the ledger to grant nothing, or nil for none.
func (l *Ledger) Close(why *wire.Blocker) { l.closed, l.freed = why, true }

// maxOrders is how many of the operators' latest orders are remembered.
const maxOrders = 64

// Drain stops or resumes granting, and returns the batch that records it. It stores the
// order's call too, so that a late copy cannot undo a later order, even after a restart.
func (l *Ledger) Drain(call uint64, order *wire.Drain) uint64 {
	if s := &l.standing; !slices.Contains(s.Orders, call) {
		s.Orders = append(s.Orders[max(0, len(s.Orders)+1-maxOrders):], call)
		s.Drained, s.DrainReason = order.GetVerb() == wire.Drain_VERB_DRAIN, order.GetReason()
		if order.GetVerb() == wire.Drain_VERB_OVERRIDE {
			l.endQuarantine()
		}
	}
	return l.saveStanding()
}

// Quarantine stops granting for the longest term, so that any lease which the
// store has lost runs out (rule 6).
func (l *Ledger) Quarantine(reason string) {
	term := l.cfg.MaxTerm
	if l.Quarantined() { // perhaps since before MaxTerm was lowered
		term = max(term, l.quarantineUntil-l.now)
	}
	l.standing.Quarantine, l.standing.QuarantineReason, l.quarantineUntil = int64(term), reason, l.now+term
	l.saveStanding()
}

// Quarantined reports whether the ledger is waiting out leases that it may have lost.
func (l *Ledger) Quarantined() bool { return l.standing.Quarantine > 0 }

func (l *Ledger) endQuarantine() { l.standing.Quarantine, l.standing.QuarantineReason = 0, "" }

func (l *Ledger) saveStanding() uint64 {
	l.freed = true
	return l.cfg.Save(store.Record{Table: Table, Key: standingKey, Value: wire.Encode(&l.standing)})
}

func (l *Ledger) open() bool {
	return l.closed == nil && !l.standing.Drained && l.standing.Quarantine == 0 && len(l.entries) < maxEntries
}

// Closures returns the reasons that the ledger grants nothing at all.
func (l *Ledger) Closures() []*wire.Blocker {
	var all []*wire.Blocker
	if l.closed != nil {
		all = append(all, &wire.Blocker{Obstacle: l.closed.Obstacle, Note: l.closed.Note})
	}
	if l.standing.Drained {
		all = append(all, &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_DRAIN, Note: l.standing.DrainReason})
	}
	if l.standing.Quarantine > 0 {
		all = append(all, &wire.Blocker{
			Obstacle: wire.Obstacle_OBSTACLE_QUARANTINE, Note: l.standing.QuarantineReason, Left: int64(l.quarantineUntil - l.now),
		})
	}
	if len(l.entries) >= maxEntries {
		all = append(all, &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_OVERLOAD, Note: "the ledger is full"})
	}
	return all
}

// SaveFloor records the floor of fences that the wall clock has given, so that it outlives
// the clock going back. It is called once every record has been restored.
func (l *Ledger) SaveFloor() { l.nextFence() }

func (l *Ledger) nextFence() uint64 {
	l.fence++
	if l.fence > l.standing.FenceCeiling {
		freed := l.freed
		l.standing.FenceCeiling = l.fence + fenceBlock
		l.saveStanding()
		l.freed = freed
	}
	return l.fence
}
