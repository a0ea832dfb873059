package ledger

import (
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay/internal/wire"
)

// A Portion is an amount of one unit. Units are numbered through the host's
// vnodes in order.
type Portion struct {
	Unit   int
	Amount codec.Amount
}

type units struct {
	host     *codec.Host
	first    []int  // the number of each vnode's first unit, and then the count of all
	withheld []bool // by vnode, or nil: hardware that may not be offered yet
}

// Firsts returns the number of each vnode's first unit, and then the count of all.
func Firsts(h *codec.Host) []int {
	first := make([]int, len(h.Vnodes)+1)
	for v := range h.Vnodes {
		first[v+1] = first[v] + len(h.Vnodes[v].Units)
	}
	return first
}

// Find returns the vnode and position of the unit that a claim names. A device is
// known by its own id wherever it has moved to (rule 8).
func Find(h *codec.Host, c *wire.Claim) (vnode, unit int, ok bool) {
	index := int(c.Index)
	for v := range h.Vnodes {
		if string(h.Vnodes[v].Kind) != c.Kind {
			continue
		}
		all := h.Vnodes[v].Units
		at := index - all[0].Index
		if at < 0 || at >= len(all) || all[at].Index != index {
			at = slices.IndexFunc(all, func(u codec.Unit) bool { return u.Index == index })
		}
		if at >= 0 && all[at].Device == c.Device {
			return v, at, true
		}
		if at >= 0 {
			vnode, unit, ok = v, at, true
		}
	}
	if c.Device == "" {
		return vnode, unit, ok
	}
	for v := range h.Vnodes {
		at := slices.IndexFunc(h.Vnodes[v].Units, func(u codec.Unit) bool { return u.Device == c.Device })
		if at >= 0 && string(h.Vnodes[v].Kind) == c.Kind {
			return v, at, true
		}
	}
	return vnode, unit, ok
}

// ClaimOn returns a claim on one unit of a host.
func ClaimOn(h *codec.Host, vnode, unit int, amount codec.Amount) *wire.Claim {
	u := &h.Vnodes[vnode].Units[unit]
	return &wire.Claim{Kind: string(h.Vnodes[vnode].Kind), Index: uint32(u.Index), Device: u.Device, Amount: int64(amount)}
}

// locate returns the portions that claims name, less any on hardware that is gone.
func (u *units) locate(claims []*wire.Claim) []Portion {
	portions := make([]Portion, 0, len(claims))
	for _, c := range claims {
		if v, at, ok := Find(u.host, c); ok && c.Amount > 0 {
			portions = append(portions, Portion{u.first[v] + at, codec.Amount(c.Amount)})
		}
	}
	return portions
}

func (u *units) vnodeOf(unit int) int {
	after, _ := slices.BinarySearch(u.first, unit+1)
	return after - 1
}

func (u *units) capacity(unit int) codec.Amount { return u.host.Vnodes[u.vnodeOf(unit)].Capacity() }

// SetHost changes the hardware. Entries outlive it (rule 8); holds and offers do
// not. The vnodes marked in withheld are not offered until Disclose.
func (l *Ledger) SetHost(h *codec.Host, withheld []bool) {
	l.units = units{host: h, first: Firsts(h), withheld: withheld}
	l.leased = make([]codec.Amount, l.first[len(h.Vnodes)])
	l.bookings = nil
	for _, e := range l.expiry {
		e.portions = l.locate(e.Claims)
		l.charge(e, 1)
	}
	for _, held := range l.holds {
		held.portions = nil
	}
	l.edition++
	l.freed = true
}

// Stranded returns the claims of leases and bookings on units that the host no longer has.
func (l *Ledger) Stranded() (claims []*wire.Claim) {
	for _, e := range l.expiry {
		claims = append(claims, l.strandedOf(e)...)
	}
	return claims
}

func (l *Ledger) strandedOf(e *entry) []*wire.Claim {
	if len(e.portions) == len(e.Claims) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.Claims), func(c *wire.Claim) bool {
		_, _, found := Find(l.host, c)
		return found
	})
}

// Disclose offers what SetHost withheld.
func (l *Ledger) Disclose() {
	if l.withheld != nil {
		l.withheld, l.freed = nil, true
	}
}

// Withholds reports whether any vnode may not be offered yet.
func (l *Ledger) Withholds() bool { return l.withheld != nil }

// Withheld reports whether a vnode may not be offered yet.
func (l *Ledger) Withheld(vnode int) bool { return l.withheld != nil && l.withheld[vnode] }
