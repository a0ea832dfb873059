package overlay_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/overlay/guided"
	"github.com/gohard/go-hard/overlay/strategytest"
	"github.com/gohard/go-hard/query"
)

// oneJobEach is a strategy whose nodes admit one job.
type oneJobEach struct {
	overlay.Strategy
	first *overlay.Env
}

func (s *oneJobEach) Start(env *overlay.Env) overlay.Agent {
	if env.Admit(1); s.first == nil {
		s.first = env
	}
	return s.Strategy.Start(env)
}

func TestOwnerAdmitsNoMoreJobsThanItsLimit(t *testing.T) {
	strategy := &oneJobEach{Strategy: guided.New()}
	members := append(strategytest.Members(codec.NewHost("owner", codec.Cores(4, nil))), strategytest.Member{Name: "asker"})
	c, err := strategytest.NewCluster(strategy, 1, members)
	if err != nil {
		t.Fatal(err)
	}
	reserve := overlay.Ask{Mode: overlay.Reserve, Request: query.MustParse("1 core")}
	first := c.Ask(1, reserve)
	if first.Err != nil {
		t.Fatal(first.Err)
	}
	for node := range members {
		if err := c.Ask(node, reserve).Err; !errors.Is(err, overlay.ErrBusy) || !strings.Contains(err.Error(), "limit on jobs is 1") {
			t.Errorf("a second job from node %d: %v", node, err)
		}
	}
	if free := strategy.first.Free(); free[0][3] != 0 {
		t.Errorf("a full node has %v free", free)
	}
	grow := reserve
	grow.Grow = first.Lease.ID
	if err := c.Ask(1, grow).Err; err != nil {
		t.Errorf("growing the first job: %v", err)
	}
	c.Call(1, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.ReleaseLease(now, first.Lease) })
	if free := strategy.first.Free(); free[0][3] != codec.Whole {
		t.Errorf("an idle node has %v free", free)
	}

	if err := c.Ask(1, overlay.Ask{Mode: overlay.Discover, Request: reserve.Request}).Err; err != nil {
		t.Fatal(err)
	}
	if err := c.Ask(0, reserve).Err; !errors.Is(err, overlay.ErrBusy) {
		t.Errorf("a job while another's offer is held: %v", err)
	}
}
