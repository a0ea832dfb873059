package faults_test

import (
	"errors"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// A host that comes back with no store, over a slower link, takes a new place beside its old one.
func TestAHostIsNeverOffTheRosterBetweenTwoPlaces(t *testing.T) {
	for seed := range uint64(40) {
		s := newStage(t, seed, codec.NewHost("a", codec.GPUs(1, nil)), codec.NewHost("b", codec.Cores(1, nil)))
		mover, asker, request := s.Nodes()[seed%2], s.Nodes()[1-seed%2], []string{"1 gpu", "1 core"}[seed%2]
		random := sim.Rand(seed, "loss")
		s.meddle = func(p sim.Packet, _ []time.Duration) []time.Duration {
			if p.From == mover.Index() && mover.Joined() && random.IntN(3) > 0 {
				return nil
			}
			return []time.Duration{30 * time.Millisecond}
		}
		mover.Crash()
		if err := mover.Restart(func(cfg *sim.NodeConfig) { cfg.Store, cfg.Join = nil, []overlay.Addr{asker.Addr()} }); err != nil {
			t.Fatal(err)
		}
		for range 200 {
			asker.Ask(overlay.Ask{Mode: overlay.Find, Request: query.MustParse(request)}, func(r overlay.Result) {
				if errors.Is(r.Err, overlay.ErrUnsatisfiable) {
					t.Fatalf("seed %d, at %v: %v", seed, s.Now(), r.Err)
				}
			})
			s.RunFor(50 * time.Millisecond)
		}
	}
}
