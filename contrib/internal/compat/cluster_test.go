package compat

import (
	"fmt"
	"testing"
	"time"

	"github.com/gohard/go-hard/codec"
	"github.com/gohard/go-hard/contrib/sim"
	"github.com/gohard/go-hard/overlay"
	"github.com/gohard/go-hard/query"
)

// A cluster is where frames are captured, and later replayed. Recorded frames name its
// nodes and their hardware, so those must not change.
type cluster struct {
	*testing.T
	*sim.World
	members []*sim.Node
	client  *sim.Node
}

const members = 24

// firewalled keeps the client from the last member, which it must then reach by a relay.
type firewalled struct{ sim.Flat }

func (f firewalled) Carry(p sim.Packet, delays []time.Duration) []time.Duration {
	if p.From == members && p.To == members-1 {
		return delays
	}
	return f.Flat.Carry(p, delays)
}

func check(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// newCluster returns a cluster that has yet to form. Past the second, seeds also differ in latency,
// so that the overlay takes other shapes.
func newCluster(t *testing.T, strategy overlay.Strategy, seed uint64) *cluster {
	latency := 100 * time.Microsecond << (2 * (max(seed, 2) - 2))
	w, err := sim.NewWorld(sim.Config{Seed: seed, CacheBytes: 1 << 20, Network: firewalled{sim.Flat{Latency: latency}}})
	check(t, err)
	c := &cluster{T: t, World: w}
	var join []overlay.Addr
	for i := range members {
		isa, model := []string{"x86_64", "arm64"}[i%2], fmt.Sprint("m", i%3)
		host := codec.NewHost(fmt.Sprint("n", i), codec.GPUs(1, nil), codec.MemoryPool(8<<30),
			codec.Cores(4, codec.Attributes{"isa": codec.Text(isa), "model": codec.Text(model)}))
		host.Labels = codec.Labels{"domain": fmt.Sprint("d", i/8)}
		cfg := sim.NodeConfig{Host: &host, Strategy: strategy, Join: join}
		if i == members-2 {
			cfg.MaxFrame = 256
		}
		n, err := w.Add(cfg)
		check(t, err)
		c.members, join = append(c.members, n), []overlay.Addr{"n0"}
	}
	c.client, err = w.Add(sim.NodeConfig{Name: "client", Client: true, Join: join})
	check(t, err)
	return c
}

func (c *cluster) form() { c.RunFor(15 * time.Second) }

// call returns a call's result, whatever that is.
func (c *cluster) call(n *sim.Node, start func(*overlay.Machine, overlay.Time) overlay.Call) (result overlay.Result) {
	done := false
	n.Call(start, func(r overlay.Result) { result, done = r, true })
	_, err := c.World.Run(c.Context(), time.Minute, func() bool { return done })
	check(c.T, err)
	return result
}

func (c *cluster) ask(n *sim.Node, request string, a overlay.Ask) overlay.Result {
	a.Request = query.MustParse(request)
	return c.call(n, func(m *overlay.Machine, now overlay.Time) overlay.Call { return m.Ask(now, a) })
}

// provoke has the cluster send every kind of frame.
func (c *cluster) provoke() {
	type (
		machine = *overlay.Machine
		moment  = overlay.Time
	)
	reserve := overlay.Ask{Mode: overlay.Reserve, Term: time.Minute, User: "ada", Note: "a test"}
	if lease := c.ask(c.client, "2 core(host = n1) + 1 gpu(host = n1)", reserve).Lease; lease != nil {
		c.call(c.client, func(m machine, now moment) overlay.Call { return m.Renew(now, lease.Handle(), time.Hour) })
		c.call(c.client, func(m machine, now moment) overlay.Call { return m.Shrink(now, lease.ID, lease.Resources[:1]) })
		c.call(c.client, func(m machine, now moment) overlay.Call { return m.Release(now, lease.Handle()) })
	}
	for i, n := range c.members {
		c.ask(n, fmt.Sprintf("%d core(isa = arm64 and model = m%d)", 1+i%6, i%3), overlay.Ask{Mode: overlay.Find, Path: true})
		c.ask(n, fmt.Sprintf("1 core(domain = d%d)", i%3), overlay.Ask{Mode: overlay.Reserve, Term: 2 * time.Second, Detached: true})
	}
	asker, last := c.members[4], c.members[members-1]
	c.ask(asker, "3 x [1 core] spread host within 1ms", overlay.Ask{Mode: overlay.Find})
	c.ask(asker, "99 gpu", reserve)
	asker.Cancel(c.ask(asker, "3 gpu", overlay.Ask{Mode: overlay.Discover}).Call)
	if lease := c.ask(asker, "20 gpu", reserve).Lease; lease != nil {
		c.ask(c.members[7], "8 gpu", overlay.Ask{Mode: overlay.Reserve, Wait: 8 * time.Second})
		c.call(c.client, func(m machine, now moment) overlay.Call { return m.Revoke(now, lease.ID) })
	}
	c.call(c.client, func(m machine, now moment) overlay.Call { return m.Leases(now) })
	c.call(c.client, machine.Queries)
	c.call(c.client, func(m machine, now moment) overlay.Call { return m.Drain(now, "n2", "a new fan") })
	c.call(c.client, func(m machine, now moment) overlay.Call { return m.Drain(now, last.Name(), "a new fan") })
	c.call(c.members[9], machine.Leave)
	c.members[0].Crash()
	c.RunFor(30 * time.Second)
	c.ask(asker, "99 core", reserve)
	c.call(asker, func(m machine, now moment) overlay.Call { return m.Forget(now, "n0") })
}
