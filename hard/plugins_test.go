package hard_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gohard/go-hard/adapters"
	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/hard"
)

// latePeers knows no address until it has been asked a few times.
type latePeers struct{ asked int }

func (p *latePeers) Peers(context.Context) ([]adapters.Addr, error) {
	if p.asked++; p.asked < 4 {
		return nil, errors.New("no such name yet")
	}
	return []adapters.Addr{"absent", "n1"}, nil
}

func TestANodeKeepsTryingItsPeersAndRemembersTheCluster(t *testing.T) {
	inCluster(t, hosts(4, 1, 0), func(c *cluster) {
		cfg := c.config("late", host("late", 1, 0))
		cfg.Join, cfg.Peers = nil, &latePeers{}
		late := c.open(cfg, "late")
		c.must(late.WaitJoined(c.Context()))

		cfg = c.configs["late"]
		cfg.Join, cfg.Peers = []string{"absent"}, nil
		c.configs["late"] = cfg
		c.reserve(c.restart(late, "elsewhere"), "5 core")
	})
}

type loadProbe struct{ percent atomic.Int64 }

func (*loadProbe) Describe(context.Context) (codec.Inventory, error) {
	return codec.Inventory{Hosts: []codec.Host{host("probed", 1, 0)}}, nil
}

func (p *loadProbe) Sample(context.Context) (map[int]codec.Attributes, error) {
	if p.percent.Load() < 0 {
		return nil, errors.New("unreadable")
	}
	return map[int]codec.Attributes{0: {codec.KeyLoad: codec.Real(float64(p.percent.Load())/100, codec.Plain)}}, nil
}

func TestAProbeKeepsTheLoadUpToDateOrUnknown(t *testing.T) {
	inCluster(t, hosts(1, 1, 0), func(c *cluster) {
		cfg, probe := c.config("probed"), &loadProbe{}
		cfg.Probe = probe
		c.must(c.open(cfg, "probed").WaitJoined(c.Context()))
		for percent, request := range map[int64]string{10: "1 core(load < 0.2)", 90: "1 core(load > 0.8)"} {
			probe.percent.Store(percent)
			time.Sleep(2 * time.Second)
			c.find(c.nodes[0], request)
		}
		probe.percent.Store(-1)
		time.Sleep(2 * time.Second)
		c.refused(c.nodes[0], "1 core(known load)", hard.ErrUnsatisfiable)
	})
}
