package ledger

// This file ties entries to the host's hardware, which may change under them.

import (
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/units"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Portion is an amount of one unit.
type Portion = units.Portion

type hardware struct {
	host  *codec.Host
	first []int
}

// locate returns the portions that claims name, less any on hardware that is gone.
func (h *hardware) locate(claims []*wire.Claim) []Portion {
	portions := make([]Portion, 0, len(claims))
	for _, c := range claims {
		if v, at, ok := units.Find(h.host, c); ok && c.Amount > 0 {
			portions = append(portions, Portion{Unit: h.first[v] + at, Amount: codec.Amount(c.Amount)})
		}
	}
	return portions
}

// place finds an entry's units on the host (rule 8). If a GPU has been divided, made whole or
// divided anew since the grant, the entry takes all of whatever the card has become.
func (h *hardware) place(e *entry) {
	e.portions, e.intact = h.locate(e.Claims), true
	var offered wire.Claim
	for _, c := range e.Claims {
		v, at, ok := units.Find(h.host, c)
		if ok && h.host.Vnodes[v].Units[at].Device == c.Device {
			continue
		}
		e.intact = false
		for u := range h.first[len(h.host.Vnodes)] {
			h.name(&offered, u)
			reshaped := units.IsPartition(c) != units.IsPartition(&offered) || units.IsPartition(c) && c.Device != ""
			if reshaped && units.SameCard(c, &offered) {
				e.portions = append(e.portions, Portion{Unit: u, Amount: h.capacity(u)})
			}
		}
	}
}

// name has a claim name a unit.
func (h *hardware) name(c *wire.Claim, unit int) *wire.Claim {
	v := h.vnodeOf(unit)
	return units.Name(c, h.host, v, unit-h.first[v])
}

func (h *hardware) vnodeOf(unit int) int {
	after, _ := slices.BinarySearch(h.first, unit+1)
	return after - 1
}

func (h *hardware) capacity(unit int) codec.Amount { return h.host.Vnodes[h.vnodeOf(unit)].Capacity() }

// SetHost changes the hardware. Entries outlive it (rule 8); holds and offers do not. The vnodes
// marked in withheld, which may be nil, are not offered until Disclose.
func (l *Ledger) SetHost(h *codec.Host, withheld []bool) {
	l.hardware, l.withheld = hardware{h, units.Firsts(h)}, withheld
	l.leased, l.bookings = make([]codec.Amount, l.first[len(h.Vnodes)]), nil
	for _, e := range l.expiry {
		l.place(e)
		l.charge(e, 1)
	}
	for _, held := range l.holds {
		held.portions = nil
	}
	if l.keeps = nil; l.passed != nil {
		l.passed = make([]codec.Amount, len(l.leased))
	}
	if l.freed != nil { // the units are numbered anew
		l.freed = slices.Repeat([]bool{true}, len(l.leased))
	}
	l.edition++
	l.reconsider()
}
