package hard_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/query"
	"github.com/gohard/go-hard/query/querytest"
)

// hostLatency is the one-way latency between any two hosts of a random system.
const hostLatency = 50 * time.Microsecond

// A referee keeps its own account of a system, and judges answers by brute force.
type referee struct {
	*cluster
	idle, now querytest.Oracle
	complete  bool // the strategy promises to find whatever fits
	outcomes  map[error]int
}

func newReferee(c *cluster, inv codec.Inventory, complete bool, outcomes map[error]int) *referee {
	c.net.SetDistances(func(_, _ adapters.Addr) (time.Duration, bool) { return hostLatency, true })
	r := &referee{cluster: c, complete: complete, outcomes: outcomes}
	for _, o := range []*querytest.Oracle{&r.idle, &r.now} {
		o.Measured = func(int, int) (time.Duration, bool) { return hostLatency, true }
		for i := range inv.Hosts {
			o.Stocks = append(o.Stocks, query.NewStock(nil, &inv.Hosts[i]))
		}
	}
	return r
}

func (r *referee) picks(resources []hard.Resource) []query.Pick {
	var picks []query.Pick
	for _, res := range resources {
		for s, stock := range r.now.Stocks {
			for v, vnode := range stock.Host.Vnodes {
				for u := range vnode.Units {
					if stock.Host.UnitID(v, u) == res.ID {
						picks = append(picks, query.Pick{Stock: s, Vnode: v, Unit: u, Amount: res.Amount, Item: res.Item, Copy: res.Copy})
					}
				}
			}
		}
	}
	if len(picks) != len(resources) {
		r.Fatalf("not all of %v exist", ids(resources))
	}
	return picks
}

func (r *referee) account(lease *hard.Lease, sign codec.Amount) {
	for _, p := range r.picks(lease.Resources()) {
		r.now.Stocks[p.Stock].Free[p.Vnode][p.Unit] += sign * p.Amount
	}
}

// judge checks one answer: resources, or else a refusal.
func (r *referee) judge(request query.Request, resources []hard.Resource, err error) {
	var want, reason error
	if refusal := (*hard.Refusal)(nil); errors.As(err, &refusal) {
		reason = refusal.Reason
	} else if r.must(err); err == nil {
		if err := r.now.Verify(request, r.picks(resources)); err != nil {
			r.Fatalf("%v: got %v, but %v", request, ids(resources), err)
		}
	}
	if !r.idle.Feasible(request) {
		want = hard.ErrUnsatisfiable
	} else if !r.now.Feasible(request) {
		want = hard.ErrBusy
	}
	if r.outcomes[reason]++; !errors.Is(reason, want) && (r.complete || !errors.Is(reason, hard.ErrIncomplete)) {
		r.Fatalf("%v: got %v, want %v", request, err, want)
	}
}

func (r *referee) play(g *querytest.Generator) {
	var leases []*hard.Lease
	for i := range 24 {
		request, asker := g.Request(), r.nodes[i%len(r.nodes)]
		time.Sleep(time.Second)
		if i%3 == 0 {
			if found, err := asker.Find(r.Context(), request); err != nil {
				r.judge(request, nil, err)
			} else {
				r.judge(request, found.Resources(), nil)
			}
			continue
		}
		lease, err := asker.Reserve(r.Context(), request)
		if err != nil {
			r.judge(request, nil, err)
			continue
		}
		r.judge(request, lease.Resources(), nil)
		r.account(lease, -1)
		if leases = append(leases, lease); len(leases) > 2 {
			r.must(leases[0].Release(r.Context()))
			r.account(leases[0], 1)
			leases = leases[1:]
		}
	}
}

// HARD_SEEDS sets how many systems are tried.
func TestStrategiesAgreeWithBruteForce(t *testing.T) {
	seeds, err := strconv.Atoi(os.Getenv("HARD_SEEDS"))
	if err != nil {
		seeds = 60
	}
	for _, strategy := range []overlay.Strategy{guided.New(), paper.HARD3(paper.Options{})} {
		outcomes := map[error]int{}
		for seed := range uint64(seeds) {
			t.Run(fmt.Sprintf("%s/%d", strategy.Name(), seed), func(t *testing.T) {
				g := querytest.NewGenerator(seed)
				inv := g.Inventory()
				inClusterWith(t, hard.Config{Strategy: strategy}, inv.Hosts, func(c *cluster) {
					newReferee(c, inv, strategy.Name() == "guided", outcomes).play(g)
				})
			})
		}
		if outcomes[nil] < seeds || outcomes[hard.ErrBusy] < seeds/2 || outcomes[hard.ErrUnsatisfiable] < seeds {
			t.Errorf("%s: the outcomes are too lopsided to test much: %v", strategy.Name(), outcomes)
		}
	}
}
