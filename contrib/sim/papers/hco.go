package papers

// This file is the experiments of H. Shen and K. Hwang, "Locality-Preserving Clustering
// and Discovery of Resources in Wide-Area Distributed Computational Grids".

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/contrib/strategy/hco"
	"github.com/gohard/go-hard/overlay"
)

// The least and the most nodes of an HCO experiment. The most is the paper's.
const (
	MinHCONodes = 64
	MaxHCONodes = 4096
)

// An HCOExperiment is a group of the paper's measurements.
type HCOExperiment uint8

// The experiments.
const (
	// HCOLarge has a few large stub domains. It measures locality, costs, directory
	// sizes, neighbours and churn (Figures 5 to 7, 10, 11, 13 and 14).
	HCOLarge HCOExperiment = iota
	// HCOSmall has many small ones, and measures locality (Figure 5).
	HCOSmall
	// HCOToken measures what the token saves in one cluster of 2 to 11 nodes (Section 5.5).
	HCOToken
	// HCODeadlines counts late answers, on an eighth of the nodes (Figure 15).
	HCODeadlines
)

// An HCOScheme is a strategy with the options that the paper gives it.
type HCOScheme uint8

// The schemes.
const (
	WithToken HCOScheme = iota
	WithoutToken
	DeadlineDriven
	SWORD
)

// String returns the paper's name for the scheme.
func (s HCOScheme) String() string {
	return [...]string{"HCO", "HCO/o", "Deadline-driven HCO", "SWORD"}[min(s, SWORD)]
}

func (s HCOScheme) strategy(round time.Duration) overlay.Strategy {
	o := hco.Options{Period: hcoPeriod, Stabilise: hcoPeriod, Round: round, NoToken: s == WithoutToken, NoDeadlines: s != DeadlineDriven}
	if s == SWORD {
		return hco.Sword(o)
	}
	return hco.New(o)
}

// HCO is one experiment under one scheme.
type HCO struct {
	Experiment HCOExperiment
	Scheme     HCOScheme
	Nodes      int
}

// An HCOResult is one figure of a run. X is what the measure varies with, if anything.
type HCOResult struct {
	Seed    uint64  `json:"seed"`
	Network string  `json:"network"`
	Nodes   int     `json:"nodes"`
	Scheme  string  `json:"scheme"`
	Measure string  `json:"measure"`
	X       float64 `json:"x"`
	Value   float64 `json:"value"`

	within []float64 // of locality: the share of resources within each number of hops
}

// The measures.
const (
	hcoLocality     = "within_hops"
	hcoMet          = "met_by_types"
	hcoLogical      = "discovery_messages_by_types"
	hcoPhysical     = "discovery_hops_by_types"
	hcoChurnLogical = "discovery_messages_by_churn"
	hcoChurnLost    = "lost_lookups_by_churn"
	hcoChurnMet     = "met_by_churn"
	hcoByCluster    = "messages_by_cluster_size"
	hcoOverdue      = "overdue_by_requests"
)

const (
	hcoRequests         = 1000
	hcoLocalityRequests = 5000
	hcoRound            = 250 * time.Millisecond
	// hcoHorizon is the paper's 1,000 units of time, within which deadlines lie.
	hcoHorizon = time.Second
	// hcoChurnSpan is the time in which the joins and departures of twenty periods happen.
	hcoChurnSpan = 300 * time.Millisecond
)

// HCORuns lists the paper's experiments, on an eighth of its nodes, which takes about
// a minute. Time grows in proportion or faster.
func HCORuns() (runs []HCO) {
	for experiment, schemes := range [][]HCOScheme{
		HCOLarge: {WithToken, WithoutToken, SWORD}, HCOSmall: {WithToken, SWORD},
		HCOToken: {WithToken, WithoutToken}, HCODeadlines: {WithToken, DeadlineDriven},
	} {
		for _, scheme := range schemes {
			runs = append(runs, HCO{HCOExperiment(experiment), scheme, MaxHCONodes / 8})
		}
	}
	return runs
}

// An hcoRun gathers the figures of one experiment.
type hcoRun struct {
	*hcoGrid
	seed    uint64
	row     HCOResult
	results []HCOResult
}

func (r *hcoRun) add(measure string, x, value float64) {
	r.row.Measure, r.row.X, r.row.Value = measure, x, fourPlaces(value)
	r.results = append(r.results, r.row)
}

// Run runs the experiment. Every scheme meets the same network, supply and requests.
func (e HCO) Run(ctx context.Context, seed uint64) (_ []HCOResult, err error) {
	if e.Nodes < MinHCONodes || e.Nodes > MaxHCONodes {
		return nil, fmt.Errorf("there are %d nodes, but must be from %d to %d", e.Nodes, MinHCONodes, MaxHCONodes)
	}
	shape, round := ts5kLarge, hcoRound
	r := &hcoRun{seed: seed}
	measure := r.locality
	switch e.Experiment {
	case HCOLarge:
		measure = r.everything
	case HCOSmall:
		shape = ts5kSmall
	case HCOToken:
		return e.tokenBySize(ctx, seed)
	case HCODeadlines:
		e.Nodes, round, measure = max(e.Nodes/8, MinHCONodes), hcoHorizon, r.deadlines
	default:
		return nil, fmt.Errorf("there is no experiment %d", e.Experiment)
	}
	if r.hcoGrid, err = newHCOGrid(ctx, seed, shape.draw(seed, hcoLandmarks), e.Scheme.strategy(round), e.Nodes); err != nil {
		return nil, err
	}
	defer r.Close()
	r.row = HCOResult{Seed: seed, Network: shape.name, Nodes: e.Nodes, Scheme: e.Scheme.String()}
	if measure(); r.err != nil {
		return nil, r.err
	}
	return r.results, nil
}

