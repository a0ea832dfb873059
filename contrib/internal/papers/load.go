package papers

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/internal/simreport"
	"github.com/gohard/go-hard/contrib/loadpredict"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/query"
)

const (
	loadCores     = 4
	loadJobs      = 1000
	loadGap       = 8 * time.Second // between jobs, on average
	loadJob       = 50 * time.Second
	loadThreshold = 0.95
	loadUsual     = 2.4 // GHz: where a job uses what it asks for
)

var loadClocks = []float64{3.3, 2.4, 1.596}

// Load is section 4 of the load prediction paper on three simulated hosts with its clock rates.
// A job uses the cores that it asks for, give or take a tenth, times 2.4 GHz over its host's
// clock. A reading of load is off by a hundredth, and stops at 1.
type Load struct {
	Samples int // to fit the model to, from loadpredict.MinSamples to 500; the paper has 32
}

// A LoadResult is how one ranker placed the jobs.
type LoadResult struct {
	Scenario string `json:"scenario"`
	Ranker   string `json:"ranker"`
	Seed     uint64 `json:"seed"`

	HitRate      float64 `json:"hit_rate"`
	OverloadRate float64 `json:"overload_rate"` // placements that asked more of a host than it can do

	// These score the ranker's last model, if it has one, on placements at random hosts: on the
	// first Load.Samples, to which "fitted" was fitted, and on the rest.
	FirstR2         *float64 `json:"first_r2"`
	FirstWorstError *float64 `json:"first_worst_error"`
	R2              *float64 `json:"r2"`
	MeanError       *float64 `json:"mean_error"`
	WorstError      *float64 `json:"worst_error"`

	Model loadpredict.Model    `json:"-"`
	First []loadpredict.Sample `json:"-"`
}

// Run samples placements at random hosts, and then plays other jobs with no ranker, with the
// fallback, with the model that is fitted to the samples, and with one that learns as it goes.
func (e Load) Run(ctx context.Context, seed uint64) (results []LoadResult, err error) {
	if e.Samples < loadpredict.MinSamples || e.Samples > loadJobs/2 {
		return nil, fmt.Errorf("%d samples are out of range: it takes %d to %d", e.Samples, loadpredict.MinSamples, loadJobs/2)
	}
	anywhere, sampling := sim.Rand(seed, "hosts"), &loadRun{}
	atRandom := query.RankerFunc(func(query.Candidate) (float64, bool) { return anywhere.Float64(), true })
	if err := sampling.play(ctx, ^seed, atRandom); err != nil {
		return nil, err
	}
	first, rest := sampling.samples[:e.Samples], sampling.samples[e.Samples:]
	for _, name := range []string{"none", "fallback", "fitted", "learning"} {
		run := &loadRun{}
		predictor, err := run.predictor(name, first)
		var ranker query.Ranker
		if predictor != nil {
			ranker = predictor
		}
		if err = errors.Join(err, run.play(ctx, seed, ranker)); err != nil {
			return nil, err
		}
		r := LoadResult{Scenario: "load", Ranker: name, Seed: seed, HitRate: shareOf(len(run.samples), loadJobs), OverloadRate: shareOf(run.overloads, len(run.samples))}
		if predictor != nil {
			r.Model, r.First = predictor.Model(), first
			own, other := r.Model.Score(first), r.Model.Score(rest)
			r.FirstR2, r.FirstWorstError = new(fourPlaces(own.R2)), new(fourPlaces(own.WorstError))
			r.R2, r.MeanError, r.WorstError = new(fourPlaces(other.R2)), new(fourPlaces(other.MeanError)), new(fourPlaces(other.WorstError))
		}
		results = append(results, r)
	}
	return results, nil
}

type loadRun struct {
	w     *sim.World
	noise *rand.Rand
	hosts map[string]*loadHost
	err   error

	ended, overloads int
	samples          []loadpredict.Sample
}

type loadHost struct {
	node          *sim.Node
	clock, demand float64
	jobs          int
	load          float64 // as last read
}

// predictor returns the named ranker, or nil for none. One whose clock stands still never learns.
func (r *loadRun) predictor(name string, samples []loadpredict.Sample) (*loadpredict.Predictor, error) {
	o := loadpredict.Config{Threshold: loadThreshold, Now: func() time.Time { return time.Time{} }}
	switch name {
	case "none":
		return nil, nil
	case "learning":
		o.Now = func() time.Time { return time.Time{}.Add(r.w.Now()) }
	}
	p, err := loadpredict.Open(o)
	for i := 0; name == "fitted" && i < len(samples) && err == nil; i++ {
		err = p.Observe(samples[i])
	}
	return p, err
}

