package ledger

// This file is the reasons that the ledger may not grant a unit, though nobody has it.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// Tenure is what package tenure allows.
type Tenure struct {
	Open     units.Set     // the units that are this ledger's alone
	Term     time.Duration // the longest that it may acknowledge (rule 6)
	Closures []Closure     // why the others are not
}

// A Closure is a reason that some units may not be granted.
type Closure struct {
	Units    units.Set
	All      bool
	Obstacle wire.Obstacle
	Note     string
	Until    time.Duration // zero if unknown

	unit string // the one unit that it is for, if it is a drain
}

type access struct {
	tenure   Tenure
	closed   *wire.Blocker
	withheld []bool     // by vnode, or nil: hardware that searches cannot find yet
	shut     []*Closure // by unit, or nil if every unit may be granted
	certain  bool       // tenure has opened the whole host, and has no closure
	promised bool       // heads may count on nothing more coming free
	freed    []bool     // by unit, or nil: what has come free all the same
}

// The closures that need no details.
var (
	stillJoining = &Closure{All: true, Obstacle: wire.Obstacle_OBSTACLE_JOINING}
	undisclosed  = &Closure{Obstacle: wire.Obstacle_OBSTACLE_JOINING, Note: "its new hardware is not yet acknowledged"}
	unreported   = &Closure{Obstacle: wire.Obstacle_OBSTACLE_JOINING, Note: "its heads have yet to hear that this is free"}
)

// SetTenure replaces what tenure allows.
func (l *Ledger) SetTenure(t Tenure) {
	if !l.tenure.Open.Covers(t.Open) {
		l.RaiseFence(uint64(max(l.wall, 0))) // another node may have granted these units until now
	}
	if !l.tenure.Open.Equal(t.Open) {
		l.SyncAll() // the standing names the units that unsynced grants may have
	}
	l.tenure = t
	l.reconsider()
}

// Close gives a reason to grant nothing at all, or nil for none.
func (l *Ledger) Close(why *wire.Blocker) {
	l.closed = why
	l.report(Altered)
}

// Disclose offers what SetHost withheld.
func (l *Ledger) Disclose() {
	if l.withheld != nil {
		l.withheld = nil
		l.reconsider()
	}
}

// Withholds reports whether any vnode may not be offered yet.
func (l *Ledger) Withholds() bool { return l.withheld != nil }

// Withheld reports whether a vnode may not be offered yet.
func (l *Ledger) Withheld(vnode int) bool { return l.withheld != nil && l.withheld[vnode] }

// SetPromised says whether a search may pass over this host, taking it to be as full as it is.
// Whatever comes free meanwhile is offered to nobody, so that the search misses nothing.
func (l *Ledger) SetPromised(promised bool) {
	if l.promised = promised; !promised && l.freed != nil {
		l.freed = nil
		l.reconsider()
	}
}

// Unreported reports whether anything has come free that SetPromised keeps from being offered.
func (l *Ledger) Unreported() bool { return l.freed != nil }

// noteFreed keeps the promise, as an entry stops counting.
func (l *Ledger) noteFreed(e *entry) {
	if l.freed == nil {
		l.freed = make([]bool, len(l.leased))
		l.reconsider()
	}
	for _, p := range e.portions {
		l.freed[p.Unit], l.shut[p.Unit] = true, cmp.Or(l.shut[p.Unit], unreported)
	}
}

// reconsider works out which units are shut, and why.
func (l *Ledger) reconsider() {
	l.report(Altered)
	l.shut, l.certain = nil, len(l.tenure.Closures) == 0 && l.tenure.Open.Covers(units.OfHost(l.host))
	if l.certain && l.withheld == nil && l.freed == nil && len(l.standing.DrainedUnits) == 0 {
		return
	}
	l.shut = make([]*Closure, len(l.leased))
	for u := range l.shut {
		if l.shut[u] = l.closureOf(u); l.shut[u] == nil && l.Withheld(l.vnodeOf(u)) {
			l.shut[u] = undisclosed
		}
	}
	for u, freed := range l.freed {
		if freed {
			l.shut[u] = cmp.Or(l.shut[u], unreported)
		}
	}
	for _, d := range l.standing.DrainedUnits {
		drained := &entry{Entry: wire.Entry{Claims: []*wire.Claim{d.GetUnit()}}}
		l.place(drained)
		for _, p := range drained.portions {
			name := l.name(&wire.Claim{}, p.Unit)
			l.shut[p.Unit] = &Closure{Obstacle: wire.Obstacle_OBSTACLE_DRAIN, Note: d.Reason, unit: fmt.Sprintf("%s/%d", name.Kind, name.Index)}
		}
	}
}

// closureOf returns why tenure has not opened a unit, or nil if it has.
func (l *Ledger) closureOf(unit int) *Closure {
	switch {
	case l.certain:
		return nil
	case l.tenure.Open.Empty() && len(l.tenure.Closures) == 0:
		return stillJoining
	}
	footprint := units.Of(l.name(&wire.Claim{}, unit))
	if l.tenure.Open.Covers(footprint) {
		return nil
	}
	if at := slices.IndexFunc(l.tenure.Closures, func(c Closure) bool { return c.All || c.Units.Overlaps(footprint) }); at >= 0 {
		return &l.tenure.Closures[at]
	}
	return stillJoining
}

// doubts reports whether an entry has a unit that is not this ledger's alone. It may then be a
// record of what has since been given back, and granted to another (rule 6).
func (l *Ledger) doubts(e *entry) bool {
	return (!l.certain || !e.intact) && !l.tenure.Open.Covers(units.Of(e.Claims...))
}

func (l *Ledger) open() bool {
	return l.closed == nil && !l.standing.Drained && !l.recovering() && len(l.entries) < maxEntries
}

// Closures returns the reasons that the ledger grants nothing, or nothing of some units.
func (l *Ledger) Closures() []*wire.Blocker { return l.closures(nil) }

// closures is Closures, for the vnodes marked in uses, or for all if that is nil.
func (l *Ledger) closures(uses []bool) []*wire.Blocker {
	var all []*wire.Blocker
	if l.closed != nil {
		all = append(all, &wire.Blocker{Obstacle: l.closed.Obstacle, Note: l.closed.Note})
	}
	if l.standing.Drained {
		all = append(all, &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_DRAIN, Note: l.standing.DrainReason})
	}
	if l.recovering() {
		all = append(all, l.recoveryBlocker())
	}
	if len(l.entries) >= maxEntries {
		all = append(all, &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_OVERLOAD, Note: "the ledger is full"})
	}
	var seen []*Closure
	note := func(c *Closure) {
		if c == nil || slices.Contains(seen, c) || c == stillJoining && l.closed != nil || (c == undisclosed || c == unreported) && uses == nil {
			return
		}
		seen = append(seen, c)
		all = append(all, &wire.Blocker{Obstacle: c.Obstacle, Note: c.Note, Unit: c.unit, Left: int64(max(0, c.Until-l.now)), Tentative: c == stillJoining || c == undisclosed || c == unreported})
	}
	for i, c := range l.tenure.Closures {
		if c.All || uses == nil && c.Units.Overlaps(units.OfHost(l.host)) {
			note(&l.tenure.Closures[i])
		}
	}
	for u, c := range l.shut {
		if uses == nil || uses[l.vnodeOf(u)] && len(all) < maxBlockers {
			note(c)
		}
	}
	return all
}
