package papers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/simreport"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// Half as many jobs as there are nodes arrive within sordSpan, and last sordJob. That keeps a
// third of the Gold nodes busy.
const (
	sordSpan = 10 * time.Second
	sordJob  = 2 * time.Second
)

var (
	sordClasses = []sord.Class{sord.Gold, sord.Silver, sord.Bronze}
	sordRatings = []float64{1, 1.5, 2, 2.5, 3} // GHz
)

// SORD is section 4 of the SORD paper on one square lattice, whose nodes are 10% Gold, 20%
// Silver and 70% Bronze. Each request names a class and the least CPU rating that will do.
type SORD struct {
	Side int // from 5 to 100
}

// A SORDResult is how one strategy served one class.
type SORDResult struct {
	Scenario string     `json:"scenario"`
	Strategy string     `json:"strategy"`
	Nodes    int        `json:"nodes"`
	Seed     uint64     `json:"seed"`
	Class    sord.Class `json:"class"`
	Queries  int        `json:"queries"`
	HitRate  float64    `json:"hit_rate"`

	// MessagesPerQuery is over granted requests, and MessagesPerRequest over all.
	MessagesPerQuery   float64 `json:"messages_per_query"`
	MessagesPerRequest float64 `json:"messages_per_request"`

	// These are for the whole run. Upkeep includes advertisements.
	UpkeepPerNodeSecond float64 `json:"upkeep_per_node_second"`
	Violations          int     `json:"violations"`
}

// SORDRuns returns the runs of the paper's Figure 2.
func SORDRuns() []SORD { return []SORD{{20}, {35}, {45}} }

// Run plays the same jobs under SORD, SORD without advertisements, and random probing.
func (e SORD) Run(ctx context.Context, seed uint64) (results []SORDResult, err error) {
	if e.Side < 5 || e.Side > 100 {
		return nil, fmt.Errorf("the lattice's side is %d, but must be from 5 to 100", e.Side)
	}
	w, err := sim.NewWorld(sim.Config{Seed: seed, Network: lattice(e.Side)})
	if err != nil {
		return nil, err
	}
	defer w.Close()
	r := &sordRun{w: w, checker: sim.NewChecker(w), seed: seed, frames: map[overlay.Call]int{}}
	w.Observe(sim.Observer{Frame: func(p sim.Packet, _ []time.Duration) { r.frames[p.Cause]++ }})
	if err := startAll(ctx, w, r.configs(e.Side*e.Side)); err != nil {
		return nil, err
	}
	near := lattice(e.Side).neighbours()
	for i, strategy := range []overlay.Strategy{
		sord.New(sord.Options{Neighbours: near}), sord.New(sord.Options{Neighbours: near, ATTL: sord.None}), sord.Random(sord.Options{}),
	} {
		if err := r.change(ctx, strategy, i); err != nil {
			return nil, err
		}
		more, err := r.play(ctx, []string{"sord", "sord, queries only", "random"}[i])
		if err != nil {
			return nil, err
		}
		results = append(results, more...)
	}
	return results, nil
}

// A sordRun is also its nodes' strategy. It stands for one after another, each with fresh
// agents, since forming the overlay would otherwise take most of the time.
type sordRun struct {
	w       *sim.World
	checker *sim.Checker
	seed    uint64
	current overlay.Strategy
	frames  map[overlay.Call]int
}

func (*sordRun) Name() string { return "sord" }

func (r *sordRun) Start(env *overlay.Env) overlay.Agent {
	return &sordAgent{Agent: dormant{}, run: r, env: env}
}

type sordAgent struct {
	overlay.Agent
	run      *sordRun
	env      *overlay.Env
	strategy overlay.Strategy
}

func (a *sordAgent) Changed(what overlay.Change) {
	if a.strategy != a.run.current {
		a.strategy, a.Agent = a.run.current, a.run.current.Start(a.env)
	}
	a.Agent.Changed(what)
}

type dormant struct{}

func (dormant) Search(overlay.SubQuery)               {}
func (dormant) Cancel(overlay.SearchID)               {}
func (dormant) Receive(overlay.Peer, overlay.Message) {}
func (dormant) Tick()                                 {}
func (dormant) Changed(overlay.Change)                {}

// change starts a strategy on every node, by giving its agent news. It lets links form, and
// the advertisements that they set off die down.
func (r *sordRun) change(ctx context.Context, strategy overlay.Strategy, turn int) (err error) {
	r.w.RunFor(time.Second)
	r.current = strategy
	for _, n := range r.w.Nodes() {
		err = errors.Join(err, n.SetDynamic(map[int]codec.Attributes{0: {codec.KeyRunQueue: codec.Number(uint64(turn), codec.Plain)}}))
	}
	_, stopped := r.w.Run(ctx, 2500*time.Millisecond, nil)
	return errors.Join(err, stopped)
}

func sordRating(random *rand.Rand) codec.Value {
	return codec.GHz(sordRatings[random.IntN(len(sordRatings))])
}

