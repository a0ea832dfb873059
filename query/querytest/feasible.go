package querytest

import (
	"maps"
	"slices"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/internal/syntax"
)

// Feasible reports whether any choice of units meets the request's minimums.
// It tries them all, so it suits only systems and requests as small as a
// [Generator] makes.
func (o Oracle) Feasible(r query.Request) bool {
	t, err := o.open(r)
	if err != nil {
		return false
	}
	e := &enumeration{trial: t, taken: make(map[unit]codec.Amount)}
	every := make([]int, len(o.Stocks))
	for i := range every {
		every[i] = i
	}
	e.expand(t.root, nil, every)
	for _, w := range e.wishes { // only to save time
		if w.item.All && len(w.units) == 0 || !w.item.All && e.freeIn(w.units) < codec.Amount(w.item.Least) {
			return false
		}
	}
	return e.from(0)
}

// A wish is one count of a kind in one copy.
type wish struct {
	item  *syntax.Item
	copy  []int
	units []unit
}

// A draw is an amount to be drawn from some pools, in any proportion.
type draw struct {
	pools  []unit
	amount codec.Amount
}

type enumeration struct {
	*trial
	wishes []wish
	picks  []query.Pick
	taken  map[unit]codec.Amount
	draws  []draw
}

func (e *enumeration) expand(b *syntax.Bracket, copies, stocks []int) {
	for _, it := range b.Items {
		if it.Bracket == nil && it.Least > 0 {
			e.wishes = append(e.wishes, wish{it, copies, e.matching(it, stocks)})
		}
		for i := 0; it.Bracket != nil && i < int(it.Least); i++ {
			e.expand(it.Bracket, append(slices.Clip(copies), i), stocks)
		}
	}
}

func (e *enumeration) freeIn(units []unit) (free codec.Amount) {
	for _, u := range units {
		free += e.free(u)
	}
	return free
}

// from tries every way to grant the wishes from the i-th on.
func (e *enumeration) from(i int) bool {
	if i == len(e.wishes) {
		return e.check(e.root, 0, e.picks, rules|representatives) == nil
	}
	w, next := e.wishes[i], func() bool { return e.from(i + 1) }
	if !w.item.All && !e.pools[w.item.Kind] {
		return e.chooseUnits(w, w.units, codec.Amount(w.item.Least), next)
	}
	for _, host := range slices.Sorted(maps.Keys(e.parts)) {
		units := e.matching(w.item, e.parts[host])
		if len(units) > 0 && (w.item.All && e.takeAll(w, units, next) || !w.item.All && e.choosePools(w, units, nil, next)) {
			return true
		}
	}
	return false
}

// with adds a pick for as long as it takes to try the rest.
func (e *enumeration) with(w wish, u unit, amount codec.Amount, next func() bool) bool {
	if e.taken[u]+amount > e.free(u) {
		return false
	}
	e.taken[u] += amount
	e.picks = append(e.picks, query.Pick{Stock: u.stock, Vnode: u.vnode, Unit: u.unit, Amount: amount, Item: e.number[w.item], Copy: w.copy})
	ok := e.check(e.root, 0, e.picks, rules) == nil && next()
	e.taken[u] -= amount
	e.picks = e.picks[:len(e.picks)-1]
	return ok
}

func (e *enumeration) chooseUnits(w wish, units []unit, missing codec.Amount, next func() bool) bool {
	if missing == 0 {
		return next()
	}
	amount := min(missing, codec.Whole)
	if amount < codec.Whole {
		units = w.units
	}
	for i, u := range units {
		if e.with(w, u, amount, func() bool { return e.chooseUnits(w, units[i+1:], missing-amount, next) }) {
			return true
		}
	}
	return false
}

func (e *enumeration) takeAll(w wish, units []unit, next func() bool) bool {
	if len(units) == 0 {
		return e.poolsSuffice() && next()
	}
	return e.with(w, units[0], e.vnode(units[0]).Capacity(), func() bool { return e.takeAll(w, units[1:], next) })
}

// choosePools tries every subset of a host's pools. How much comes from each is left open.
func (e *enumeration) choosePools(w wish, pools, chosen []unit, next func() bool) bool {
	if len(pools) > 0 {
		return e.choosePools(w, pools[1:], chosen, next) ||
			e.with(w, pools[0], 0, func() bool { return e.choosePools(w, pools[1:], append(slices.Clip(chosen), pools[0]), next) })
	}
	e.draws = append(e.draws, draw{chosen, codec.Amount(w.item.Least)})
	ok := e.poolsSuffice() && next()
	e.draws = e.draws[:len(e.draws)-1]
	return ok
}

// poolsSuffice is Hall's condition: no set of draws wants more than its pools have.
func (e *enumeration) poolsSuffice() bool {
	for set := 1; set < 1<<len(e.draws); set++ {
		var short codec.Amount
		counted := make(map[unit]bool)
		for i, d := range e.draws {
			if set>>i&1 == 0 {
				continue
			}
			short += d.amount
			for _, u := range d.pools {
				if !counted[u] {
					counted[u], short = true, short-(e.free(u)-e.taken[u])
				}
			}
		}
		if short > 0 {
			return false
		}
	}
	return true
}
