package query

import (
	"time"

	"github.com/gohard/go-hard/codec"
)

// A Stock is what one node has and how much of it is free. Stocks with one
// Host.Name are parts of one host. This package never changes or keeps a
// stock, and passes over one whose slices do not match its host's.
type Stock struct {
	Host   *codec.Host      // normalized, with its dynamic values filled in
	Traits []codec.Traits   // by vnode
	Free   [][]codec.Amount // by vnode and unit

	// Held is nil, or the part of Free that is already held for this request.
	// Among equally good fits, one that needs nothing more is chosen.
	Held [][]codec.Amount

	Distance time.Duration // from the asker
}

// NewStock returns the stock of a normalized host with everything free. A nil
// schema is the standard one.
func NewStock(s *codec.Schema, h *codec.Host) Stock {
	if s == nil {
		s = codec.Standard()
	}
	st := Stock{Host: h, Traits: make([]codec.Traits, len(h.Vnodes)), Free: make([][]codec.Amount, len(h.Vnodes))}
	for i := range h.Vnodes {
		v := &h.Vnodes[i]
		st.Traits[i], st.Free[i] = s.Traits(h, i), make([]codec.Amount, len(v.Units))
		for u := range v.Units {
			st.Free[i][u] = v.Capacity()
		}
	}
	return st
}

func (st *Stock) wellFormed() bool {
	if st.Host == nil || len(st.Traits) != len(st.Host.Vnodes) || len(st.Free) != len(st.Traits) {
		return false
	}
	for i, free := range st.Free {
		if len(free) != len(st.Host.Vnodes[i].Units) {
			return false
		}
	}
	return true
}

func (st *Stock) free(vnode, unit int) int64 {
	return int64(max(0, min(st.Free[vnode][unit], st.Host.Vnodes[vnode].Capacity(), plenty)))
}

func (st *Stock) held(vnode, unit int) int64 {
	if vnode >= len(st.Held) || unit >= len(st.Held[vnode]) {
		return 0
	}
	return max(0, min(int64(st.Held[vnode][unit]), st.free(vnode, unit)))
}

// onlyHeld returns the stock with nothing free but what is held.
func (st Stock) onlyHeld() Stock {
	if !st.wellFormed() {
		return st
	}
	free := make([][]codec.Amount, len(st.Free))
	for v := range free {
		free[v] = make([]codec.Amount, len(st.Free[v]))
		for u := range free[v] {
			free[v][u] = codec.Amount(st.held(v, u))
		}
	}
	st.Free = free
	return st
}

// hasPool reports whether the stock keeps a kind in pools.
func (st *Stock) hasPool(kind codec.Kind) bool {
	if kind == codec.Core || kind == codec.GPU {
		return false
	}
	for i := range st.Host.Vnodes {
		if v := &st.Host.Vnodes[i]; v.Pool > 0 && v.Kind == kind {
			return true
		}
	}
	return false
}

// A Pick is an amount of one unit or pool, chosen for one item of a request.
// Fractions for different items or copies may share a unit.
type Pick struct {
	Stock, Vnode, Unit int // positions
	Amount             codec.Amount

	// Item counts the request's counts of a kind from 0, in reading order. Copy
	// has an index for each bracket around it, outermost first, and may share
	// its array with other picks.
	Item int
	Copy []int
}

// Options adjusts a fit. The zero Options works.
type Options struct {
	// Ranker orders hosts where the request's preferences do not, and may refuse some.
	Ranker Ranker

	// Measured returns the one-way latency between the hosts of two stocks,
	// given by position with a < b. It may be nil.
	Measured func(a, b int) (time.Duration, bool)

	// Budget bounds the search for the minimums, in steps of some tens of
	// nanoseconds. Growing, preferring and choosing pairs to measure may each
	// take about as long again. The default is DefaultBudget, and a little more
	// for each vnode and each copy.
	Budget int
}

// DefaultBudget is the least budget of a fit that sets none.
const DefaultBudget = 4_000_000

// An Outcome says how a fit ended.
type Outcome uint8

// The outcomes.
const (
	NoFit  Outcome = iota // proved impossible on these stocks
	Fits                  // the picks meet the whole request
	GaveUp                // the budget ran out first
)

func (o Outcome) String() string {
	switch o {
	case Fits:
		return "fits"
	case GaveUp:
		return "gave up"
	}
	return "no fit"
}

// MaxUnmeasured bounds [Fit.Unmeasured].
const MaxUnmeasured = 256

// A Fit is the result of [Query.Fit].
type Fit struct {
	Outcome Outcome
	Picks   []Pick // by item, copy and position
	Full    bool   // every range is at its maximum

	// Exact says that the very units matter, because of declared latencies
	// between cores. Otherwise an owner may swap a unit for another of its vnode.
	Exact bool

	// Unmeasured lists pairs of stocks whose latency, once measured, could turn
	// a failure into a fit or let a range grow. Measure them and fit again: with
	// NoFit and none listed, no measurement can help.
	Unmeasured [][2]int

	Latency Latency // the worst between two picks under a bound
}

// A Latency is a one-way latency, and how it is known.
type Latency struct {
	Worst time.Duration
	Basis Basis
}

// A Basis says how a latency is known.
type Basis uint8

// The bases.
const (
	NoBasis   Basis = iota // no pair with a known latency was under a bound
	Declared               // in the inventory
	Measured               // between hosts
	Estimated              // from the topology inside a host
)

func (b Basis) String() string {
	switch b {
	case Declared:
		return "declared"
	case Measured:
		return "measured"
	case Estimated:
		return "estimated"
	}
	return "unknown"
}

// MarshalText returns the basis as a word.
func (b Basis) MarshalText() ([]byte, error) { return []byte(b.String()), nil }