func (r *loadRun) play(ctx context.Context, seed uint64, ranker query.Ranker) (err error) {
	if r.w, err = sim.NewWorld(sim.Config{Seed: seed}); err != nil {
		return err
	}
	defer r.w.Close()
	var configs []sim.NodeConfig
	for i, clock := range loadClocks {
		h := codec.NewHost(fmt.Sprintf("h%d", i), codec.Cores(loadCores, codec.Attributes{codec.KeyClock: codec.GHz(clock)}))
		configs = append(configs, sim.NodeConfig{Host: &h, Strategy: guided.New(), Ranker: ranker})
	}
	if err := startAll(ctx, r.w, configs); err != nil {
		return err
	}
	r.noise, r.hosts = sim.Rand(seed, "noise"), map[string]*loadHost{}
	for i, n := range r.w.Nodes() {
		r.hosts[n.Name()] = &loadHost{node: n, clock: loadClocks[i]}
		r.adjust(r.hosts[n.Name()], 0, 0)
	}
	jobs, at := sim.Rand(seed, "jobs"), time.Second
	for range loadJobs {
		at += time.Duration(jobs.ExpFloat64() * float64(loadGap))
		cores, appetite := float64(2+jobs.IntN(19))/10, 1+0.1*(2*jobs.Float64()-1)
		r.w.After(at, func() { r.place(cores, appetite) })
	}
	_, err = r.w.Run(ctx, overlay.Never, func() bool { return r.ended == loadJobs || r.err != nil })
	return errors.Join(err, r.err)
}

// adjust changes what runs on a host, and has its node read the load.
func (r *loadRun) adjust(h *loadHost, jobs int, demand float64) {
	h.jobs, h.demand = h.jobs+jobs, h.demand+demand
	h.load = max(0, min(h.demand+0.01*r.noise.NormFloat64(), 1))
	r.err = errors.Join(r.err, h.node.SetDynamic(map[int]codec.Attributes{0: {
		codec.KeyLoad: codec.Real(h.load, codec.Plain), codec.KeyRunQueue: codec.Number(uint64(h.jobs), codec.Plain),
	}}))
}

func (r *loadRun) place(cores, appetite float64) {
	request, err := query.New(query.Cores(cores), query.Same(codec.KeyHost))
	r.err = errors.Join(r.err, err)
	origin := r.w.Nodes()[0]
	origin.Ask(overlay.Ask{Mode: overlay.Reserve, Request: request}, func(got overlay.Result) {
		if r.ended++; got.Lease == nil {
			return
		}
		h := r.hosts[got.Lease.Resources[0].Host]
		placed := loadpredict.Placement{Required: cores / loadCores, Current: h.load, Queue: float64(h.jobs) / loadCores, Clock: h.clock}
		demand := placed.Required * appetite * loadUsual / h.clock
		if r.adjust(h, 1, demand); h.demand > 1 {
			r.overloads++
		}
		r.samples = append(r.samples, loadpredict.Sample{Placement: placed, After: h.load})
		r.w.After(loadJob, func() {
			r.adjust(h, -1, -demand)
			origin.Release(got.Lease, nil)
		})
	})
}

// LoadSections plots results as the paper does, for the first seed.
func LoadSections(results []LoadResult) (sections []simreport.Section) {
	for _, r := range results {
		if r.Ranker != "fitted" || sections != nil {
			continue
		}
		var charts []*simreport.Chart
		for i, x := range []string{"required load", "current load", "queue for each core", "clock (GHz)"} {
			chart := &simreport.Chart{Title: fmt.Sprintf("By %s (Figure %d)", x, 2+i), X: x, Y: "load after the placement", Kind: simreport.Density}
			for _, s := range r.First {
				chart.Add("samples", []float64{s.Required, s.Current, s.Queue, s.Clock}[i], s.After)
			}
			charts = append(charts, chart)
		}
		both := &simreport.Chart{Title: "Real and predicted load (Figure 6)", X: "sample", Y: "load"}
		for i, s := range r.First {
			both.Add("real", float64(i+1), s.After)
			both.Add("predicted", float64(i+1), min(r.Model.Predict(s.Placement), 1))
		}
		sections = append(sections, simreport.Section{Title: "The samples and their fit", Text: r.Model.String(), Charts: append(charts, both)})
	}
	return sections
}
