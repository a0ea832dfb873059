package papers

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/hcoview"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// The paper's set-up.
const (
	hcoTypes     = 11
	hcoLandmarks = 15
	hcoPeriod    = time.Minute
)

// What it leaves open. Amounts are in MiB, of a bounded Pareto distribution.
const (
	hcoOwned                      = 3 // types that a node has
	hcoShape                      = 2.0
	hcoLeastOwned, hcoMostOwned   = 1000, 100_000
	hcoLeastWanted, hcoMostWanted = 100, 10_000
)

// The landmarks start first, and have time to agree on their chart. The others start
// within hcoStartUp, and have time to find their links.
const (
	hcoSurvey  = 8 * time.Second
	hcoStartUp = 2 * time.Second
	hcoSettle  = 2500 * time.Millisecond
)

// An hcoGrid is a world of nodes under one scheme, and a count of their messages.
type hcoGrid struct {
	*sim.World
	ctx      context.Context
	net      *internet
	scheme   HCOScheme
	round    time.Duration
	strategy overlay.Strategy
	supply   *rand.Rand
	err      error // the first; once there is one, no more time passes

	timeout  time.Duration // of a request; zero is the usual
	withheld bool          // new tokens are dropped

	agents []hcoview.Agent // by node
	index  map[string]int
	live   []*sim.Node
	costs  *hcoCosts // nil while nothing is counted
}

// hcoCosts counts the messages that have arrived, by purpose.
type hcoCosts [hcoview.Circulating + 1]hcoCost

type hcoCost struct{ logical, physical float64 }

// discovery includes the token's messages from before it had anything to carry.
func (c *hcoCosts) discovery() hcoCost {
	return hcoCost{c[hcoview.Discovery].logical + c[hcoview.Circulating].logical, c[hcoview.Discovery].physical + c[hcoview.Circulating].physical}
}

func newHCOGrid(ctx context.Context, seed uint64, net *internet, scheme HCOScheme, round time.Duration, nodes int) (*hcoGrid, error) {
	w, err := sim.NewWorld(sim.Config{Seed: seed, Network: net, CacheBytes: 512 << 20})
	if err != nil {
		return nil, err
	}
	g := &hcoGrid{World: w, ctx: ctx, net: net, scheme: scheme, round: round, strategy: scheme.strategy(round), supply: sim.Rand(seed, "supply"), index: map[string]int{}}
	for range min(hcoLandmarks, nodes) {
		g.arrive()
	}
	g.wait(hcoSurvey)
	for i := hcoLandmarks; i < nodes; i++ {
		// The grid grows by equal factors in equal times.
		share := math.Log(float64(i)/hcoLandmarks) / math.Log(float64(nodes)/hcoLandmarks)
		g.After(time.Duration(share*float64(hcoStartUp)), g.arrive)
	}
	g.wait(hcoStartUp)
	for g.err == nil && slices.ContainsFunc(g.views(), func(v hcoview.View) bool { return !v.Placed }) {
		if g.wait(hcoSettle / 10); g.Now() > hcoPeriod {
			g.err = errors.New("the overlay did not form")
		}
	}
	g.awaitRound(0)
	if g.wait(hcoSettle); g.err != nil {
		g.Close()
		return nil, g.err
	}
	return g, nil
}

func (g *hcoGrid) until(limit time.Duration, done func() bool) {
	if g.err == nil {
		_, err := g.Run(g.ctx, limit, done)
		g.err = errors.Join(g.err, err)
	}
}

func (g *hcoGrid) wait(d time.Duration) { g.until(d, nil) }

// awaitRound waits until a while before the next tokens start, if there are any.
func (g *hcoGrid) awaitRound(before time.Duration) {
	if g.scheme == WithToken {
		g.wait(g.round - (g.Now()+before+time.Millisecond)%g.round)
	}
}

// withholdToken turns HCO into HCO/o, on the overlay that has formed: nodes that no token
// reaches soon route everything by itself.
func (g *hcoGrid) withholdToken() {
	g.scheme, g.withheld = WithoutToken, true
	g.wait(g.round * 5 / 4)
}

func hcoType(i int) string { return "type" + string(rune('a'+i)) }

func boundedPareto(random *rand.Rand, least, most float64) int {
	return int(least / math.Pow(1-random.Float64()*(1-math.Pow(least/most, hcoShape)), 1/hcoShape))
}

