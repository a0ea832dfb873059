package query

import (
	"math"
	"slices"
	"time"
)

// Options adjusts a fit. The zero Options works.
type Options struct {
	// Ranker orders hosts where the request's preferences do not, and may refuse some.
	Ranker Ranker

	// Measured returns the one-way latency between the hosts of two stocks,
	// given by position with a < b. It may be nil.
	Measured func(a, b int) (time.Duration, bool)

	// budget bounds the search for the minimums, in steps of some tens of
	// nanoseconds. Growing, preferring and choosing pairs to measure may each
	// take about as long again. The default is defaultBudget, and a little more
	// for each vnode and each copy.
	budget int
}

// defaultBudget is the least budget of a fit that sets none.
const defaultBudget = 4_000_000

// Each site, and each copy to be placed, adds to the default budget, so that the
// work that every large fit must do cannot exhaust it.
const stepsPerSite, stepsPerNode = 200, 100

// Fit chooses units of the stocks that meet the whole request, or proves that
// none do, or runs out of a budget of steps, which only a hard search does. The
// same arguments give the same result.
//
// Minimums are met first, then ranges grow from left to right, and then
// preferences apply. Once the minimums are met, a spent budget only cuts the
// rest short.
func (q *Query) Fit(stocks []Stock, o Options) Fit {
	if q.direct && len(stocks) == 1 && o.Ranker == nil && stocks[0].wellFormed() {
		picks, got := q.takeCopies(&stocks[0], q.leaves, 1)
		if got == 0 {
			return Fit{Outcome: NoFit}
		}
		if !needsMoreHolds(stocks, picks) {
			sortPicks(picks)
			return Fit{Outcome: Fits, Picks: picks, Full: true}
		}
	}
	f := newFitting(q, stocks, o)
	fit := f.run()
	if fit.Outcome == Fits {
		fit = f.preferHeld(fit)
	}
	if !fit.Full && len(f.ruler.unmeasured) > 0 {
		fit.Unmeasured = f.worthMeasuring(fit.Outcome)
	}
	if l, ok := o.Ranker.(Learner); ok {
		l.Learn(q, fit.Outcome)
	}
	return fit
}

// A fitting is one call of Fit: a series of searches of one field.
type fitting struct {
	*field
	options Options
	refused []bool    // by stock
	ranks   []float64 // by stock
	prefs   []*ranking
	budget  int64
	ceiling int64 // if not 0, it lowers the most of the first member
	epoch   int

	plan plan
	best *solution
}

func newFitting(q *Query, stocks []Stock, o Options) *fitting {
	f := &fitting{options: o}
	if o.Ranker != nil {
		f.askRanker(q, stocks)
	}
	f.survey(q, stocks)
	return f
}

func (f *fitting) survey(q *Query, stocks []Stock) {
	f.field = newField(q, stocks, f.refused)
	f.ruler.measured = f.options.Measured
	if f.budget = min(int64(f.options.budget), plenty); f.budget <= 0 {
		f.budget = defaultBudget + stepsPerSite*int64(len(f.sites))
	}
	f.rankPreferences()
}

// again starts over on other stocks of the same hosts, with the ranker's answers kept.
func (f *fitting) again(q *Query, stocks []Stock) *fitting {
	next := &fitting{options: f.options, refused: f.refused, ranks: f.ranks}
	next.survey(q, stocks)
	return next
}

func (f *fitting) askRanker(q *Query, stocks []Stock) {
	f.refused, f.ranks = make([]bool, len(stocks)), make([]float64, len(stocks))
	for i := range stocks {
		c := Candidate{Request: q.request, Stock: &stocks[i]}
		if !c.Stock.wellFormed() {
			continue
		}
		useful := false
		for _, s := range q.subs {
			picks, _ := s.Take(c.Stock, s.most)
			c.Picks = append(c.Picks, picks...)
			for v := 0; v < len(c.Stock.Traits) && !useful; v++ {
				useful = s.Uses(c.Stock, v)
			}
		}
		for j := range c.Picks {
			c.Picks[j].Stock = i
		}
		if useful {
			score, ok := f.options.Ranker.Rank(c)
			if f.ranks[i], f.refused[i] = max(-math.MaxFloat32, min(score, math.MaxFloat32)), !ok; math.IsNaN(score) {
				f.ranks[i] = math.MaxFloat32
			}
		}
	}
}