func (r *sordRun) configs(nodes int) (configs []sim.NodeConfig) {
	random := sim.Rand(r.seed, "hosts")
	for i, rank := range random.Perm(nodes) {
		class := sord.Bronze
		if 10*rank < nodes {
			class = sord.Gold
		} else if 10*rank < 3*nodes {
			class = sord.Silver
		}
		h := codec.NewHost(latticeName(i), codec.Cores(1, codec.Attributes{codec.KeyClock: sordRating(random)}))
		h.Labels = codec.Labels{sord.ServiceLabel: string(class)}
		configs = append(configs, sim.NodeConfig{Host: &h, Strategy: r, KnowsDistances: true})
	}
	return configs
}

type sordOutcome struct {
	call    overlay.Call
	granted bool
}

// play runs the jobs to their end, and returns a result for each class.
func (r *sordRun) play(ctx context.Context, strategy string) (results []SORDResult, err error) {
	nodes, random, began := r.w.Nodes(), sim.Rand(r.seed, "jobs"), r.w.Now()
	outcomes, ended := make([]sordOutcome, len(nodes)/2), 0
	clear(r.frames)
	for i := range outcomes {
		// A job takes so little that only admission limits a node.
		text := fmt.Sprintf("0.001 core(%s = %s and clock >= %v)", sord.ServiceLabel, sordClasses[i%len(sordClasses)], sordRating(random))
		n, o := nodes[random.IntN(len(nodes))], &outcomes[i]
		r.w.After(time.Duration(random.Int64N(int64(sordSpan))), func() {
			o.call = n.Ask(overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse(text)}, func(got overlay.Result) {
				if o.granted = got.Lease != nil; !o.granted {
					ended++
					return
				}
				r.w.After(sordJob, func() { n.Release(got.Lease, func(overlay.Result) { ended++ }) })
			})
		})
	}
	if _, err := r.w.Run(ctx, overlay.Never, func() bool { return ended == len(outcomes) }); err != nil {
		return nil, err
	}
	for c, class := range sordClasses {
		var queries, granted, messages, grantMessages int
		for i := c; i < len(outcomes); i += len(sordClasses) {
			frames := r.frames[outcomes[i].call]
			if queries, messages = queries+1, messages+frames; outcomes[i].granted {
				granted, grantMessages = granted+1, grantMessages+frames
			}
		}
		_, violations := r.checker.Violations()
		results = append(results, SORDResult{
			Scenario: "sord", Strategy: strategy, Nodes: len(nodes), Seed: r.seed, Class: class, Queries: queries, HitRate: shareOf(granted, queries),
			MessagesPerQuery: shareOf(grantMessages, granted), MessagesPerRequest: shareOf(messages, queries),
			UpkeepPerNodeSecond: fourPlaces(float64(r.frames[0]) / float64(len(nodes)) / (r.w.Now() - began).Seconds()), Violations: violations,
		})
	}
	return results, nil
}

// A lattice is a square network with so many nodes a side, and 100µs from each to the next.
type lattice int

func latticeName(i int) string { return fmt.Sprintf("n%d", i) }

func (l lattice) Carry(p sim.Packet, delays []time.Duration) []time.Duration {
	return append(delays, l.Distance(p.From, p.To))
}

func (l lattice) Distance(from, to int) time.Duration {
	across, down := from%int(l)-to%int(l), from/int(l)-to/int(l)
	return time.Duration(max(across, -across)+max(down, -down)) * 100 * time.Microsecond
}

// neighbours links each node to the next in its row and in its column.
func (l lattice) neighbours() func(overlay.Peer) []overlay.Peer {
	side, all := int(l), map[string][]overlay.Peer{}
	link := func(from, to int) {
		all[latticeName(from)] = append(all[latticeName(from)], overlay.Peer{Name: latticeName(to), Addr: overlay.Addr(latticeName(to))})
	}
	for i := range side * side {
		if i%side > 0 {
			link(i, i-1)
		}
		if i >= side {
			link(i, i-side)
		}
	}
	return func(self overlay.Peer) []overlay.Peer { return all[self.Name] }
}

// SORDSections plots results as the paper does, and what that leaves out.
func SORDSections(results []SORDResult) []simreport.Section {
	var charts []*simreport.Chart
	hits := &simreport.Chart{Title: "Gold requests granted", X: "nodes", Y: "% of requests"}
	upkeep := &simreport.Chart{Title: "Upkeep, with advertisements", X: "nodes", Y: "messages for a node in a second"}
	for _, class := range sordClasses {
		chart := &simreport.Chart{Title: fmt.Sprintf("Messages for %s service (Figure 2)", class), X: "nodes", Y: "messages for a request"}
		for _, r := range results {
			if r.Class != class {
				continue
			}
			if chart.Add(r.Strategy, float64(r.Nodes), r.MessagesPerRequest); class == sord.Gold {
				hits.Add(r.Strategy, float64(r.Nodes), 100*r.HitRate)
				upkeep.Add(r.Strategy, float64(r.Nodes), r.UpkeepPerNodeSecond)
			}
		}
		charts = append(charts, chart)
	}
	return []simreport.Section{{
		Title: "SORD and random probing", Text: "Every frame that a request causes is counted, whether or not it is granted.",
		Charts: append(charts, hits, upkeep),
	}}
}
