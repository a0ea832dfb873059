package sim

import (
	"slices"
	"time"

	"github.com/gohard/go-hard/query"
)

// A bid is what one node has free for a sub-query.
type bid struct {
	supply
	node     int
	distance time.Duration
}

func (b bid) nearer(other bid) bool {
	return b.distance < other.distance || b.distance == other.distance && b.node < other.node
}

// A ranking gives up bids best first. It is a heap, since few of them are ever taken.
type ranking struct {
	bids   []bid
	better func(a, b bid) bool
}

func rank(bids []bid, better func(a, b bid) bool) *ranking {
	r := &ranking{bids, better}
	for i := len(bids)/2 - 1; i >= 0; i-- {
		r.sink(i)
	}
	return r
}

func (r *ranking) sink(i int) {
	for c := 2*i + 1; c < len(r.bids); i, c = c, 2*c+1 {
		if c+1 < len(r.bids) && r.better(r.bids[c+1], r.bids[c]) {
			c++
		}
		if !r.better(r.bids[c], r.bids[i]) {
			return
		}
		r.bids[i], r.bids[c] = r.bids[c], r.bids[i]
	}
}

// take removes the best bid. The slice that was ranked keeps it, at its end.
func (r *ranking) take() bid {
	last := len(r.bids) - 1
	r.bids[0], r.bids[last] = r.bids[last], r.bids[0]
	best := r.bids[last]
	r.bids = r.bids[:last]
	r.sink(0)
	return best
}

// A shortlist is nodes in the order that they are considered.
type shortlist struct {
	nodes    []int
	listed   map[int]bool
	rankings []*ranking
}

func (l *shortlist) add(node int) {
	if !l.listed[node] {
		l.nodes, l.listed[node] = append(l.nodes, node), true
	}
}

// extend lists the best of the remaining bids until there are n nodes, or no bids.
func (l *shortlist) extend(n int) {
	for len(l.nodes) < n {
		var best *ranking
		for _, r := range l.rankings {
			if len(r.bids) > 0 && (best == nil || r.better(r.bids[0], best.bids[0])) {
				best = r
			}
		}
		if best == nil {
			return
		}
		l.add(best.take().node)
	}
}

// shortest fits a request to as few of the best bids as it can, or returns nil. It
// starts from what each sub-query needs alone, which is enough unless they compete or
// a rule binds them.
func (o *oracle) shortest(p *plan, bids [][]bid, better func(a, b bid) bool) []query.Pick {
	l := shortlist{listed: map[int]bool{}}
	for i, m := range p.markets {
		r := rank(bids[i], better)
		for need, _ := m.part.Want(); need > 0; {
			b := r.take()
			need -= b.portions
			l.add(b.node)
		}
		l.rankings = append(l.rankings, r)
	}
	tooFew := len(l.nodes) - 1
	picks := o.fit(p, l.nodes)
	for step := 1; picks == nil; step *= 2 {
		tooFew = len(l.nodes)
		if l.extend(tooFew + step); len(l.nodes) == tooFew {
			return nil
		}
		picks = o.fit(p, l.nodes)
	}
	for enough := len(l.nodes); enough-tooFew > 1; {
		middle := (tooFew + enough) / 2
		if fewer := o.fit(p, l.nodes[:middle]); fewer != nil {
			enough, picks = middle, fewer
		} else {
			tooFew = middle
		}
	}
	return picks
}

// fit returns picks among some nodes, with the nodes' indexes as their stocks, or nil.
func (o *oracle) fit(p *plan, nodes []int) []query.Pick {
	stocks := make([]query.Stock, len(nodes))
	for i, node := range nodes {
		stocks[i] = o.stocks[node]
	}
	fit := p.query.Fit(stocks, query.Options{Measured: func(a, b int) (time.Duration, bool) {
		return o.network.Distance(nodes[a], nodes[b]), true
	}})
	if fit.Outcome != query.Fits {
		return nil
	}
	picks := slices.Clone(fit.Picks)
	for i := range picks {
		picks[i].Stock = nodes[picks[i].Stock]
	}
	return picks
}
