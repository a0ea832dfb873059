package papers

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/store"
)

func fourPlaces(x float64) float64 { return math.Round(x*1e4) / 1e4 }

func shareOf(part, whole int) float64 { return fourPlaces(float64(part) / float64(max(whole, 1))) }

// unread is the disk of a node that never restarts, and so need keep nothing.
type unread struct{}

func (unread) Apply([]store.Record) error          { return nil }
func (unread) Scan(func(store.Record) error) error { return nil }
func (unread) Close() error                        { return nil }

// startAll starts nodes one after another, and waits until they have joined.
func startAll(ctx context.Context, w *sim.World, configs []sim.NodeConfig) error {
	joined := 0
	w.Observe(sim.Observer{Notice: func(_ *sim.Node, what overlay.Notice) {
		if what.Event == overlay.Joined {
			joined++
		}
	}})
	for i, cfg := range configs {
		if cfg.Store = (unread{}); i > 0 {
			cfg.Join = []overlay.Addr{w.Nodes()[i/4].Addr()}
		}
		if _, err := w.Add(cfg); err != nil {
			return err
		}
		w.RunFor(500 * time.Microsecond)
	}
	done, err := w.Run(ctx, time.Minute, func() bool { return joined >= len(configs) })
	if err == nil && !done {
		return fmt.Errorf("only %d of %d nodes joined", joined, len(configs))
	}
	return err
}
