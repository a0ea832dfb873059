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

func (b *bid) nearer(other *bid) bool {
	return b.distance < other.distance || b.distance == other.distance && b.node < other.node
}

// A ranking gives up bids best first. Few of them are ever taken, so it sorts only some at
// a time, and moves those to the front.
type ranking struct {
	bids   []bid
	sorted int
	batch  int
	better func(a, b *bid) bool
}

// best returns the best bid. There must be one.
func (r *ranking) best() *bid {
	if r.sorted == 0 {
		r.batch = 4*r.batch + 4
		r.sortFirst(min(r.batch, len(r.bids)))
	}
	return &r.bids[0]
}

func (r *ranking) sortFirst(n int) {
	order := func(a, b bid) int {
		if r.better(&a, &b) {
			return -1
		}
		return 1
	}
	if r.sorted = n; n > 32 {
		slices.SortFunc(r.bids, order)
		r.sorted = len(r.bids)
		return
	}
	slices.SortFunc(r.bids[:n], order)
	for i := n; i < len(r.bids); i++ {
		if r.better(&r.bids[i], &r.bids[n-1]) {
			r.bids[i], r.bids[n-1] = r.bids[n-1], r.bids[i]
			for j := n - 1; j > 0 && r.better(&r.bids[j], &r.bids[j-1]); j-- {
				r.bids[j], r.bids[j-1] = r.bids[j-1], r.bids[j]
			}
		}
	}
}

// take removes the best bid. The slice that was ranked keeps it.
func (r *ranking) take() bid {
	best := *r.best()
	r.bids, r.sorted = r.bids[1:], r.sorted-1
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
			if len(r.bids) > 0 && (best == nil || r.better(r.best(), best.best())) {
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
func (o *oracle) shortest(p *plan, bids [][]bid, better func(a, b *bid) bool) []query.Pick {
	l := shortlist{listed: map[int]bool{}}
	for i, m := range p.markets {
		r := &ranking{bids: bids[i], better: better}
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
