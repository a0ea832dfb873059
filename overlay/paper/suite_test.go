package paper_test

import (
	"testing"

	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/paper"
	"github.com/gohard/go-hard/overlay/strategytest"
)

var all = []func(paper.Options) overlay.Strategy{paper.HARD3, paper.HARD2, paper.PRW2, paper.FRW2, paper.BRW2}

// The suite's systems are far smaller than the TTL, so every walk can finish.
func TestContract(t *testing.T) {
	for i, strategy := range all {
		s := strategy(paper.Options{Preference: paper.Preference(i % 2)})
		t.Run(s.Name(), func(t *testing.T) {
			t.Parallel()
			strategytest.Run(t, s, strategytest.Options{Complete: true, Settle: settle, Seed: uint64(i), Systems: 15})
		})
	}
}
