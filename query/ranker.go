package query

import (
	"slices"

	"github.com/gohard/go-hard/codec"
)

// A Ranker orders the hosts that a request could use. A fit calls Rank at most
// once for each stock, from the goroutine that called Fit, and waits for it, so
// Rank must not block. It must not change or keep the candidate. A node runs
// one fit at a time, but a ranker that several nodes share must be safe for
// concurrent use.
type Ranker interface {
	// Rank returns a score, where lower is better, or false to refuse the stock.
	Rank(c Candidate) (score float64, ok bool)
}

// A Learner is a [Ranker] that is told what is asked for.
type Learner interface {
	Ranker

	// Learn is called as each fit ends, and must not block. It may keep the query.
	// Most requests are fitted once, but one that waits is fitted at every change.
	Learn(q *Query, outcome Outcome)
}

// A Candidate is a stock, and as much of the request as it could take alone.
// That is nothing for a stock that helps only with other parts of its host.
type Candidate struct {
	Request Request
	Stock   *Stock
	Picks   []Pick // their Vnode and Unit are positions in Stock.Host
}

// RankerFunc makes a function a [Ranker].
type RankerFunc func(c Candidate) (score float64, ok bool)

// Rank calls f.
func (f RankerFunc) Rank(c Candidate) (float64, bool) { return f(c) }

// The standard rankers.
type (
	// Pack prefers the stock that would have least left.
	Pack struct{}
	// Spread prefers the stock that would have the largest share left.
	Spread struct{}
	// Nearest prefers the stock nearest to the asker.
	Nearest struct{}
	// Idle prefers the stock with the lowest load, or where that is unknown,
	// with the least leased.
	Idle struct{}
)

// Rank scores what would be left, in multiples of what would be taken.
func (Pack) Rank(c Candidate) (float64, bool) {
	return c.meanOverKinds(func(taken, free, _ float64) float64 { return (free - taken) / taken }, plenty), true
}

// Rank scores the share that would be in use.
func (Spread) Rank(c Candidate) (float64, bool) {
	return c.meanOverKinds(func(taken, free, capacity float64) float64 { return 1 - (free-taken)/capacity }, 1), true
}

// Rank scores the distance in seconds.
func (Nearest) Rank(c Candidate) (float64, bool) { return c.Stock.Distance.Seconds(), true }

// Rank scores the mean load of what would be taken, from 0 to 1.
func (Idle) Rank(c Candidate) (float64, bool) {
	if len(c.Picks) == 0 {
		return 1, true
	}
	total := 0.0
	for _, p := range c.Picks {
		total += c.Stock.load(p.Vnode)
	}
	return total / float64(len(c.Picks)), true
}

func (c Candidate) meanOverKinds(score func(taken, free, capacity float64) float64, ifNone float64) float64 {
	var kinds []codec.Kind
	var taken []float64
	for _, p := range c.Picks {
		kind := c.Stock.Host.Vnodes[p.Vnode].Kind
		if !slices.Contains(kinds, kind) {
			kinds, taken = append(kinds, kind), append(taken, 0)
		}
		taken[slices.Index(kinds, kind)] += float64(p.Amount)
	}
	if kinds == nil {
		return ifNone
	}
	total := 0.0
	for i, kind := range kinds {
		free, capacity := c.Stock.totals(kind)
		total += score(taken[i], free, capacity)
	}
	return total / float64(len(kinds))
}

func (st *Stock) totals(kind codec.Kind) (free, capacity float64) {
	for i := range st.Host.Vnodes {
		if v := &st.Host.Vnodes[i]; v.Kind == kind {
			for u := range v.Units {
				free, capacity = free+float64(st.free(i, u)), capacity+float64(v.Capacity())
			}
		}
	}
	return free, capacity
}

// load returns a vnode's load, or else the share of its kind that is leased.
func (st *Stock) load(vnode int) float64 {
	v := &st.Host.Vnodes[vnode]
	for _, attributes := range []codec.Attributes{v.Attributes, st.Host.Attributes} {
		if load := attributes[codec.KeyLoad]; load.Form() == codec.FormNumber {
			return load.Float()
		}
	}
	free, capacity := st.totals(v.Kind)
	return 1 - free/max(capacity, 1)
}
