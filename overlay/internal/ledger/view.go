package ledger

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

const (
	maxBlockers = 6
	// maxBlockerScan bounds the entries looked through to name blockers.
	maxBlockerScan = 256
)

// A View is what one request could have, by unit.
type View struct {
	Free  []codec.Amount // neither leased, booked, nor held for an earlier request
	Clear []codec.Amount // the part of that which no later request holds either
	Held  []codec.Amount // the part that it holds itself; nil if none
}

// View returns what a request could have now, or at its start if it is a booking.
// Free and Clear may be the same slice.
func (l *Ledger) View(a Asker) View { return l.ViewIn(a, make([]codec.Amount, len(l.leased))) }

// ViewIn is View, given zeros by unit to make Free of.
func (l *Ledger) ViewIn(a Asker, free []codec.Amount) View {
	l.unleased(a, free)
	view := View{Free: free, Clear: free}
	later := false
	for _, h := range l.holds {
		if h.Query == a.Query {
			view.Held = make([]codec.Amount, len(free))
			for _, p := range h.portions {
				view.Held[p.Unit] = min(view.Held[p.Unit]+p.Amount, free[p.Unit])
			}
			continue
		}
		if !l.concurrent(a, h.Asker) {
			continue
		}
		if !later && len(h.portions) > 0 && h.compare(a) > 0 {
			later, view.Clear = true, slices.Clone(free)
		}
		for _, p := range h.portions {
			view.Clear[p.Unit] = max(0, view.Clear[p.Unit]-p.Amount)
		}
	}
	if int64(a.GetStart()) > l.wall { // a booking would rather not cut a running lease short
		view.Clear = slices.Clone(view.Clear)
		for u, leased := range l.leased {
			view.Clear[u] = max(0, min(view.Clear[u], l.capacity(u)-leased))
		}
	}
	for u, held := range view.Held {
		view.Clear[u] = max(view.Clear[u], held)
	}
	return view
}

// concurrent reports whether two requests want resources at any one time.
func (l *Ledger) concurrent(a, b Asker) bool {
	startA, startB := max(int64(a.GetStart()), l.wall), max(int64(b.GetStart()), l.wall)
	return startA == startB || startA < startB+b.GetTerm() && startB < startA+a.GetTerm()
}

// unleased turns zeros by unit into what neither leases nor bookings take during a request's term.
func (l *Ledger) unleased(a Asker, free []codec.Amount) {
	if !l.open() || !l.admits(a) {
		return
	}
	for v := range l.host.Vnodes {
		if !l.Withheld(v) {
			capacity := l.host.Vnodes[v].Capacity()
			for u := l.first[v]; u < l.first[v+1]; u++ {
				free[u] = capacity - l.leased[u]
			}
		}
	}
	start := max(int64(a.GetStart()), l.wall)
	if start > l.wall {
		for _, e := range l.expiry {
			if !e.Booked && l.endsBy(e, start) {
				l.credit(free, e.portions, 1)
			}
		}
	}
	for _, b := range l.bookings {
		if b.overlaps(start, a.GetTerm()) {
			l.credit(free, b.portions, -1)
		}
	}
	for u := range free {
		free[u] = max(free[u], 0)
	}
}

func (l *Ledger) credit(free []codec.Amount, portions []Portion, sign codec.Amount) {
	for _, p := range portions {
		if !l.Withheld(l.vnodeOf(p.Unit)) {
			free[p.Unit] += sign * p.Amount
		}
	}
}

// endsBy reports whether a lease runs out by some time, and has no booked time left then to be renewed for.
func (l *Ledger) endsBy(e *entry, wall int64) bool {
	return e.deadline-l.now <= time.Duration(wall-l.wall) && (e.Ended || int64(e.Start)+e.Asked <= wall)
}

func (e *entry) overlaps(start, term int64) bool {
	return int64(e.Start) <= start+max(term-1, 0) && start < int64(e.Start)+e.Asked
}

// Blockers names what keeps a request from the vnodes that it could use.
func (l *Ledger) Blockers(a Asker, uses []bool) []*wire.Blocker {
	all := l.Closures()
	if !l.admits(a) {
		all = append(all, l.admissionBlocker())
	}
	inTheWay := func(p Portion) bool { return uses[l.vnodeOf(p.Unit)] }
	for v, used := range uses {
		if used && l.Withheld(v) {
			all = append(all, &wire.Blocker{Obstacle: wire.Obstacle_OBSTACLE_JOINING, Note: "its new hardware is not yet acknowledged"})
			break
		}
	}
	for _, h := range l.holds {
		if h.compare(a) >= 0 || len(all) >= maxBlockers/2 {
			break
		}
		if h.Query != a.Query && l.concurrent(a, h.Asker) && slices.ContainsFunc(h.portions, func(p heldPortion) bool { return inTheWay(p.Portion) }) {
			all = append(all, &wire.Blocker{Obstacle: h.as, User: h.GetUser(), Note: h.GetNote(), Left: int64(h.until - l.now)})
		}
	}
	start := max(int64(a.GetStart()), l.wall)
	for _, e := range l.expiry[:min(len(l.expiry), maxBlockerScan)] {
		tentative := l.now < e.doubted
		if len(all) >= maxBlockers && (!tentative || len(all) > maxBlockers) || !slices.ContainsFunc(e.portions, inTheWay) {
			continue
		}
		b := &wire.Blocker{Lease: e.Lease, User: e.User, Note: e.Note, Left: int64(e.deadline - l.now), Tentative: tentative}
		if e.Booked {
			b.Obstacle = wire.Obstacle_OBSTACLE_BOOKING
		}
		if e.Booked && e.overlaps(start, a.GetTerm()) || !e.Booked && !l.endsBy(e, start) {
			all = append(all, b)
		}
	}
	return all
}