func (r *hcoRun) everything() {
	reports := r.report()
	r.add("reporting_messages", 0, reports[hco.Reporting].logical)
	r.add("reporting_hops", 0, reports[hco.Reporting].physical)
	r.add("idle_token_messages", 0, r.count(func() { r.wait(hcoRound) })[hco.Circulating].logical)
	r.locality()
	for types := 1; types <= 5; types += 2 {
		b := r.ask(sim.Rand(r.seed, fmt.Sprint("types", types)), hcoRequests, types, 0)
		r.add(hcoMet, float64(types), shareOf(b.met, hcoRequests))
		r.add(hcoLogical, float64(types), b.hcoCosts[hco.Discovery].logical)
		r.add(hcoPhysical, float64(types), b.hcoCosts[hco.Discovery].physical)
	}
	r.underChurn()
}

func (r *hcoRun) locality() {
	r.structure()
	b := r.ask(sim.Rand(r.seed, "locality"), hcoLocalityRequests, 1, 0)
	slices.Sort(b.hops)
	share := func(hops int) float64 {
		n, _ := slices.BinarySearch(b.hops, hops+1)
		return shareOf(n, hcoLocalityRequests)
	}
	for _, hops := range []int{10, 11, 15} {
		r.add(hcoLocality, float64(hops), share(hops))
	}
	last := &r.results[len(r.results)-1]
	for hops := 0; len(b.hops) > 0 && hops <= b.hops[len(b.hops)-1]; hops++ {
		last.within = append(last.within, share(hops))
	}
}

// structure describes the overlay that formed.
func (r *hcoRun) structure() {
	var neighbours, largest int
	var directories []int
	clusters := map[uint64]int{}
	for _, v := range r.views() {
		clusters[v.Cluster]++
		neighbours, largest = neighbours+len(v.Neighbours), max(largest, clusters[v.Cluster])
		if v.Descriptors > 0 {
			directories = append(directories, v.Descriptors)
		}
	}
	r.add("neighbours", 0, float64(neighbours)/float64(len(r.live)))
	r.add("clusters", 0, float64(len(clusters)))
	r.add("largest_cluster", 0, float64(largest))
	if slices.Sort(directories); len(directories) > 0 {
		r.add("median_directory", 0, float64(directories[len(directories)/2]))
		r.add("largest_directory", 0, float64(directories[len(directories)-1]))
	}
}

// underChurn replaces, step by step, the share of the nodes that each of the paper's
// rates replaces in its twenty periods. The nodes that stay do not stabilise meanwhile.
func (r *hcoRun) underChurn() {
	lost := func() (n int) {
		for _, agent := range r.agents {
			n += hco.Inspect(agent).Unanswered
		}
		return n
	}
	random := sim.Rand(r.seed, "churn")
	events := int(0.1 * (20 * hcoPeriod).Seconds() * float64(r.row.Nodes) / MaxHCONodes)
	for step := 1; step <= 5; step++ {
		r.churn(random, events, hcoChurnSpan)
		rate, before := float64(step)/10, lost()
		b := r.ask(random, hcoRequests, 1, 0)
		r.add(hcoChurnMet, rate, shareOf(b.met, hcoRequests))
		r.add(hcoChurnLost, rate, float64(lost()-before))
		r.add(hcoChurnLogical, rate, b.hcoCosts[hco.Discovery].logical)
	}
}

// deadlines spreads each lot of requests over a round, so that they wait as long as any would.
func (r *hcoRun) deadlines() {
	const lots = 10
	random := sim.Rand(r.seed, "deadlines")
	for requests := 1000; requests <= 5000; requests += 2000 {
		overdue := 0
		for range lots {
			r.wait(time.Duration(random.Int64N(int64(hcoHorizon))))
			overdue += r.ask(random, requests/lots, 1, hcoHorizon).overdue
		}
		r.add(hcoOverdue, float64(requests), float64(overdue))
	}
}

// tokenBySize counts the messages that take one report from every node of a cluster to
// the directory nodes.
func (e HCO) tokenBySize(ctx context.Context, seed uint64) ([]HCOResult, error) {
	// Nodes at one site are no distance apart, and so make one cluster.
	net := &internet{sites: []stubSite{{stub: &stubDomain{hops: newHopTable(1)}}}}
	r := &hcoRun{}
	for size := 2; size <= hcoTypes; size++ {
		g, err := newHCOGrid(ctx, seed, net, e.Scheme.strategy(hcoRound), size)
		if err != nil {
			return nil, err
		}
		r.row = HCOResult{Seed: seed, Network: "one site", Nodes: size, Scheme: e.Scheme.String()}
		r.add(hcoByCluster, float64(size), g.report()[hco.Reporting].logical)
		if g.Close(); g.err != nil {
			return nil, g.err
		}
	}
	return r.results, nil
}