// arrive starts a node, which joins through one that has joined, or else a landmark.
func (g *hcoGrid) arrive() {
	var pools []codec.Vnode
	for _, t := range g.supply.Perm(hcoTypes)[:hcoOwned] {
		pools = append(pools, codec.Pool(codec.Kind(hcoType(t)), codec.Amount(boundedPareto(g.supply, hcoLeastOwned, hcoMostOwned))<<20, codec.Bytes))
	}
	host := codec.NewHost(fmt.Sprintf("n%d", len(g.Nodes())), pools...)
	cfg := sim.NodeConfig{Host: &host, Strategy: g, Store: unread{}, KnowsDistances: true}
	if len(g.live) > 0 {
		through := g.supply.IntN(len(g.live))
		for through > 0 && !g.live[through].Joined() {
			through /= 2
		}
		cfg.Join = []overlay.Addr{g.live[through].Addr(), g.live[through%hcoLandmarks].Addr()}
	}
	g.index[host.Name] = len(g.Nodes())
	if n, err := g.Add(cfg); err != nil {
		g.err = err
	} else {
		g.live = append(g.live, n)
	}
}

// Name and Start make the grid a strategy that stands between nodes and their agents.
func (g *hcoGrid) Name() string { return g.strategy.Name() }

func (g *hcoGrid) Start(env *overlay.Env) overlay.Agent {
	agent := g.strategy.Start(env).(hcoview.Agent)
	g.agents = append(g.agents, agent)
	return hcoMeter{agent, g, len(g.agents) - 1}
}

type hcoMeter struct {
	hcoview.Agent
	grid *hcoGrid
	node int
}

func (m hcoMeter) Receive(from overlay.Peer, msg overlay.Message) {
	if m.grid.withheld && m.PurposeOf(msg) == hcoview.Circulating {
		return
	}
	if g := m.grid; g.costs != nil && g.index[from.Name] != m.node {
		cost := &g.costs[m.PurposeOf(msg)]
		cost.logical++
		cost.physical += float64(g.net.hops(g.index[from.Name], m.node))
	}
	m.Agent.Receive(from, msg)
}

// count returns the cost of what happens during something.
func (g *hcoGrid) count(during func()) *hcoCosts {
	g.costs = &hcoCosts{}
	defer func() { g.costs = nil }()
	during()
	return g.costs
}

// report has every node report at once, so that a minute need not pass, and waits until
// no descriptor is on its way.
func (g *hcoGrid) report() *hcoCosts {
	const gathering = 300 * time.Millisecond // for a node to make its report
	g.awaitRound(gathering)
	return g.count(func() {
		for _, n := range g.live {
			n.Call(func(m *overlay.Machine, now overlay.Time) overlay.Call {
				m.Tick(now)
				g.agents[n.Index()].Changed(overlay.SupplyChanged)
				return 0
			}, nil)
		}
		g.wait(gathering + 50*time.Millisecond)
		for before := -1.0; g.err == nil && before < g.costs[hcoview.Reporting].logical; g.wait(50 * time.Millisecond) {
			before = g.costs[hcoview.Reporting].logical
		}
	})
}

// An hcoBatch is how some requests went.
type hcoBatch struct {
	*hcoCosts
	met     int
	matches []hcoMatch
}

// An hcoMatch is the nodes at the two ends of a resource that was found.
type hcoMatch struct{ requester, owner int }

// draw returns a random node, and a request of its for some types.
func (g *hcoGrid) draw(random *rand.Rand, types int) (*sim.Node, overlay.Ask) {
	from := g.live[random.IntN(len(g.live))]
	var items []string
	for _, t := range random.Perm(hcoTypes)[:types] {
		items = append(items, fmt.Sprintf("%dMiB %s", boundedPareto(random, hcoLeastWanted, hcoMostWanted), hcoType(t)))
	}
	return from, overlay.Ask{Request: query.MustParse(strings.Join(items, " + ")), Timeout: g.timeout}
}

// ask makes hcoRequests for some types each, all at once.
func (g *hcoGrid) ask(random *rand.Rand, types int) (b hcoBatch) {
	pending := hcoRequests
	b.hcoCosts = g.count(func() {
		for range hcoRequests {
			from, ask := g.draw(random, types)
			from.Ask(ask, func(r overlay.Result) {
				if pending--; r.Err == nil {
					b.met++
					for _, found := range r.Answer.Resources {
						b.matches = append(b.matches, hcoMatch{from.Index(), g.index[found.Owner]})
					}
				}
			})
		}
		g.until(overlay.Never, func() bool { return pending == 0 })
	})
	return b
}

// churn has so many nodes leave gracefully, and as many join, within a while.
func (g *hcoGrid) churn(random *rand.Rand, events int, within time.Duration) {
	for range events {
		g.After(time.Duration(random.Int64N(int64(within))), g.arrive)
		g.After(time.Duration(random.Int64N(int64(within))), func() {
			at := hcoLandmarks + random.IntN(len(g.live)-hcoLandmarks)
			n := g.live[at]
			g.live[at], g.live = g.live[len(g.live)-1], g.live[:len(g.live)-1]
			n.Leave(func(overlay.Result) { n.Crash() })
		})
	}
	g.wait(within)
}

func (g *hcoGrid) views() []hcoview.View {
	views := make([]hcoview.View, len(g.live))
	for i, n := range g.live {
		views[i] = g.agents[n.Index()].View()
	}
	return views
}
