package strategytest

import (
	"testing"

	"github.com/gohard/go-hard/overlay"
)

type mingling struct{ flawed }

func (mingling) Mingles() bool { return true }

func TestTheSuiteFormsTheOverlayThatTheStrategyWould(t *testing.T) {
	formed := func(s overlay.Strategy) uint64 {
		c, err := NewCluster(s, 1, fleet(8))
		if err != nil {
			t.Fatal(err)
		}
		return c.digest.Sum64()
	}
	usual, mingled := formed(flawed{}), formed(mingling{})
	if usual == mingled || formed(&spy{Strategy: flawed{}}) != usual || formed(&spy{Strategy: mingling{}}) != mingled {
		t.Error("the frames of forming should differ by the strategy's Mingles alone")
	}
}
