package papers

import (
	"context"
	"fmt"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/contrib/sim/report"
	"github.com/gohard/go-hard/contrib/strategy/sord"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// Each node asks once on average within sordSpan, for a job of sordJob. That keeps a third of
// the Gold nodes busy.
const (
	sordSpan = 20 * time.Second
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
	s, classes := e.scenario(seed)
	floor, err := s.Floor(ctx)
	if err != nil {
		return nil, err
	}
	near := lattice(e.Side).neighbours()
	for _, v := range []struct {
		name     string
		strategy overlay.Strategy
	}{
		{"sord", sord.New(sord.Options{Neighbours: near})},
		{"sord, queries only", sord.New(sord.Options{Neighbours: near, ATTL: sord.None})},
		{"random", sord.Random(sord.Options{})},
	} {
		run, err := sim.Run(ctx, s, v.strategy, sim.Options{Floor: floor})
		if err != nil {
			return nil, err
		}
		for _, class := range sordClasses {
			results = append(results, sordResult(v.name, class, classes, run))
		}
	}
	return results, nil
}

func sordResult(strategy string, class sord.Class, classes []sord.Class, run *sim.Result) SORDResult {
	var queries, granted, messages, grantMessages int
	for i, o := range run.Outcomes {
		if classes[i] == class {
			if queries, messages = queries+1, messages+o.Messages; o.Status == sim.Granted {
				granted, grantMessages = granted+1, grantMessages+o.Messages
			}
		}
	}
	return SORDResult{
		Strategy: strategy, Nodes: run.Hosts, Seed: run.Seed, Class: class, Queries: queries, HitRate: shareOf(granted, queries),
		MessagesPerQuery: shareOf(grantMessages, granted), MessagesPerRequest: shareOf(messages, queries),
		UpkeepPerNodeSecond: run.UpkeepPerNodeSecond, Violations: run.Violations,
	}
}

// scenario returns the system and its jobs, and each job's class.
func (e SORD) scenario(seed uint64) (s sim.Scenario, classes []sord.Class) {
	nodes, random := e.Side*e.Side, sim.Rand(seed, "sord")
	s = sim.Scenario{
		Name: "sord", Seed: seed, Network: func() sim.Network { return lattice(e.Side) }, KnowsDistances: true,
		StartUp: time.Second, WarmUp: 7 * time.Second,
	}
	rating := func() codec.Value { return query.GHz(sordRatings[random.IntN(len(sordRatings))]) }
	for i, rank := range random.Perm(nodes) {
		class := sord.Bronze
		if 10*rank < nodes {
			class = sord.Gold
		} else if 10*rank < 3*nodes {
			class = sord.Silver
		}
		h := codec.NewHost(latticeName(i), codec.Cores(1, codec.Attributes{codec.KeyClock: rating()}))
		h.Labels = codec.Labels{sord.ServiceLabel: string(class)}
		s.Inventory.Hosts = append(s.Inventory.Hosts, h)
	}
	for i := range nodes {
		// A job takes so little that only admission limits a node.
		class := sordClasses[i%len(sordClasses)]
		request := query.MustParse(fmt.Sprintf("0.001 core(%s = %s and clock >= %v)", sord.ServiceLabel, class, rating()))
		s.Jobs = append(s.Jobs, sim.Job{At: time.Duration(random.Int64N(int64(sordSpan))), From: random.IntN(nodes), Request: request, Duration: sordJob})
		classes = append(classes, class)
	}
	return s, classes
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
func SORDSections(results []SORDResult) []report.Section {
	var charts []*report.Chart
	hits := &report.Chart{Title: "Gold requests granted", X: "nodes", Y: "% of requests"}
	upkeep := &report.Chart{Title: "Upkeep, with advertisements", X: "nodes", Y: "messages for a node in a second"}
	for _, class := range sordClasses {
		chart := &report.Chart{Title: fmt.Sprintf("Messages for %s service (Figure 2)", class), X: "nodes", Y: "messages for a request"}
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
	return []report.Section{{
		Title: "SORD and random probing", Text: "Every frame that a request causes is counted, whether or not it is granted.",
		Charts: append(charts, hits, upkeep),
	}}
}
