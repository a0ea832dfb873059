package loadpredict

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/query"
)

// DefaultThreshold lets a job have every core of a host that is all but idle.
const DefaultThreshold = 1.05

// maxSamples is how many of the latest samples a predictor keeps, and fits its model to.
const maxSamples = 512

// Config adjusts a predictor. The zero Config works.
type Config struct {
	// Threshold is the predicted load past which a host is refused. Zero is DefaultThreshold.
	Threshold float64

	// File, if set, keeps the samples across restarts. Only one predictor may use it.
	File string

	// Logger, if set, is told when the predictor falls back or stops doing so.
	Logger *slog.Logger

	// Now is the clock by which placements are followed. Nil is time.Now.
	Now func() time.Time
}

// A Predictor is a ranker that learns. It is safe for concurrent use.
type Predictor struct {
	config Config
	saving sync.Mutex // keeps writes of the file in order; taken before mu

	mu      sync.Mutex
	samples []Sample // the oldest first
	model   Model
	unsaved bool
	tracks  map[string]*track
}

var _ query.Ranker = (*Predictor)(nil)

// Open returns a predictor, with the samples of its file if there is one yet.
func Open(o Config) (*Predictor, error) {
	if !(o.Threshold >= 0) {
		return nil, fmt.Errorf("the threshold is %v, but must be a load above 0, where 1 is every core busy", o.Threshold)
	}
	o.Threshold, o.Logger = cmp.Or(o.Threshold, DefaultThreshold), cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if o.Now == nil {
		o.Now = time.Now
	}
	samples, err := load(o.File)
	if err != nil {
		return nil, err
	}
	p := &Predictor{config: o, samples: samples, model: Fit(samples), tracks: map[string]*track{}}
	p.announce()
	return p, nil
}

func (p *Predictor) announce() { p.config.Logger.Info("predicting load", "model", p.model.String()) }

// Model returns the model as it is now.
func (p *Predictor) Model() Model {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.model
	m.Unvaried = slices.Clone(m.Unvaried)
	return m
}

// Observe learns from a placement that the caller has measured. Save keeps it.
func (p *Predictor) Observe(s Sample) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.learn(s)
}

func (p *Predictor) learn(s Sample) error {
	if err := s.check(); err != nil {
		return err
	}
	p.samples = append(slices.Delete(p.samples, 0, max(0, len(p.samples)+1-maxSamples)), s)
	before := p.model
	p.model, p.unsaved = Fit(p.samples), true
	if (before.Fallback == nil) != (p.model.Fallback == nil) || before.Samples == MinSamples-1 {
		p.announce()
	}
	return nil
}

// Rank scores a host by its predicted load, where the required load is the cores that the
// request would take there, as a share of the host's. A request that takes none is never
// refused. Where a host reports no load, the share that is leased stands in for it.
//
// Rank also learns, by noticing placements on the hosts that it is shown again and again.
func (p *Predictor) Rank(c query.Candidate) (float64, bool) {
	r := readingOf(c.Stock.Host)
	free, taken := 0.0, 0.0
	for v, amounts := range c.Stock.Free {
		for _, a := range amounts {
			free += coresIn(&c.Stock.Host.Vnodes[v], a)
		}
	}
	for _, pick := range c.Picks {
		taken += coresIn(&c.Stock.Host.Vnodes[pick.Vnode], pick.Amount)
	}
	if r.cores == 0 {
		return 0, true
	}
	r.leased = r.cores - free

	p.mu.Lock()
	defer p.mu.Unlock()
	// A host with nothing free may only be drained, and the parts of one share a name.
	if t := p.tracks[c.Stock.Host.Name]; free > 0 && !c.Stock.Host.Part && (t == nil || !t.watched) {
		p.follow(c.Stock.Host.Name, r, false)
	}
	load := p.model.Predict(r.placing(taken))
	return load, load <= p.config.Threshold || taken == 0
}

func coresIn(v *codec.Vnode, a codec.Amount) float64 {
	if v.Kind != codec.Core {
		return 0
	}
	return float64(a) / float64(codec.Whole)
}