// solve searches for one plan, with at most so many more steps.
func (f *fitting) solve(p plan, steps int64) (*solution, Outcome) {
	s := f.newSearch(p)
	if s.limit = min(f.steps+steps, f.budget); f.options.budget <= 0 {
		s.grace = stepsPerNode
	}
	return s.run()
}

func (f *fitting) newSearch(p plan) *search {
	f.epoch++
	return &search{field: f.field, plan: p, prefs: f.prefs, epoch: f.epoch}
}

// attempt tries for something better than what is in hand. It gets only a share
// of the budget, so that one hard plan does not crowd out the easy ones after it.
func (f *fitting) attempt(p plan) *solution {
	if f.steps > f.budget {
		return nil
	}
	sol, _ := f.solve(p, f.budget/8)
	return sol
}

func (f *fitting) run() Fit {
	var fit Fit
	if f.best, fit.Outcome = f.solve(f.plan, f.budget); fit.Outcome != Fits {
		return fit
	}
	// Each later stage has half the budget, however hard the ones before it were.
	f.steps = min(f.steps, f.budget/2)
	fit.Full = !f.q.ranged || f.grow()
	f.steps = min(f.steps, f.budget/2)
	f.applyPreferences()
	fit.Picks = f.best.picks
	sortPicks(fit.Picks)
	f.describe(f.best, &fit)
	return fit
}

// needsMoreHolds reports whether something is held, and the picks go beyond it.
func needsMoreHolds(stocks []Stock, picks []Pick) bool {
	if !slices.ContainsFunc(stocks, func(st Stock) bool { return st.Held != nil }) {
		return false
	}
	shared := make(map[[3]int]int64)
	return slices.ContainsFunc(picks, func(p Pick) bool {
		st, needed := &stocks[p.Stock], int64(p.Amount)
		if p.Amount < st.Host.Vnodes[p.Vnode].Capacity() {
			unit := [3]int{p.Stock, p.Vnode, p.Unit}
			shared[unit] += needed
			needed = shared[unit]
		}
		return needed > st.held(p.Vnode, p.Unit)
	})
}

// preferHeld swaps a fit that needs more than is held for one that does not, if
// that is as large and as much preferred.
func (f *fitting) preferHeld(fit Fit) Fit {
	if !needsMoreHolds(f.stocks, fit.Picks) {
		return fit
	}
	stocks := slices.Clone(f.stocks)
	for i := range stocks {
		stocks[i] = f.stocks[i].onlyHeld()
	}
	held := f.again(f.q, stocks)
	held.plan, held.budget = plan{counts: f.plan.counts}, held.budget/4
	if held.best = held.attempt(held.plan); held.best == nil {
		return fit
	}
	held.applyPreferences()
	if slices.Compare(f.costs(held.best), f.costs(f.best)) > 0 {
		return fit
	}
	fit = Fit{Outcome: Fits, Picks: held.best.picks, Full: fit.Full}
	sortPicks(fit.Picks)
	held.describe(held.best, &fit)
	return fit
}

// worthMeasuring fits again as if every unmeasured pair of hosts were near
// enough, and returns the pairs that such a fit rests on.
func (f *fitting) worthMeasuring(outcome Outcome) (pairs [][2]int) {
	hope := f.again(f.q, f.stocks)
	hope.ruler.hopeful = true
	switch hope.run().Outcome {
	case NoFit:
		return nil
	case GaveUp:
		return f.ruler.unmeasured
	}
	if outcome == Fits && slices.EqualFunc(hope.plan.counts, f.plan.counts, slices.Equal) {
		return nil
	}
	last := [2]int32{}
	hope.best.eachPair(func(a, b int32) {
		hosts := [2]int32{hope.sites[a].host, hope.sites[b].host}
		if hosts[0] != hosts[1] && hosts != last && len(pairs) < maxUnmeasured && hope.hostRoute(hosts[0], hosts[1]).basis == NoBasis {
			pairs = hope.withPair(pairs, hosts[0], hosts[1])
		}
		last = hosts
	})
	// Where measuring has disappointed, ask for more at once, so that a bound that
	// nothing meets does not take a round for each pair.
	for _, pair := range f.ruler.unmeasured[:min(f.ruler.tooFar, len(f.ruler.unmeasured))] {
		if len(pairs) < maxUnmeasured && !slices.Contains(pairs, pair) {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}
